import { formatRanges, includesIndex } from "../../model/base/ranges.ts";
import { ok, refuse } from "../../model/base/refusal.ts";
import { publicKind } from "../../model/records/job.ts";
import { jobView } from "../../model/wire/record-views.ts";
import { settle } from "../lifecycle/jobs.ts";
import { findOwnLiveJob } from "../lifecycle/lookup.ts";
import type { Handler } from "../state/state.ts";
import { refuseUnknownTasks } from "./cancel.ts";

/** Stops running tasks so that they run again. The job stays live, so those that wait for it notice nothing. */
export const requeue: Handler<"requeue"> = (state, caller, request, past) => {
  const found = findOwnLiveJob(state, caller, request.job, past);
  if (!found.ok) return found;
  const [job, { tasks }] = [found.value, request];
  const [{ id }, kind] = [job.record, publicKind(job.record)];
  if (kind !== "batch") return refuse("invalid", `job ${id} is a ${kind}, which cannot be requeued`);
  if (job.policy.atMostOnce) return refuse("conflict", `job ${id} runs at most once, so it cannot be requeued`);
  const refusal = refuseUnknownTasks(job.record, tasks);
  if (refusal) return refusal;

  state.emit({ type: "job.requeued", job: id, by: caller.name, tasks: tasks && formatRanges(tasks) });
  const isNamed = tasks && includesIndex(tasks);
  for (const attempt of job.attempts) {
    if (isNamed?.(attempt.record.index) ?? true) job.controller.stop(attempt, "requeue");
  }
  settle(state, job);
  return ok(jobView(job.record));
};
