import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import { bytes, count, cpus, durationMs, label, labels, nodeName, processText } from "../base/names.ts";

export const blocksSchema = z.union([z.int().min(1).max(4096), z.enum(["auto", "shared"])]);

const size = z.int().min(0).max(LIMITS.nodesPerFleet);
const command = z.array(processText).min(1).describe("An argument list, run on the leading server");

/** They reach an instance's agent as `--label KEY=VALUE`, where a comma before another `KEY=` starts another. */
export const agentLabels = labels.refine(
  (all) => Object.entries(all).every(([key, value]) => !/[,=]/.test(key) && !/,[^,=]+=/.test(value)),
  "no key may hold ',' or '=', and no value a ',' followed by KEY=",
);

export const providerSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("local") }),
  z.strictObject({ type: z.literal("command"), create: command, list: command, destroy: command }),
]);

/** How to log in to a host stays on the applying machine: the server learns only which nodes are to join. */
export const fleetSpecSchema = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.literal("ssh"),
    hosts: z.array(z.strictObject({ node: nodeName, hostname: label })).max(LIMITS.nodesPerFleet),
  }),
  z.strictObject({
    kind: z.literal("elastic"),
    provider: providerSchema,
    min: size,
    target: size.describe("How many to have when it is applied"),
    max: size,
    idleMs: durationMs.nullable().describe("Null: idle instances stay"),
    joinTimeoutMs: durationMs.min(1000),
    blocks: blocksSchema,
    labels: agentLabels,
    resources: z
      .strictObject({ cpus, memory: bytes, gpus: count, gpuModel: label, gpuMemory: bytes })
      .partial()
      .describe("What an instance is taken to have until one has joined"),
  }),
]);

export type Blocks = z.infer<typeof blocksSchema>;
export type ProviderSpec = z.infer<typeof providerSchema>;
export type FleetSpec = z.infer<typeof fleetSpecSchema>;
export type ElasticSpec = Extract<FleetSpec, { kind: "elastic" }>;
