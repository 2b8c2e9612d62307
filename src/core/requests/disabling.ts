import { settle } from "../lifecycle/jobs.ts";
import { isBehind, letOff, passOn } from "../lifecycle/suspension.ts";
import type { State } from "../state/state.ts";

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
