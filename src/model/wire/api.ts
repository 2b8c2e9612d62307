import { z } from "zod";
import { CLUSTER_TOKENS } from "../base/credentials.ts";
import { LIMITS } from "../base/limits.ts";
import {
  durationMs,
  groupName,
  hostLikeName,
  id,
  instant,
  label,
  nodeName,
  processText,
  userName,
} from "../base/names.ts";
import { REFUSAL_STATUS, type RefusalCode } from "../base/refusal.ts";
import { JOB_STATES, TASK_STATES } from "../base/states.ts";
import { batchSchema } from "../job/batch-spec.ts";
import { allowanceSchema } from "../reservation/spec.ts";
import {
  attemptViewSchema,
  eventViewSchema,
  jobViewSchema,
  missingViewSchema,
  queueViewSchema,
  taskViewSchema,
  userViewSchema,
} from "./views.ts";

/**
 * The HTTP API's queries, bodies, replies and frames, where they are not plain specifications or views.
 * In a query string a flag is `true` or `false`, and a list is joined by commas.
 */

/** How many entries a list has unless `limit` says otherwise, and the most that it may ask for. */
const DEFAULT_PAGE = 1_000;
const LARGEST_PAGE = 10_000;

const flag = z.stringbool();
const whole = z.coerce.number().int().nonnegative();
const limit = z.coerce.number().int().min(1).max(LARGEST_PAGE).default(DEFAULT_PAGE);
const joined = z.string().transform((text) => text.split(","));
const states = joined.pipe(z.array(z.enum(JOB_STATES))).describe("States, joined by commas");
const taskStates = joined.pipe(z.array(z.enum(TASK_STATES))).describe("States, joined by commas");
const taskRange = z.string().min(1).describe("Indices such as 1-100, 1-9:2 or 1,5");

export const jobsQuerySchema = z.strictObject({
  user: label.optional(),
  queue: z.string().min(1).optional().describe("That queue, or any below it"),
  name: label.optional(),
  search: label.optional().describe("Part of its name or its user's"),
  app: label.optional(),
  parent: whole
    .optional()
    .describe("The runs of that schedule, or the jobs of that workflow's steps, which are otherwise left out"),
  state: states.optional(),
  live: flag.optional().describe("Only jobs that have not ended"),
  before: whole.optional().describe("Only jobs with a lower id: the last id of the previous page"),
  limit,
});

export const jobQuerySchema = z.strictObject({
  tasks: z.coerce.number().int().min(0).max(LARGEST_PAGE).default(DEFAULT_PAGE).describe("How many tasks to include"),
});

export const tasksQuerySchema = z.strictObject({
  state: taskStates.optional(),
  from: whole.optional().describe("The lowest index: one more than the last of the previous page"),
  limit,
});

export const stepsQuerySchema = z.strictObject({
  from: whole.optional().describe("The lowest number: one more than the last of the previous page"),
  values: flag.default(false).describe("Include inputs and outputs. For the job's owner and administrators"),
  limit,
});

export const templateQuerySchema = z.strictObject({ shared: flag.default(false).describe("Everyone's, not yours") });

export const followQuerySchema = z.strictObject({
  output: flag.default(false).describe("Send output and attempt frames. For the job's owner and administrators"),
  follow: flag.default(true).describe("False: send what there is now, and end"),
  pace: flag.default(false).describe("Have tasks wait, as at a pipe, rather than drop output that has not been sent"),
  task: whole.optional().describe("Only the task with this index, ending when it has"),
  cursor: z.string().optional().describe("That of the last frame received: go on from just after it"),
});

export const listQuerySchema = z.strictObject({ all: flag.default(false).describe("Include those that have ended") });

export const usageQuerySchema = z.strictObject({
  from: instant.optional().describe("Default: as far back as the history goes"),
  to: instant.optional().describe("Default: now"),
});

export const eventsQuerySchema = z.strictObject({
  after: whole.optional().describe("The first events with a higher seq. Default: the latest events"),
  job: whole.optional(),
  limit,
});

export const followEventsQuerySchema = z.strictObject({
  after: whole.optional().describe("The seq of the last event received. Default: only new events"),
  job: whole.optional(),
});

const jobIds = z.array(id).min(1).max(LARGEST_PAGE);

export const cancelBodySchema = z.strictObject({ jobs: jobIds, tasks: taskRange.optional() });
export const retryBodySchema = z.strictObject({ tasks: taskRange.optional() });
export const collectBodySchema = z.strictObject({
  task: z.int().nonnegative().optional(),
  discard: z.boolean().default(false).describe("Have the nodes delete it instead"),
});
export const changeBodySchema = z
  .strictObject({
    name: label,
    priority: z.int32(),
    queue: label.describe("Only while none of its tasks is running"),
    timeLimitMs: durationMs.min(1).describe("Each task's, running ones too"),
    maxParallel: z.int().min(1).nullable(),
    maxFailures: z.int().min(1).nullable(),
  })
  .partial()
  .refine((terms) => Object.keys(terms).length > 0, "names nothing to change");
