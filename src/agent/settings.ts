import { hostname } from "node:os";
import type { z } from "zod";
import packageJson from "../../package.json" with { type: "json" };
import type { Log } from "../model/base/host.ts";
import { explain } from "../model/base/issues.ts";
import * as names from "../model/base/names.ts";
import { InputError } from "../model/base/refusal.ts";
import { toResources } from "../model/base/resources.ts";
import { countBlocks } from "../model/fleet/blocks.ts";
import { type Blocks, blocksSchema } from "../model/fleet/spec.ts";
import type { AgentSettings } from "./control/host.ts";
import { IS_ROOT } from "./os/accounts.ts";
import {
  detectCpus,
  detectGpus,
  detectMemoryBytes,
  detectRuntime,
  type RuntimeChoice,
  withGpuCount,
} from "./os/detect.ts";

const MOST_GPUS = 1024;

const ARCHITECTURES: Record<string, string> = { x64: "x86", ia32: "x86", arm64: "arm" };

/** What is left out is detected. */
export interface AgentOptions {
  servers: string[];
  tokenFile: string;
  dataDir: string;
  name?: string;
  cpus?: number;
  memoryBytes?: number;
  gpus?: number;
  resources?: Record<string, number>;
  labels?: Record<string, string>;
  address?: string;
  blocks?: Blocks;
  fleet?: string;
  /** How much of the files that tasks were sent is kept for later ones. */
  cacheBytes?: number;
  runtime?: RuntimeChoice;
  /** The prefix of the sockets through which the servers are dialled. */
  tunnel?: string;
  /** The names of the agent's own variables that its tasks get. */
  taskEnv?: string[];
}

export async function resolveSettings(
  options: AgentOptions,
  log: Pick<Log, "warn">,
): Promise<Omit<AgentSettings, "secret">> {
  if (options.servers.length === 0) throw new InputError("--server needs at least one URL");
  const servers = options.servers.map(serverOrigin);
  const name = checked("--name", names.nodeName, options.name ?? hostname());
  const cpus = checked("--cpus", names.cpus, options.cpus ?? detectCpus());
  const memory = checked("--memory", names.bytes, options.memoryBytes ?? detectMemoryBytes());
  const gpuCount = checked("--gpus", names.count.max(MOST_GPUS).optional(), options.gpus);
  const address = checked(
    "--address",
    names.label.regex(/^[\w.:%-]+$/, "must be an IP address or a host name").optional(),
    options.address,
  );
  for (const [resource, count] of Object.entries(options.resources ?? {})) {
    checked("--resource", names.resourceName, resource);
    checked(`--resource ${resource}`, names.count, count);
  }
  const givenLabels = checked("--label", names.labels, options.labels ?? {});
  const cut = checked("--blocks", blocksSchema, options.blocks ?? "shared");
  const fleet = checked("--fleet", names.hostLikeName.optional(), options.fleet);

  const found = gpuCount === 0 ? [] : await detectGpus(process.env, log);
  const gpus = gpuCount === undefined ? found : withGpuCount(found, gpuCount);
  const capacity = toResources({ cpus, memory, gpus: gpus.length, ...options.resources });
  const labels = { arch: ARCHITECTURES[process.arch] ?? process.arch, hostname: name, ...givenLabels };
  const blocks = countBlocks(cut, capacity) ?? undefined;
  const runtime = await detectRuntime(options.runtime ?? "auto", process.env, log);
  const sharedAccount = IS_ROOT ? undefined : (true as const);
  const info = { capacity, gpus, labels, address: address ?? null, blocks, fleet, runtime, sharedAccount };
  const taskEnv = Object.fromEntries((options.taskEnv ?? []).map((key) => [key, process.env[key] ?? ""]));
  return { name, servers, taskEnv, info: { ...info, version: packageJson.version } };
}

function serverOrigin(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url.origin;
  throw new InputError(`--server ${JSON.stringify(text)} is not a URL such as https://head.example.org:7400`);
}

function checked<T>(flag: string, schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new InputError(`${flag} ${JSON.stringify(value)}: ${explain(result.error.issues[0] as z.core.$ZodIssue)}`);
}
