import { ok, refuse } from "../../model/base/refusal.ts";
import { jobView } from "../../model/wire/record-views.ts";
import { settle } from "../lifecycle/jobs.ts";
import { findOwnLiveJob, refuseDisabledOwner } from "../lifecycle/lookup.ts";
import { isBehind, letOff, passOn, setSuspended } from "../lifecycle/suspension.ts";
import type { Handler, State } from "../state/state.ts";

/** Resuming a suspended workflow leaves its pauses alone: it must not give an approval that nobody meant to. */
export const suspend: Handler<"suspend" | "resume"> = (state, caller, request, past) => {
  const found = findOwnLiveJob(state, caller, request.job, past);
  if (!found.ok) return found;
  const job = found.value;
  const disabled = request.type === "resume" && refuseDisabledOwner(state, job.record);
  if (disabled) return disabled;
  const aimed =
    request.type === "resume" && (request.step !== undefined || Object.keys(request.values ?? {}).length > 0);
  if (aimed && !job.controller.resumePaused)
    return refuse("invalid", `job ${request.job} is not a workflow, so it has no paused step`);
  if (request.type === "resume" && job.controller.resumePaused && (aimed || !job.record.suspended)) {
    const refusal = job.controller.resumePaused(request, caller.name);
    if (refusal) return refusal;
    settle(state, job);
  } else setSuspended(state, job, request.type === "suspend", caller.name);
  return ok(jobView(job.record));
};

/**
 * While a user is disabled all their jobs are suspended, so nothing starts in their name, and nothing is lost if they
 * come back. Their tasks are stopped at once. Pods are left alone: Kubernetes says who may run those.
 */
export function followOwner(state: State, user: string, by: string): void {
  const jobs = [...state.jobs.values()].filter(({ record, traits }) => record.user === user && !traits.external);
  for (const job of jobs) if (job.behind && !isBehind(state, job)) letOff(state, job);
  const behind = jobs.filter((job) => isBehind(state, job));
  passOn(state, behind, by);
  if (!state.users.get(user)?.disabled) return;
  for (const job of jobs.filter(({ attempts }) => attempts.size > 0)) {
    // Those that are stopping already may have been given a long grace.
    for (const attempt of job.attempts) if (attempt.record.stopCause !== null) job.controller.orderStop(attempt);
    for (const attempt of job.attempts) job.controller.stop(attempt, "disabled");
    settle(state, job);
  }
}