export const resumeBodySchema = z.strictObject({
  step: z.string().min(1).optional().describe("End only a workflow's pauses of this name"),
  values: z.record(label, z.string().max(LIMITS.valueBytes)).optional().describe("For the outputs of those pauses"),
});
export const templateBodySchema = z.strictObject({
  text: z.string().min(1).describe("An Argo WorkflowTemplate or ClusterWorkflowTemplate"),
  shared: z.boolean().default(false).describe("Make it everyone's. For administrators"),
});
export const drainBodySchema = z.strictObject({ force: z.boolean().optional().describe("Requeue its tasks now") });
export const scaleBodySchema = z.strictObject({ replicas: z.int().min(0).max(LIMITS.replicas) });
export const secretBodySchema = z.strictObject({
  value: processText.refine(
    (text) => new TextEncoder().encode(text).length <= LIMITS.secretBytes,
    `must be at most ${LIMITS.secretBytes} bytes`,
  ),
});
export const bindBodySchema = z.strictObject({ jobs: jobIds });

export const closeBodySchema = z.strictObject({
  nodes: z.array(nodeName).max(LIMITS.nodesPerFleet).optional(),
  fleets: z.array(hostLikeName).max(1_000).optional().describe("All their nodes, and those that join them later"),
});

export const openBodySchema = closeBodySchema.extend({
  to: z
    .array(userName)
    .min(1)
    .max(1_000)
    .optional()
    .describe("Users to add to those who have access. Default: everyone"),
});

const userSettingsSchema = z.strictObject({
  admin: z.boolean().optional(),
  groups: z.array(groupName).max(1_000).optional(),
  unixUser: userName
    .nullable()
    .optional()
    .describe("The account under which a root agent runs their tasks. Default: their name. Null: the agent's own"),
  allowance: allowanceSchema.nullable().optional().describe("What they may reserve"),
});

export const userChangeSchema = userSettingsSchema.extend({
  disabled: z.boolean().optional().describe("True ends their access and suspends their jobs. False undoes both"),
});

export const newUserSchema = userSettingsSchema.extend({ name: userName });

export const refusalSchema = z.object({
  code: z.enum(Object.keys(REFUSAL_STATUS) as RefusalCode[]),
  message: z.string(),
  details: z.record(z.string(), z.unknown()).optional(),
});

export const errorBodySchema = z.object({ error: refusalSchema });
export const healthSchema = z.object({
  role: z.enum(["leader", "standby"]),
  blobs: z
    .object({ cause: z.enum(["full", "refused", "unavailable"]), reason: z.string() })
    .optional()
    .describe("Set while the blob store fails"),
});
export const submitReplySchema = z.object({
  job: jobViewSchema,
  warnings: z.array(z.string()),
  change: z.enum(["created", "rollout", "settings", "none"]).describe("A service replaces the live one of its name"),
});
export const serviceTokenSchema = z.object({ job: jobViewSchema, token: z.string() });
export const jobDetailSchema = jobViewSchema.extend({
  tasks: z.array(taskViewSchema),
  missing: z
    .array(missingViewSchema.extend({ task: z.int(), attempt: z.int() }))
    .describe("The first of its results that are not stored whole. For the owner and administrators"),
});
export const collectReplySchema = z.object({ attempts: z.int().describe("How many had results on their nodes") });
export const cancelReplySchema = z.object({ jobs: z.array(jobViewSchema) });
export const retryReplySchema = z.object({ job: jobViewSchema, reopened: z.int() });
export const removedSchema = z.object({ name: z.string() });
export const removeNodeQuerySchema = z.strictObject({
  force: flag.default(false).describe("Remove it although it has tasks, which are lost"),
});
export const clusterTokenSchema = z.object({
  kind: z.enum(CLUSTER_TOKENS),
  token: z.string().optional().describe("Not given to a session"),
});
export const joinTokenSchema = z.object({
  token: z.string(),
  servers: z.array(z.string()).describe("The URLs through which a fleet's agents are to join"),
});
export const userTokenSchema = z.object({ user: userViewSchema, token: z.string() });
export const applyQueuesReplySchema = z.object({ queues: z.array(queueViewSchema) });

export const specViewSchema = z.object({
  command: z.array(z.string()).describe("That of its first task"),
  commands: z.array(z.array(z.string())).describe("One for each of a gang's groups; otherwise just one"),
  env: z.record(z.string(), z.string()),
  cwd: z.string().nullable().describe("Null for a scratch directory"),
  output: z.string().nullable(),
  batch: batchSchema.optional(),
});

