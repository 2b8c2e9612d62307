import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/**
 * Jobs submitted from other groups have other limits. Where applications are capped, a job that has a place under the
 * cap, or shares one, is unlike those that need one.
 */
function laneKey(job: Job): string {
  const { groups, seated } = job.record;
  const key = groups.length > 0 ? `${job.fitKey} ${groups}` : job.fitKey;
  if (job.reservation || !job.queue.capsApplications) return key;
  return `${key} ${job.app ? `app ${job.app.record.id}` : seated}`;
}

export function leaveBacklog(state: State, job: Job): void {
  const { lane } = job;
  if (!lane) return;
  lane.submitter.backlog.remove(job, lane);
  if (job.reservation) job.reservation.passDue = true;
  else if (lane.jobs.length === 0) state.index.vacancies.removeLane(lane);
  job.lane = null;
  // It may have had a hold.
  state.passDue = true;
}

/** Adds a job at the end of the order of waiting, so callers that add several must add the longest waiting first. */
export function enterBacklog(state: State, job: Job): void {
  job.lane = (job.reservation ?? job.queue).backlog.add(job, laneKey(job), state.nowMs);
  if (!job.reservation && job.lane.jobs.length === 1) state.index.vacancies.addLane(job.lane);
  state.passDue = true;
}

export function wantsStart(state: State, job: Job): boolean {
  return job.startsWanted(state.nowMs) > job.record.rooms.length;
}

export function isFiled(state: State, job: Job): boolean {
  return job.lane?.key === (wantsStart(state, job) ? laneKey(job) : undefined);
}

/** Keeps a job in its backlog for exactly as long as it wants a start. */
export function updateWaiting(state: State, job: Job): void {
  const wants = wantsStart(state, job);
  if (job.reservation) job.reservation.passDue = true;
  if (job.lane && (!wants || job.lane.key !== laneKey(job))) leaveBacklog(state, job);
  if (!wants || job.lane) return;
  job.record.waitingSinceMs = state.nowMs;
  job.queuedAtMs = state.nowMs;
  enterBacklog(state, job);
}

/** A job that has had a start goes to the end of the order of waiting. */
export function restartWait(state: State, job: Job): void {
  job.record.waitingSinceMs = state.nowMs;
  const byWait = job.lane?.submitter.backlog.byWait;
  if (byWait?.delete(job)) byWait.add(job);
}
