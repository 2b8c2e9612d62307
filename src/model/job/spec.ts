import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import { bytes, count, cpus, id, instant, label, labels, processText, resourceName } from "../base/names.ts";
import { scheduleSchema } from "../schedule/spec.ts";
import { type Probe, serviceSchema } from "../service/spec.ts";
import { workflowSchema } from "../workflow/spec.ts";
import { type Batch, batchSchema } from "./batch-spec.ts";
import { type Environment, environmentSchema } from "./environment-spec.ts";
import { type Files, filesSchema } from "./file-spec.ts";
import { policyFields } from "./policy.ts";
import { attendanceSchema, type StdinSpec } from "./session-spec.ts";

/** What one task needs of its node. */
export const needsSchema = z.strictObject({
  cpus: cpus.optional().describe("Default: 1, or the queue's CPUs per GPU"),
  memory: bytes.optional().describe("Bytes. A hard limit. Default: no claim, or the queue's memory per GPU"),
  gpus: count.optional(),
  gpuModels: z.array(label).min(1).max(100).optional().describe("Any of these models will do"),
  gpuMemory: bytes.optional().describe("The least memory of each GPU, in bytes"),
  gpuVendor: label.optional(),
  resources: z.record(resourceName, count).optional().describe("Counts that agents declare, such as licences"),
  on: labels.optional().describe("Labels that the node must have"),
  fleets: z.array(label).min(1).max(100).optional().describe("Any of these fleets will do"),
  exclusive: z.boolean().optional().describe("Take the whole node"),
});

const command = z.array(processText).min(1).describe("An argument list, run without a shell");
const parameterName = processText.min(1).max(200);
const table = z.strictObject({
  columns: z.array(parameterName).min(1).max(LIMITS.parameters),
  rows: z.array(z.array(processText)).min(1).max(LIMITS.tasksPerJob),
});
const grid = z
  .record(parameterName, z.array(processText).min(1, "has no values, so there is nothing to run"))
  .refine((names) => Object.keys(names).length <= LIMITS.parameters, `may have at most ${LIMITS.parameters} names`);
const gangSize = z.int().min(1).max(LIMITS.nodesPerGang);
const idle = z
  .boolean()
  .describe("Its ranks run nothing of their own, and hold their resources until they are stopped");
const variableName = z.string().regex(/^[^=\0]+$/, "must not be empty or contain '='");

/** A job as people and programs write it. `toSubmission` divides it into its parts. */
export const jobSpecSchema = needsSchema.extend({
  ...environmentSchema.shape,
  ...filesSchema.shape,
  ...attendanceSchema.shape,
  workflow: workflowSchema.optional().describe("Makes it a workflow, whose runs take the other fields as defaults"),
  schedule: scheduleSchema.optional().describe("Submits it at these times, replacing your schedule of the same name"),
  service: serviceSchema.optional().describe("Makes it a service, which replaces a live one of the same name"),
  name: label.optional().describe("Default: the program's name"),
  command: command.optional().describe("Required, unless each of the groups has its own"),
  env: z.record(variableName, processText).optional(),
  cwd: processText.regex(/^\//, "must be an absolute path").optional().describe("Default: a scratch directory"),
  output: processText.min(1).optional().describe("A file on the node that gets the output as well"),
  dialect: z.literal("dstack").optional().describe("Also set that system's environment variables"),
  batch: batchSchema.optional().describe("Runs it as a Slurm or LoadLeveler job"),

  queue: label.optional(),
  app: label.optional(),
  tags: labels.optional().describe("Inputs to the queues' placement rules"),
  priority: z.int32().optional(),
  reservation: label.optional(),

  array: z.string().min(1).optional().describe("Indices such as 1-100, 1-9:2 or 1,5"),
  items: z.array(processText).min(1).max(LIMITS.tasksPerJob).optional().describe("A task for each, numbered from 1"),
  table: table.optional().describe("A task for each row, numbered from 1. {COLUMN} stands for its value"),
  each: grid.optional().describe("A task for each combination of these values, for each item or row if there are any"),
  nodes: gangSize.optional().describe("A gang of this many tasks, each on a node of its own"),
  groups: z
    .array(needsSchema.extend({ nodes: gangSize, command: command.optional(), idle: idle.optional() }))
    .min(1)
    .max(100)
    .optional()
    .describe("A gang of mixed shapes, ranked in this order"),
  stopWhen: z.enum(["all-done", "master-done"]).optional(),
  // The order of the fields is part of a workflow's hash, by which an unchanged schedule is recognised.
  ...policyFields(z).spec,
  verify: z.int().min(2).max(LIMITS.copies).optional().describe("Accept a result when this many nodes agree"),
  verifyShare: z.number().positive().max(1).optional().describe("Check only this share of the tasks"),
  suspended: z.boolean().optional().describe("Start nothing until it is resumed"),
  after: z.array(id).max(10_000).optional(),
  afterAny: z.array(id).max(10_000).optional(),
  afterFailure: z.array(id).max(10_000).optional().describe("Jobs that must end without succeeding"),
  startAt: instant.optional(),
});

export type Needs = z.infer<typeof needsSchema>;
export type JobSpec = z.infer<typeof jobSpecSchema>;

/** The part of a specification that only nodes need. It is stored by hash, outside the core. */
export interface Payload extends Environment, Files {
  /** One for each part of the job. An empty one runs the image's own. */
  commands: string[][];
  env: Record<string, string>;
  /** Null for a fresh scratch directory. */
  cwd: string | null;
  output: string | null;
  /** Set if the values of a sweep are known to give each task an output file of its own. */
  distinctOutputs?: true;
  dialect: "dstack" | null;
  batch?: Batch;
  /** Whether `{}` and its relatives in the command stand for the task's item or index. */
  placeholders: boolean;
  stdin?: StdinSpec;
  /** In octal. Without it a task has its node's. */
  umask?: string;
  /** For a service. */
  probes?: Probe[];
}
