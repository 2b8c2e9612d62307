import { z } from "zod";
import { MISSING_STATES, RESULT_PARTS } from "../base/results.ts";
import { ATTEMPT_STATES, JOB_STATES, PUBLIC_KINDS, TASK_STATES } from "../base/states.ts";
import { policyFields } from "../job/policy.ts";
import { ORDERS } from "../queue/spec.ts";
import { allowanceSchema } from "../reservation/spec.ts";
import { serviceAuthSchema } from "../service/spec.ts";

/** What the API answers with and `--json` prints. Fields may be added; none may change or go. */

const time = z.string().describe("ISO 8601, UTC, with milliseconds");
const text = z.string().nullable();
const amounts = z.record(z.string(), z.number()).describe("cpus, memory in bytes, gpus and named counts");

export const jobViewSchema = z.object({
  id: z.int(),
  name: z.string(),
  kind: z.enum(PUBLIC_KINDS),
  user: z.string(),
  queue: z.string(),
  app: text,
  appGeneration: z.int().nullable(),
  reservation: text,
  priority: z.int(),
  state: z.enum(JOB_STATES),
  reason: text.describe("Why it waits, failed or was cancelled"),
  submittedAt: time,
  startedAt: time.nullable(),
  endedAt: time.nullable(),
  counts: z.object({ pending: z.int(), running: z.int(), succeeded: z.int(), failed: z.int(), cancelled: z.int() }),
  uploading: z.int().describe("How many of the running tasks only wait for their output or files to be stored"),
  taskCount: z.int(),
  nodes: z.int().nullable().describe("A gang's size"),
  resources: amounts.describe("What its first task asks for"),
  ...policyFields(z).view,
  suspended: z.boolean().describe("It starts nothing, whatever may still be running"),
  service: z
    .object({
      path: z.string().describe("Where any server serves it"),
      version: z.int(),
      replicas: z.int().describe("How many it should have"),
      ready: z.int().describe("How many take requests, of any version"),
      updated: z.int().describe("How many of those are of this version"),
      min: z.int(),
      max: z.int(),
      auth: serviceAuthSchema,
    })
    .nullable(),
  workflow: z
    .object({
      paused: z.int().describe("Tasks that wait for a person"),
      skipped: z.int(),
      incomplete: z.boolean().describe("It failed for a step whose results could not be kept whole"),
    })
    .nullable(),
  schedule: z
    .object({
      cron: z.array(z.string()),
      timeZone: z.string(),
      nextAt: time.nullable(),
      lastAt: time.nullable(),
      overlap: z.enum(["allow", "skip", "replace"]),
      runs: z.int(),
      succeeded: z.int(),
      failed: z.int(),
      lastSkipped: text.describe("Why the latest occurrence made no run"),
    })
    .nullable(),
  parent: z.int().nullable().describe("The workflow or the schedule that made it"),
  verify: z.object({ copies: z.int(), share: z.number() }).nullable(),
});

export const missingViewSchema = z.object({
  part: z.enum(RESULT_PARTS),
  name: text.describe("That of a file"),
  state: z.enum(MISSING_STATES),
  bytes: z.number().nullable(),
  path: text.describe("Where it lies on its node"),
  cause: text,
  message: z.string(),
});

export const attemptViewSchema = z.object({
  id: z.int(),
  node: z.string(),
  state: z.enum(ATTEMPT_STATES),
  exitCode: z.int().nullable(),
  reason: text,
  message: text,
  gpus: z.array(z.string()),
  startedAt: time.nullable(),
  endedAt: time.nullable(),
  cpuMs: z.number().nullable(),
  peakMemory: z.number().nullable(),
  replica: z.object({ version: z.int(), port: z.int(), ready: z.boolean() }).nullable(),
  missing: z.array(missingViewSchema).describe("What is not stored of its results. For the owner and administrators"),
});

export const taskViewSchema = z.object({
  index: z.int(),
  name: text.describe("That of a workflow's step"),
  item: text.describe("Shown to the job's owner and administrators alone"),
  parameters: z.record(z.string(), z.string()).optional().describe("Its row and its point of the grid. Likewise"),
  state: z.enum(TASK_STATES),
  reason: text,
  attempts: z.array(attemptViewSchema),
  verification: z
    .object({
      needed: z.int().describe("How many equal results it takes: 1 for a task that is not checked"),
      votes: z.array(z.object({ node: z.string(), attempt: z.int(), exitCode: z.int(), digest: z.string() })),
      accepted: z.int().nullable().describe("The attempt whose output and files are the task's"),
      provisional: z.boolean().describe("It is unchecked, and may be reopened until its job ends"),
    })
    .optional()
    .describe("For a task of a verified job that has started. Shown to the job's owner and administrators alone"),
});

export const whyViewSchema = z.object({
  job: z.int(),
  state: z.enum(JOB_STATES),
  code: z.enum([
    "ended",
    "running",
    "uploading",
    "node-share",
    "suspended",
    "dependency",
    "start-time",
    "max-parallel",
    "window",
    "backoff",
    "rollout",
    "provisioning",
    "paused",
    "mutex",
    "schedule",
    "copies",
    "pod",
    "no-nodes",
    "closed",
    "too-large",
    "quota",
    "preempting",
    "reserved",
    "behind",
    "resources",
    "next",
  ]),
  reason: z.string().describe("One sentence, with its numbers"),
  details: z.array(z.string()),
  expectedStart: time.nullable(),
  hold: z.array(z.string()).describe("The nodes that are being held for it"),
  suggestions: z.array(z.string()).describe("What would let it start now"),
  upload: z
    .object({ sentBytes: z.number(), bytes: z.number(), problem: text })
    .optional()
    .describe("While results of its tasks are on their way from their nodes"),
});

