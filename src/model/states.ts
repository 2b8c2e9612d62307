export const JOB_KINDS = ["batch", "service", "workflow", "schedule", "pod"] as const;

export type JobKind = (typeof JOB_KINDS)[number];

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
 * it is a copy of a task that has failed. `requeue`: someone asked for a fresh start.
 */
export type StopCause =
  "cancel" | "requeue" | "drain" | "preemption" | "reservation" | "gang" | "retired" | "unhealthy" | "moot";
