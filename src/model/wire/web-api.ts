import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import { instant } from "../base/names.ts";
import { ATTEMPT_STATES } from "../base/states.ts";
import { PAGE_STATES } from "../base/task-pages.ts";
import { nodeViewSchema, userViewSchema } from "./views.ts";

/** The part of the API that was made for the web page. Each answer is of a bounded size, however large the cluster. */

const time = z.string().describe("ISO 8601, UTC, with milliseconds");
const amounts = nodeViewSchema.shape.capacity;
const whole = z.coerce.number().int().nonnegative();

export const sessionSchema = z.object({ token: z.string(), expiresAt: time, user: userViewSchema });
export const signInLinkSchema = z.object({ path: z.string().describe("Good on any server"), expiresAt: time });

export const timelineQuerySchema = z.strictObject({
  from: instant,
  to: instant,
  match: z.string().max(253).default("").describe("Part of a node's name, fleet, GPU model or LABEL=VALUE"),
  gpus: z.stringbool().default(false).describe("Only nodes with GPUs"),
  offset: whole.default(0),
  limit: whole.min(1).max(100).default(40),
});

const work = { job: z.int().describe("For a step, its workflow"), name: z.string(), user: z.string(), amounts };

const spanSchema = z.object({
  ...work,
  attempt: z.int(),
  index: z.int(),
  state: z.enum(ATTEMPT_STATES),
  start: time,
  end: time.nullable(),
  limit: time.nullable().describe("When one that runs will have gone at the latest"),
});

const holdSchema = z.object({
  ...work,
  start: time.nullable().describe("Null while it waits for work without a limit"),
  end: time.nullable(),
});

const windowSchema = z.object({
  name: z.string(),
  owner: z.string(),
  maintenance: z.boolean(),
  amounts,
  start: time,
  end: time,
});

const timelineRowSchema = z.object({
  node: nodeViewSchema.pick({ name: true, state: true, capacity: true, used: true }),
  spans: z.array(spanSchema),
  crowdedUntil: time.nullable().describe("Attempts that ended before this are left out, as there are too many"),
  holds: z.array(holdSchema),
  windows: z.array(windowSchema),
});

export const timelineSchema = z.object({
  now: time,
  total: z.int().describe("How many nodes match"),
  offset: z.int(),
  rows: z.array(timelineRowSchema),
});

export const overviewSchema = z.object({
  nodes: z.object({ total: z.int(), usable: z.int() }),
  capacity: amounts.describe("Of the nodes that are not lost"),
  used: amounts,
  submitters: z.array(z.object({ user: z.string(), running: z.int(), waiting: z.int(), used: amounts })),
  freeGpus: z
    .array(z.object({ at: time, count: z.int() }))
    .describe("Now, and at the next few time limits, if nothing else starts. Open reservations are left out"),
});

const USE_PERIODS = ["hour", "day", "week"] as const;

export const useQuerySchema = z.strictObject({ period: z.enum(USE_PERIODS).default("hour") });

export const useSchema = z
  .array(z.object({ at: time, cpus: z.number(), memory: z.number(), gpus: z.number() }))
  .describe("What attempts held on average, from each instant to the next");

export const gridQuerySchema = z.strictObject({
  from: whole.default(0).describe("A position among the job's tasks, counted from 0"),
  count: whole.min(1).default(LIMITS.tasksPerJob),
  cells: whole.min(1).max(10_000).default(1_000),
});

export const gridSchema = z.object({
  from: z.int(),
  count: z.int(),
  tasksPerCell: z.int(),
  firstIndex: z.array(z.int()).describe("Of each cell"),
  lastIndex: z.array(z.int()),
  counts: z.record(z.enum(PAGE_STATES), z.array(z.int())).describe("For each state, how many of each cell's tasks"),
});

export const checkBodySchema = z.strictObject({
  text: z.string(),
  timeZone: z.string().max(100).default("UTC").describe("Of times that have no offset"),
  noContainers: z.boolean().default(false),
});

const remarkSchema = z.object({ line: z.int().nullable(), message: z.string() });

export const checkedFileSchema = z.object({
  error: remarkSchema.nullable(),
  warnings: z.array(remarkSchema),
  requests: z
    .array(z.object({ title: z.string(), method: z.enum(["POST", "PUT"]), path: z.string(), body: z.unknown() }))
    .describe("What applies the file, in order"),
});

export type Session = z.infer<typeof sessionSchema>;
export type SignInLink = z.infer<typeof signInLinkSchema>;
export type TimelineQuery = z.infer<typeof timelineQuerySchema>;
export type TimelineSpan = z.infer<typeof spanSchema>;
export type TimelineHold = z.infer<typeof holdSchema>;
export type TimelineWindow = z.infer<typeof windowSchema>;
export type TimelineRow = z.infer<typeof timelineRowSchema>;
export type Timeline = z.infer<typeof timelineSchema>;
export type Overview = z.infer<typeof overviewSchema>;
export type UsePeriod = (typeof USE_PERIODS)[number];
export type UseOverTime = z.infer<typeof useSchema>;
export type GridQuery = z.infer<typeof gridQuerySchema>;
export type TaskGrid = z.infer<typeof gridSchema>;
export type Remark = z.infer<typeof remarkSchema>;
export type CheckedFile = z.infer<typeof checkedFileSchema>;
