import { z } from "zod";
import type { AttemptId } from "../base/ids.ts";
import { INLINE_OUTPUT_BYTES, LIMITS } from "../base/limits.ts";
import { bytes, hash, id, label, labels, nodeName, resourceName } from "../base/names.ts";
import { GPUS, MEMORY, MILLI_CPUS } from "../base/resources.ts";
import { MISSING_STATES, RESULT_PARTS } from "../base/results.ts";
import { kubeNodeSchema, podSchema, presenceSchema } from "../kube/spec.ts";
import { type BridgeMessage, MOST_EXPLAINED } from "./kube-protocol.ts";
import type { AgentMessage, StreamOutline } from "./protocol.ts";

/** The form of what agents and the bridge send. Unknown fields are dropped, so that a later agent may add some. */

const LONGEST_MESSAGE = 4_096;
const YEAR_10000_MS = 253_402_300_800_000;

const attempt = id.transform((number) => number as AttemptId);
const instantMs = z.number().min(0).lt(YEAR_10000_MS).transform(Math.round);
const measure = z.number().nonnegative().nullable();

/** Cut and not refused: it may quote a user's long argument, and the agent would send it again for ever. */
const text = z.string().transform((whole) => whole.slice(0, LONGEST_MESSAGE));
const message = text.nullable();

const output = z.object({ bytes, inline: z.string().max(Math.ceil(INLINE_OUTPUT_BYTES / 3) * 4) }).nullable();

/** An attempt has so many downloads at most: its run's, and its workflow's. */
const MOST_DOWNLOADS = 2_000;

function byName<T>(entry: z.ZodType<T>): z.ZodType<Record<string, T>> {
  return z.record(z.string().max(4_096), entry).refine((record) => Object.keys(record).length <= MOST_DOWNLOADS);
}

const value = z.string().max(LIMITS.valueBytes);

const outputs = z.object({ values: byName(value).optional(), result: value.optional() });

const resultPart = { part: z.enum(RESULT_PARTS), name: z.string().optional(), cause: text.optional() };
/** A sparse file may be larger than any size that a user could ask for. */
const length = z.number().nonnegative().optional();

const missing = z
  .array(z.object({ ...resultPart, state: z.enum(MISSING_STATES), bytes: length, path: text.optional(), at: length }))
  .max(2 * MOST_DOWNLOADS);

const uploads = z.array(
  z.object({
    attempt,
    ...resultPart,
    outcome: z.enum(["uploading", "stored", "left", "lost"]),
    stored: z.object({ blob: hash, bytes }).optional(),
    sentBytes: length,
  }),
);

const report = {
  started: z.array(z.object({ attempt, startedAtMs: instantMs })),
  exited: z.array(
    z.object({
      attempt,
      ending: z.enum(["exited", "timeout", "memory", "stopped", "cleared", "unstartable", "lost"]),
      exitCode: z.int32().nullable(),
      message,
      startedAtMs: instantMs.nullable(),
      cpuMs: measure,
      peakMemoryBytes: measure,
      stdout: output,
      stderr: output,
      outputs: outputs.optional(),
      missing: missing.optional(),
    }),
  ),
  health: z.array(z.object({ attempt, ready: z.boolean(), message })).optional(),
  uploads: uploads.optional(),
  heldBack: z.array(z.string()).optional(),
};

export const streamOutlineSchema: z.ZodType<StreamOutline> = z.object({
  bytes,
  gap: z.object({ at: bytes, bytes, cause: text }).optional(),
});

const nodeInfo = z
  .object({
    capacity: z.record(z.union([z.enum([MILLI_CPUS, MEMORY, GPUS]), resourceName]), bytes),
    gpus: z.array(z.object({ id: label, model: label.nullable(), vendor: label.nullable(), memoryBytes: measure })),
    labels,
    address: label,
    enforcesMemory: z.boolean(),
    sharedAccount: z.literal(true).optional(),
    blocks: z.int().positive().optional(),
    runtime: z.enum(["podman", "docker"]).optional(),
    fleet: label.optional(),
    version: label,
  })
  .refine(({ capacity, gpus }) => (capacity[GPUS] ?? 0) === new Set(gpus.map((gpu) => gpu.id)).size, {
    path: ["gpus"],
    message: "must name as many distinct devices as the capacity counts",
  });

const ping = z.object({ type: z.literal("ping"), sentAt: z.number() });

export const agentMessageSchema: z.ZodType<AgentMessage> = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("hello"),
    protocol: z.int(),
    name: nodeName,
    secret: label,
    launcher: label,
    info: nodeInfo,
    openFiles: z.int().positive().optional(),
    ...report,
  }),
  z.object({ type: z.literal("report"), ...report }),
  ping,
]);

const seen = { nodes: z.array(kubeNodeSchema), pods: z.array(podSchema) };

export const bridgeMessageSchema: z.ZodType<BridgeMessage> = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("sync"),
    protocol: z.int(),
    bridge: label,
    cluster: label,
    jobPresence: presenceSchema.nullable(),
    ...seen,
  }),
  z.object({
    type: z.literal("update"),
    ...seen,
    removedNodes: z.array(nodeName),
    removedPods: z.array(label),
    exited: report.exited,
    uploads,
    unbound: z.array(z.object({ attempt, message: text })),
    spared: z.array(attempt),
  }),
  z.object({ type: z.literal("explain"), uids: z.array(label).max(MOST_EXPLAINED) }),
  ping,
]);
