import { setSuspended } from "./jobs/control.ts";
import type { Job } from "./jobs/job.ts";
import { settle } from "./jobs/lifecycle.ts";
import { orderStop, stopAttempt } from "./jobs/stop.ts";
import type { State } from "./state.ts";

/**
 * While a user is disabled all their jobs are suspended, so nothing starts in their name, and nothing is lost if they
 * come back. Pods are left alone: Kubernetes says who may run those.
 */

/** A workflow comes before the jobs of its steps, which it suspends and resumes along with itself. */
function jobsOf(state: State, user: string): Job[] {
  const jobs = [...state.jobs.values()].filter(({ record }) => record.user === user && record.kind !== "pod");
  return jobs.sort((a, b) => a.record.id - b.record.id);
}

export function stopWorkOf(state: State, user: string, by: string): void {
  for (const job of jobsOf(state, user)) {
    if (!job.record.suspended) job.record.resumesWithOwner = true;
    setSuspended(state, job, true, by);
    // Those that are stopping already may have been given a long grace.
    for (const attempt of job.attempts) if (attempt.record.stopCause !== null) orderStop(state, attempt);
    for (const attempt of job.attempts) stopAttempt(state, attempt, "disabled");
    settle(state, job);
  }
}

export function resumeWorkOf(state: State, user: string, by: string): void {
  for (const job of jobsOf(state, user)) {
    if (!job.record.resumesWithOwner) continue;
    delete job.record.resumesWithOwner;
    setSuspended(state, job, false, by);
  }
}
