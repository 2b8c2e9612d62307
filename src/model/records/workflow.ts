import type { JobId } from "../base/ids.ts";
import type { JobState } from "../base/states.ts";
import type { Bundle, TaskOutputs } from "../job/file-spec.ts";

/** Argo's phases, and `Cancelled`. `Skipped`: its `when` was false. `Omitted`: what it depends on ruled it out. */
export type Outcome = "Succeeded" | "Failed" | "Error" | "Skipped" | "Omitted" | "Cancelled";

export interface Stop {
  outcome: "Failed" | "Cancelled";
  message: string;
}

export interface WorkflowRecord {
  /** The application of its runs, unless they name their own. */
  app: string;
  scheduledAtMs: number | null;
  deadlineAtMs: number | null;
  /** Once it is cancelled, or past its deadline or a limit. Exit handlers still run, until it is `terminated`. */
  stop: Stop | null;
  terminated: boolean;
  /** How many of its tasks wait for a person, and how many were left out. */
  paused: number;
  skipped: number;
  /** Its latest failure was that of a step whose program succeeded, and whose results could not be kept. */
  incomplete?: boolean;
}

export type StepFile = Bundle | { text: string };

/** One call of a template, or a loop over such calls. Each try of a run is a job of its own, which names its step. */
export interface StepRecord {
  job: JobId;
  /** From 0, the entry, in order of creation. */
  number: number;
  parent: number | null;
  /** Its call's place in its parent's template, or its item's in the loop. Null for the entry and exit handlers. */
  slot: number | null;
  kind: "run" | "pause" | "stages" | "graph" | "loop";
  /** The path of calls that leads to it: `build.test(2:linux)`. */
  name: string;
  /** Its index among the workflow's tasks, which are the runs and the pauses. */
  task: number | null;
  /** It belongs to an earlier try of its parent. */
  superseded: boolean;

  /** `waiting`: for other steps. `queued`: for its turn, or its next try. `ran`: its outcome is yet to be acted on. */
  phase: "waiting" | "queued" | "running" | "ran" | "closing" | "ended";
  outcome: Outcome | null;
  message: string | null;
  sinceMs: number;
  startedAtMs: number | null;
  endedAtMs: number | null;
  /** When its next try, the end of its pause, or its timeout is due. */
  dueAtMs: number | null;
  /** It has its mutexes, and counts against parallelism. */
  holdsLocks: boolean;
  retries: number;

  inputs?: Record<string, string>;
  inputFiles?: Record<string, StepFile>;
  mutexes?: string[];
  items?: unknown[];
  /** For a graph with targets, a character for each slot: `T` is a target, `+` is needed by one, and `-` is not. */
  wanted?: string;
  /** What `lastRetry` is in its text. */
  lastTry?: Record<"exitCode" | "status" | "duration" | "message", string>;
  /** A run's latest try: whether it has a task on a node, and whether it failed only for results that were not kept. */
  run?: {
    job: JobId;
    placed: boolean;
    exitCode: number | null;
    sinceMs: number;
    outputs?: TaskOutputs;
    incomplete?: boolean;
  };
  /** A run or a pause that is being stopped by itself. */
  stop?: Stop & { timedOut: boolean };
  result?: string;
  outputs?: Record<string, string>;
  outputFiles?: Record<string, StepFile>;
}

export type StepState = Exclude<JobState, "stopping"> | "skipped";

const STATE_AFTER: Record<Outcome, StepState> = {
  Succeeded: "succeeded",
  Failed: "failed",
  Error: "failed",
  Skipped: "skipped",
  Omitted: "skipped",
  Cancelled: "cancelled",
};

export function stepState({ kind, phase, outcome, run, dueAtMs }: StepRecord): StepState {
  if (phase === "waiting" || phase === "queued") return "pending";
  if (outcome && phase !== "ran") return STATE_AFTER[outcome];
  if (kind === "pause" && phase === "running" && dueAtMs === null) return "suspended";
  return kind === "run" && phase === "running" && !run?.placed ? "pending" : "running";
}

/** An Argo WorkflowTemplate as it was applied, which readers look up. Everyone's have no user. */
export interface TemplateRecord {
  user: string | null;
  name: string;
  text: string;
  setAtMs: number;
}

/** A step's name without its loops' items, which are for its owner's eyes. */
export function publicName({ name }: Pick<StepRecord, "name">): string {
  return name.replace(/\((\d+):[^()]*\)/g, "($1)");
}

/** Every user may read a job's reason. It says this in place of a step's error, which may quote output or parameters. */
export const PUBLIC_ERROR = "it met an error";
