import { burn, PRICES } from "../../model/base/fuel.ts";
import { leaveBacklog, updateWaiting } from "../scheduling/waiting.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { settle } from "./jobs.ts";

/**
 * A job's steps are suspended and resumed with it, and a user's jobs when the user is disabled and enabled. They may
 * be too many for one batch, so they catch up in turns, and start nothing until they have. The records show which are behind.
 */

export function isBehind(state: State, { record, traits, partOf }: Job): boolean {
  if (traits.external) return false;
  if (partOf && record.suspensions !== partOf.record.suspensions) return true;
  return state.users.get(record.user)?.disabled ? !record.suspended : record.resumesWithOwner === true;
}

function mark(state: State, job: Job, suspended: boolean, by: string | null): void {
  const { record } = job;
  if (record.suspended === suspended) return;
  record.suspended = suspended;
  state.emit({ type: suspended ? "job.suspended" : "job.resumed", job: record.id, by });
  job.controller.suspensionChanged?.(by);
}

/** Call it before acting on whether a job is suspended. */
export function catchUp(state: State, job: Job): void {
  const { record, partOf } = job;
  if (partOf) catchUp(state, partOf);
  if (!job.behind || !state.isLive(job)) return;
  const { by } = job.behind;
  job.behind = null;
  if (partOf && record.suspensions !== partOf.record.suspensions) {
    Object.assign(record, { suspensions: partOf.record.suspensions, resumesWithOwner: undefined });
    mark(state, job, partOf.record.suspended, by);
  } else if (isBehind(state, job)) {
    record.resumesWithOwner = state.users.get(record.user)?.disabled;
    mark(state, job, record.resumesWithOwner ?? false, by);
  }
  settle(state, job);
}

/** For a job that has nothing to catch up with any more, since the change has been undone. */
export function letOff(state: State, job: Job): void {
  job.behind = null;
  updateWaiting(state, job);
}

/** Those of the jobs that hold capacity catch up at once, and the others while the batch is small. */
export function passOn(state: State, jobs: readonly Job[], by: string | null): void {
  burn(jobs.length * PRICES.member);
  for (const job of jobs) job.behind = { by };
  for (const job of jobs) if (state.batchIsSmall || job.holdsCapacity) catchUp(state, job);
  const left = jobs.filter(({ behind }) => behind);
  // The youngest first, since the end of a class is the cheapest to take from.
  for (const job of left.toReversed()) leaveBacklog(state, job);
  state.agenda.wakeFirst(left);
}

export function setSuspended(state: State, job: Job, suspended: boolean, by: string | null): void {
  catchUp(state, job);
  // Whoever suspends it now means it to stay so.
  job.record.resumesWithOwner = undefined;
  mark(state, job, suspended, by);
  settle(state, job);
}
