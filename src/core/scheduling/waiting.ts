import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/**
 * Jobs submitted from other groups have other limits. Where applications are capped, a job that has a place under the
 * cap, or shares one, is unlike those that need one.
 */
function classKey(job: Job): string {
  const { groups, countsAsRunning } = job.record;
  const key = groups.length > 0 ? `${job.fitKey} ${groups}` : job.fitKey;
  if (job.reservation || !job.queue.capsApplications) return key;
  return `${key} ${job.app ? `app ${job.app.record.id}` : countsAsRunning}`;
}

export function leaveBacklog(state: State, job: Job): void {
  const { jobClass } = job;
  if (!jobClass) return;
  jobClass.submitter.backlog.remove(job, jobClass);
  if (job.reservation) job.reservation.passDue = true;
  else if (jobClass.jobs.length === 0) state.index.freeNodes.removeClass(jobClass);
  job.jobClass = null;
  // It may have had a hold.
  state.passDue = true;
}

/** Adds a job at the end of the order of waiting, so callers that add several must add the longest waiting first. */
export function enterBacklog(state: State, job: Job): void {
  job.jobClass = (job.reservation ?? job.queue).backlog.add(job, classKey(job), state.nowMs);
  if (!job.reservation && job.jobClass.jobs.length === 1) state.index.freeNodes.addClass(job.jobClass);
  state.passDue = true;
}

export function wantsStart(state: State, job: Job): boolean {
  return job.startsWanted(state.nowMs) > job.record.nominations.length;
}

export function isFiled(state: State, job: Job): boolean {
  return job.jobClass?.key === (wantsStart(state, job) ? classKey(job) : undefined);
}

/** Keeps a job in its backlog for exactly as long as it wants a start. */
export function updateWaiting(state: State, job: Job): void {
  const wants = wantsStart(state, job);
  if (job.reservation) job.reservation.passDue = true;
  if (job.jobClass && (!wants || job.jobClass.key !== classKey(job))) leaveBacklog(state, job);
  if (!wants || job.jobClass) return;
  job.record.waitingSinceMs = state.nowMs;
  job.queuedAtMs = state.nowMs;
  enterBacklog(state, job);
}

/** A job that has had a start goes to the end of the order of waiting. */
export function restartWait(state: State, job: Job): void {
  job.record.waitingSinceMs = state.nowMs;
  const byWait = job.jobClass?.submitter.backlog.byWait;
  if (byWait?.delete(job)) byWait.add(job);
}
