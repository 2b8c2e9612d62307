import { execFile } from "node:child_process";
import { availableParallelism, totalmem } from "node:os";
import { dirname } from "node:path";
import { promisify } from "node:util";
import type { Log } from "../../model/base/host.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { Gpu, NodeInfo } from "../../model/node/node.ts";
import { errorCode } from "../../platform/errors.ts";
import { ownCgroup, readControl } from "./own-cgroups.ts";

const ASK_TIMEOUT_MS = 30_000;

export type RuntimeChoice = "auto" | "none" | "podman" | "docker";

/** The tightest limit on the way from this process's cgroup to the top. `read` gives NaN or less than 0 for none. */
function tightest(
  controller: "memory" | "cpu",
  procSelf: string | undefined,
  read: (directory: string) => number,
): number {
  const place = ownCgroup(controller, procSelf);
  let least = Number.POSITIVE_INFINITY;
  if (!place) return least;
  for (let directory = place.directory; ; directory = dirname(directory)) {
    const limit = read(directory);
    if (limit > 0) least = Math.min(least, limit);
    if (directory.length <= place.mountPoint.length) return least;
  }
}

/** The CPUs that this process may run on, or fewer if a cgroup's quota says so. */
export function detectCpus(procSelf?: string): number {
  const quotaCpus = tightest("cpu", procSelf, (directory) => {
    const v1 = `${readControl(directory, "cpu.cfs_quota_us")} ${readControl(directory, "cpu.cfs_period_us")}`;
    const [quota, period] = (readControl(directory, "cpu.max") || v1).split(" ");
    return Number(quota) / Number(period);
  });
  // A node with less than the default request could run nothing.
  return Math.max(1, Math.min(availableParallelism(), quotaCpus));
}

export function detectMemoryBytes(procSelf?: string): number {
  const read = (directory: string): number =>
    Number(readControl(directory, "memory.max") || readControl(directory, "memory.limit_in_bytes"));
  return Math.min(totalmem(), tightest("memory", procSelf, read));
}

/** NVIDIA's devices, or those of them that the agent's own CUDA_VISIBLE_DEVICES lists. */
export async function detectGpus(env: NodeJS.ProcessEnv, log: Pick<Log, "warn">): Promise<Gpu[]> {
  let table: string;
  try {
    const query = ["--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"];
    table = (await promisify(execFile)("nvidia-smi", query, { env, timeout: ASK_TIMEOUT_MS })).stdout;
  } catch (error) {
    if (errorCode(error) !== "ENOENT")
      log.warn({ reason: errorCode(error) }, "nvidia-smi failed, so no GPUs were found");
    return [];
  }
  const devices = table.split("\n").flatMap((line) => {
    const [, index, uuid, model, mebibytes] = /^(\d+),\s*([^,]+),\s*(.+),\s*([^,]+?)\s*$/.exec(line) ?? [];
    if (!index || !uuid || !model) return [];
    const memoryBytes = Number(mebibytes) > 0 ? Math.round(Number(mebibytes) * 1024 * 1024) : null;
    return [{ uuid, gpu: { id: index, model, vendor: "nvidia", memoryBytes } }];
  });
  const visible = env.CUDA_VISIBLE_DEVICES?.split(",").map((name) => name.trim());
  if (!visible) return devices.map(({ gpu }) => gpu);

  // As in CUDA, the list ends at the first entry that names no device.
  const chosen = new Map<string, Gpu>();
  for (const name of visible) {
    const device = devices.find(
      ({ uuid, gpu }) => gpu.id === name || (name.startsWith("GPU-") && uuid.startsWith(name)),
    );
    if (!device) break;
    chosen.set(device.uuid, { ...device.gpu, id: name });
  }
  return [...chosen.values()];
}

/** The first runtime that works. `version` makes Docker ask its engine, and rootless podman set up its namespace. */
export async function detectRuntime(
  choice: RuntimeChoice,
  env: NodeJS.ProcessEnv,
  log: Pick<Log, "warn">,
): Promise<NodeInfo["runtime"]> {
  if (choice === "none") return undefined;
  for (const runtime of choice === "auto" ? (["podman", "docker"] as const) : [choice]) {
    try {
      await promisify(execFile)(runtime, ["version"], { env, timeout: ASK_TIMEOUT_MS });
      return runtime;
    } catch (error) {
      const isMissing = errorCode(error) === "ENOENT";
      const reason = isMissing ? "it is not on the agent's PATH" : errorCode(error).trim().split("\n").at(-1);
      if (choice !== "auto") throw new InputError(`--runtime ${runtime} does not work here: ${reason}`);
      if (!isMissing) log.warn({ runtime, reason }, "this container runtime is installed but does not work");
    }
  }
  return undefined;
}

/** Exactly `count` devices: the first that were found, and then the lowest numbers that are free. */
export function withGpuCount(found: Gpu[], count: number): Gpu[] {
  const gpus = found.slice(0, count);
  const taken = new Set(gpus.map((gpu) => gpu.id));
  for (let id = 0; gpus.length < count; id++) {
    if (!taken.has(String(id))) gpus.push({ id: String(id), model: null, vendor: null, memoryBytes: null });
  }
  return gpus;
}
