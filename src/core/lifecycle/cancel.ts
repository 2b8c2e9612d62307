import { type IndexRange, includesIndex } from "../../model/base/ranges.ts";
import { cancelBallot } from "../kinds/verified/copies.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { settle } from "./jobs.ts";
import { stopAttempt } from "./stop.ts";

/** `by` is null where a workflow stops a run of its own. */
export function cancelJob(state: State, job: Job, by: string | null, reason: string): void {
  state.emit({ type: "job.cancelled", job: job.record.id, by: by ?? "its workflow", tasks: null });
  Object.assign(job.record, { cancelled: true, reason });
  for (const attempt of job.live) {
    if (attempt.record.stopCause !== "cancel") stopAttempt(state, attempt, "cancel");
  }
  settle(state, job);
}

export function cancelTasks(state: State, job: Job, tasks: IndexRange[]): void {
  const isNamed = includesIndex(tasks);
  for (const position of [...(job.poll?.ballots.keys() ?? [])]) {
    if (isNamed(job.indices.indexAt(position)) && job.tasks.stateAt(position) === "pending")
      cancelBallot(state, job, position);
  }
  job.tasks.replace(job.indices.spansIn(tasks), ["pending"], "cancelled");
  for (const attempt of job.live) {
    const { index, position } = attempt.record;
    if (isNamed(index) && job.tasks.stateAt(position) === "running") stopAttempt(state, attempt, "cancel");
  }
}