const stepName = z.string().optional().describe("In a workflow, the step's");
const cursor = z.string().describe("Pass it as ?cursor= to get exactly what follows this frame");

/** Sent at least every five seconds, so that a longer silence means a dead connection. */
const keepAliveFrame = z.object({ type: z.literal("keepalive") });

/** The last frame of a stream that failed. After `unavailable` or `storage_full`, connect again and resume. */
const errorFrame = z.object({ type: z.literal("error"), error: refusalSchema });

/** One line of `/v1/jobs/:ref/follow`. A stream that stops without `end` or `error` was cut: resume it. */
export const followFrameSchema = z.discriminatedUnion("type", [
  /** The first frame, and again as the job changes, at most ten times a second. */
  z.object({ type: z.literal("job"), job: jobViewSchema }),
  /** Each byte comes once, and in order within its attempt and stream. */
  z.object({
    type: z.literal("output"),
    attempt: z.int(),
    index: z.int(),
    name: stepName,
    stream: z.enum(["stdout", "stderr"]),
    offset: z.int(),
    data: z.string().describe("Base64"),
    cursor,
  }),
  /** Only with `output`: an attempt has ended, and all its output has been sent. */
  z.object({ type: z.literal("attempt"), index: z.int(), name: stepName, attempt: attemptViewSchema, cursor }),
  /** Some output could not be had. For stderr; the stream goes on. */
  z.object({
    type: z.literal("warning"),
    message: z.string(),
    incomplete: z.boolean().optional().describe("The output that this stream gives is not whole"),
  }),
  /** Unless `follow` is false, the job, or the task asked for, has ended. */
  z.object({
    type: z.literal("end"),
    job: jobViewSchema,
    task: taskViewSchema.nullable().describe("The task asked for, or the job's only one"),
  }),
  keepAliveFrame,
  errorFrame,
]);

/** One line of `/v1/events/follow`. Resume with `after` set to the last event's `seq`, or else to `start.after`. */
export const eventFrameSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("start"), after: z.int() }),
  z.object({ type: z.literal("event"), event: eventViewSchema }),
  keepAliveFrame,
  errorFrame,
]);

/** A query as a client writes it, before defaults. */
type Query<Schema extends z.ZodType> = Partial<z.output<Schema>>;

export type JobsQuery = Query<typeof jobsQuerySchema>;
export type JobQuery = Query<typeof jobQuerySchema>;
export type TasksQuery = Query<typeof tasksQuerySchema>;
export type StepsQuery = Query<typeof stepsQuerySchema>;
export type TemplateQuery = Query<typeof templateQuerySchema>;
export type FollowQuery = Query<typeof followQuerySchema>;
export type ListQuery = Query<typeof listQuerySchema>;
export type UsageQuery = Query<typeof usageQuerySchema>;
export type EventsQuery = Query<typeof eventsQuerySchema>;
export type FollowEventsQuery = Query<typeof followEventsQuerySchema>;

export type ChangeBody = z.infer<typeof changeBodySchema>;
export type CollectBody = z.input<typeof collectBodySchema>;
export type CollectReply = z.infer<typeof collectReplySchema>;
export type RetryBody = z.infer<typeof retryBodySchema>;
export type ResumeBody = z.infer<typeof resumeBodySchema>;
export type DrainBody = z.infer<typeof drainBodySchema>;
export type NodeChoice = z.infer<typeof closeBodySchema>;
export type NodeOpening = z.infer<typeof openBodySchema>;
export type UserChange = z.infer<typeof userChangeSchema>;
export type NewUser = z.infer<typeof newUserSchema>;

export type ErrorBody = z.infer<typeof errorBodySchema>;
export type Health = z.infer<typeof healthSchema>;
export type SubmitReply = z.infer<typeof submitReplySchema>;
export type ServiceToken = z.infer<typeof serviceTokenSchema>;
export type JobDetail = z.infer<typeof jobDetailSchema>;
export type SpecView = z.infer<typeof specViewSchema>;
export type CancelReply = z.infer<typeof cancelReplySchema>;
export type RetryReply = z.infer<typeof retryReplySchema>;
export type Removed = z.infer<typeof removedSchema>;
export type RemoveNodeQuery = Partial<z.infer<typeof removeNodeQuerySchema>>;
export type ClusterToken = z.infer<typeof clusterTokenSchema>;
export type JoinToken = z.infer<typeof joinTokenSchema>;
export type UserToken = z.infer<typeof userTokenSchema>;
/** `PUT /v1/queues` takes a `QueuesConfig`; `GET` gives a bare list of `QueueView`. */
export type ApplyQueuesReply = z.infer<typeof applyQueuesReplySchema>;
export type FollowFrame = z.infer<typeof followFrameSchema>;
export type EventFrame = z.infer<typeof eventFrameSchema>;
