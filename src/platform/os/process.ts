import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, orUndefined } from "../errors.ts";

const POLL_MS = 15;
const STOP_MS = 10_000;

/** A daemon outlives whatever started it, so it gets nothing of that one's secrets. */
const INHERITED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|LD_LIBRARY_PATH|CUDA_VISIBLE_DEVICES|BERTH_NODE_TIMEOUT|BERTH_AGENT_(CPUS|MEMORY|GPUS|RUNTIME))$/;

export function daemonEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([variable]) => INHERITED.test(variable)));
}

/** A process id is reused, after a reboot above all. With the instant of its start it names one process for ever. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

/** Undefined if no live process has that id. */
export function identify(pid: number): ProcessIdentity | undefined {
  const read = process.platform === "linux" ? fromProc : fromPs;
  const [state = "Z", started] = orUndefined(() => read(pid)) ?? [];
  return /^[ZX]/.test(state) || !started ? undefined : { pid, started };
}

export function isAlive(identity: ProcessIdentity | undefined): identity is ProcessIdentity {
  return (
    identity !== undefined &&
    Number.isInteger(identity.pid) &&
    identify(identity.pid)?.started === (identity.started ?? "")
  );
}

/** Signals nothing but that very process, and returns when it has gone. */
export async function stop(identity: ProcessIdentity | undefined): Promise<void> {
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    if (!isAlive(identity)) return;
    try {
      process.kill(identity.pid, signal);
    } catch (error) {
      if (errorCode(error) !== "ESRCH") throw error;
    }
    const deadlineMs = performance.now() + STOP_MS;
    while (isAlive(identity) && performance.now() < deadlineMs) await sleep(POLL_MS);
  }
  if (isAlive(identity)) throw new Error(`process ${identity.pid} has not ended, even after SIGKILL`);
}

function fromProc(pid: number): [state?: string, started?: string] {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  // The program's name, in brackets, may hold spaces and brackets of its own.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return [fields[0], `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()}/${fields[19]}`];
}

function fromPs(pid: number): [state?: string, started?: string] {
  const { execFileSync }: typeof import("node:child_process") = createRequire(import.meta.url)("node:child_process");
  const env = { PATH: process.env.PATH, LC_ALL: "C", TZ: "UTC" };
  const line = execFileSync("ps", ["-o", "stat=", "-o", "lstart=", "-p", String(pid)], { encoding: "utf8", env });
  const [state, ...started] = line.trim().split(/\s+/);
  return [state, started.join(" ")];
}