export const nodeViewSchema = z.object({
  name: z.string(),
  state: z.enum(["ready", "draining", "drained", "disconnected", "recovering", "lost"]),
  connected: z.boolean().describe("Its agent is in touch, which the state of a drained node does not tell"),
  capacity: amounts,
  used: amounts,
  attempts: z.int(),
  gpus: z.array(z.object({ id: z.string(), model: text, vendor: text, memory: z.number().nullable() })),
  labels: z.record(z.string(), z.string()),
  address: z.string(),
  enforcesMemory: z.boolean(),
  sharedAccount: z.boolean().describe("Its agent has no root, so it cannot keep users apart"),
  rejoined: z.literal(true).optional().describe("It joined under a removed node's name, and so must be opened"),
  access: z
    .union([z.enum(["everyone", "administrators"]), z.array(z.string())])
    .describe("Whose work it takes. A list has the users besides administrators"),
  blocks: z.object({ total: z.int(), used: z.int() }).nullable().describe("Null for a shared node"),
  runtime: text,
  fleet: text,
  version: z.string(),
  reservations: z.array(z.string()),
  standing: z.object({ agreed: z.int(), outvoted: z.int(), probation: z.int().describe("Agreements still owed") }),
});

export const fleetViewSchema = z.object({
  name: z.string(),
  kind: z.enum(["ssh", "elastic"]),
  state: z.enum(["active", "removing"]),
  provider: text,
  min: z.int().nullable(),
  max: z.int().nullable(),
  nodes: z.array(
    z.object({
      name: z.string(),
      hostname: text,
      state: z.enum(["joining", "idle", "busy", "unavailable", "leaving", "destroying"]),
      since: time,
      leftResults: z.array(z.int()).describe("The first 20 jobs with results that were left on it, which keep it"),
    }),
  ),
  access: nodeViewSchema.shape.access.describe("Whose work a node takes that joins it without root"),
  error: text.describe("The provider's last failure, until an instance joins"),
  retryAt: time.nullable(),
});

export const secretViewSchema = z.object({ name: z.string(), setAt: time });

export const userViewSchema = z.object({
  name: z.string(),
  admin: z.boolean(),
  groups: z.array(z.string()),
  unixUser: text,
  disabled: z.boolean(),
  allowance: allowanceSchema.nullable(),
  namesake: z.literal(true).optional().describe("A user of this name had been removed before"),
});

export const queueViewSchema = z.object({
  name: z.string().describe("The dotted path. Parents are listed before their children"),
  parent: text,
  leaf: z.boolean(),
  state: z.enum(["active", "draining"]),
  onDemand: z.boolean(),
  order: z.enum(ORDERS),
  weight: z.number(),
  priority: z.int(),
  guaranteed: amounts,
  max: amounts,
  used: amounts,
  maxApplications: z.int().nullable(),
  maxTimeMs: z.int().nullable().describe("The longest time limit that a job may have"),
  runningApplications: z.int(),
  jobs: z.int().describe("Live jobs, here and below"),
});

export const appViewSchema = z.object({
  id: z.string(),
  user: z.string(),
  generation: z.int(),
  state: z.enum(["accepted", "running", "completing", "completed"]),
  createdAt: time,
  completesAt: time.nullable(),
});

export const reservationViewSchema = z.object({
  id: z.int(),
  name: z.string(),
  owner: z.string(),
  state: z.enum(["waiting", "active", "ended", "cancelled"]),
  degraded: z.boolean(),
  start: time.describe("Of the current or next window"),
  end: time,
  windows: z.int().describe("How many have not closed yet"),
  repeat: z.object({ cron: z.string(), timeZone: z.string(), until: time }).nullable(),
  nodes: z.array(z.string()),
  resources: amounts.nullable().describe("Null for whole nodes"),
  users: z.array(z.string()),
  groups: z.array(z.string()),
  maintenance: z.boolean(),
  removeOnIdle: z.boolean(),
  jobs: z.array(z.int()).describe("The first 1,000 live jobs bound to it"),
});

export const eventViewSchema = z.looseObject({ seq: z.int(), at: time, type: z.string(), message: z.string() });

export const usageViewSchema = z.object({
  user: z.string(),
  queue: z.string(),
  attempts: z.int(),
  cpuHours: z.number(),
  memoryGibHours: z.number(),
  gpuHours: z.number(),
});

export const auditViewSchema = z.object({
  ok: z.boolean(),
  since: time.nullable().describe("History before this has been pruned"),
  checked: z.object({ events: z.int(), attempts: z.int(), jobs: z.int() }),
  violations: z.array(
    z.object({ promise: z.string(), message: z.string(), events: z.array(z.int()), attempts: z.array(z.int()) }),
  ),
});

export type JobView = z.infer<typeof jobViewSchema>;
export type AttemptView = z.infer<typeof attemptViewSchema>;
export type MissingView = z.infer<typeof missingViewSchema>;
export type TaskView = z.infer<typeof taskViewSchema>;
export type WhyView = z.infer<typeof whyViewSchema>;
export type NodeView = z.infer<typeof nodeViewSchema>;
export type FleetView = z.infer<typeof fleetViewSchema>;
export type SecretView = z.infer<typeof secretViewSchema>;
export type UserView = z.infer<typeof userViewSchema>;
export type QueueView = z.infer<typeof queueViewSchema>;
export type AppView = z.infer<typeof appViewSchema>;
export type ReservationView = z.infer<typeof reservationViewSchema>;
export type EventView = z.infer<typeof eventViewSchema>;
export type UsageView = z.infer<typeof usageViewSchema>;
export type AuditView = z.infer<typeof auditViewSchema>;
