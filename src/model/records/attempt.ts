import type { AttemptId, Hash, JobId, ReservationId } from "../base/ids.ts";
import type { Resources } from "../base/resources.ts";
import type { Missing } from "../base/results.ts";
import type { AttemptState, Ending, StopCause } from "../base/states.ts";
import type { Bundle, TaskOutputs } from "../job/file-spec.ts";

/** Which step of which workflow a job is a try of. */
export interface StepLink {
  workflow: JobId;
  number: number;
  task: number;
}

/** A stream's kept output: base64 when short, otherwise a blob. Null in a record means that there was none. */
export type OutputRef = { bytes: number; inline: string } | { bytes: number; blob: Hash };

/** When an attempt must make way for a reservation: SIGTERM at the first instant, SIGKILL at the second. */
export interface StopBy {
  termAtMs: number;
  killAtMs: number;
}

/** Why an attempt did not succeed. `incomplete`: its program did, but its results could not be kept whole. */
export type AttemptReason = "exit" | "timeout" | "memory" | "unstartable" | "lost" | "incomplete" | StopCause;

/** The moment at which an attempt gave back its capacity, and began to wait for its results to be uploaded. */
export interface Release {
  atMs: number;
  /** The last step of the history before it. */
  afterSeq: number;
  ending: Ending;
  /** Kept for its workflow until it ends. */
  outputs?: TaskOutputs;
}

export interface AttemptRecord {
  id: AttemptId;
  job: JobId;
  position: number;
  index: number;
  /** How many attempts the task had before this one. */
  restartCount: number;
  user: string;
  queue: string;
  /** Set when it is charged to a reservation and not to quotas. */
  reservation: ReservationId | null;
  node: string;
  /** The only launcher that may start it. */
  launcher: string;
  resources: Resources;
  gpus: string[];
  /** Ports booked on the node: a replica's or the `MASTER_PORT` of a gang's rank 0, and then the task's own. */
  ports: number[];
  replica?: Replica;
  step?: StepLink;
  /** It was found running, so no promise about placements covers it. */
  adopted?: true;
  /** Set if its job's limit was changed while it ran. */
  timeLimitMs?: number;
  stopBy: StopBy | null;

  state: AttemptState;
  stopCause: StopCause | null;
  placedAtMs: number;
  /** By the node's account of cluster time. Null if it is not known to have started. */
  startedAtMs: number | null;
  released?: Release;
  /** When its capacity was returned. Null until it ends, which for one that was `released` is later. */
  endedAtMs: number | null;
  /** Its place in the history, in one sequence with the events, and the epoch of the leader that decided. */
  placedSeq: number;
  endedSeq: number | null;
  epoch: number;

  /** 128 plus the signal's number for a process that a signal ended. */
  exitCode: number | null;
  reason: AttemptReason | null;
  message: string | null;
  cpuMs: number | null;
  peakMemoryBytes: number | null;
  stdout: OutputRef | null;
  stderr: OutputRef | null;
  files?: Record<string, Bundle>;
  /** What these three lack. It is all that may change after the end, as its node delivers. */
  missing?: Missing[];
  /** Set in a verified job, where its result counts only if its quorum accepts it. */
  copy?: true;
}

export interface Replica {
  version: number;
  health: "starting" | "ready" | "failing";
  /** When its health last changed. */
  sinceMs: number;
  /** What its probes last complained of. */
  complaint: string | null;
  /** Set once it is to get no more requests: it is stopped when those that it has are done, or at this time. */
  retireByMs: number | null;
}

export function takesRequests({ replica, state }: AttemptRecord): boolean {
  return state === "running" && replica?.health === "ready" && replica.retireByMs === null;
}

/** The job under which users see an attempt: its own, or the workflow of which that is a step. */
export function shownJobOf({ job, step }: AttemptRecord): JobId {
  return step?.workflow ?? job;
}
