/** The kinds that users see. To them a gang and a verified job are `batch`, and a placeholder is a `pod`. */
export const PUBLIC_KINDS = ["batch", "service", "workflow", "schedule", "pod"] as const;

export type PublicKind = (typeof PUBLIC_KINDS)[number];

export const JOB_STATES = ["pending", "running", "stopping", "suspended", "succeeded", "failed", "cancelled"] as const;

export type JobState = (typeof JOB_STATES)[number];

/** Only a workflow's tasks are ever skipped. */
export const TASK_STATES = [...JOB_STATES, "skipped"] as const;

export type TaskState = (typeof TASK_STATES)[number];

export function hasEnded(state: TaskState): boolean {
  return state === "succeeded" || state === "failed" || state === "cancelled" || state === "skipped";
}

export const ATTEMPT_STATES = [
  "starting",
  "running",
  "stopping",
  "succeeded",
  "failed",
  "cancelled",
  "lost",
  "preempted",
] as const;

export type AttemptState = (typeof ATTEMPT_STATES)[number];

/**
 * Why Berth stopped an attempt. `gang`: another rank ended the gang. `retired`: its service needs it no more. `moot`:
 * it is a copy of a task that has failed. `requeue`: someone asked for a fresh start. `disabled`: its owner was.
 */
export type StopCause =
  | "cancel"
  | "requeue"
  | "disabled"
  | "drain"
  | "preemption"
  | "reservation"
  | "gang"
  | "retired"
  | "unhealthy"
  | "moot";

/**
 * How an attempt ended, as its launcher saw it. Whatever first made the launcher signal it decides, so a task that
 * answers SIGTERM with exit code 0 is never `exited`, and one that ended before a stop reached it always is.
 */
export type Ending =
  | "exited"
  | "timeout"
  | "memory"
  /** By the server's order. */
  | "stopped"
  /** By its `stopBy`, also where that had passed before it could start. */
  | "cleared"
  /** No such program, directory or account: `message` says which. */
  | "unstartable"
  /** Its launcher or its machine died under it, or the launcher's own capacity check refused it. */
  | "lost";
