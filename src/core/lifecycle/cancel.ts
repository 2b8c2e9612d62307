import { type IndexRange, includesIndex } from "../../model/base/ranges.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { growJob, settle } from "./jobs.ts";
import { catchUp } from "./suspension.ts";

export function cancelJob(state: State, job: Job, by: string, reason: string): void {
  state.emit({ type: "job.cancelled", job: job.record.id, by, tasks: null });
  Object.assign(job.record, { cancelled: true, reason });
  for (const attempt of job.live) {
    if (attempt.record.stopCause !== "cancel") job.controller.stop(attempt, "cancel");
  }
  settle(state, job);
}

export function cancelTasks(state: State, job: Job, tasks: IndexRange[]): void {
  const isNamed = includesIndex(tasks);
  const { bytes } = job.tasks;
  job.tasks.replace(job.indices.spansIn(tasks), ["pending"], "cancelled");
  growJob(state, job, job.tasks.bytes - bytes);
  for (const attempt of job.live) {
    const { index, position } = attempt.record;
    if (isNamed(index) && job.tasks.stateAt(position) === "running") job.controller.stop(attempt, "cancel");
  }
}

/** Cancels a whole job in the way of its kind. */
export function cancelWhole(state: State, job: Job, by: string): void {
  catchUp(state, job);
  job.controller.cancel(by);
}
