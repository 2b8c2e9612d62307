import { burn, PRICES } from "../../model/base/fuel.ts";
import type { JobId } from "../../model/base/ids.ts";
import { hasEnded } from "../../model/base/states.ts";
import { chargeApplication, countAsRunning } from "../allocation/accounts.ts";
import { dropNomination } from "../scheduling/nominations.ts";
import { updateWaiting } from "../scheduling/waiting.ts";
import type { Sign } from "../state/live/allocation.ts";
import { demandOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { tellApp } from "./apps.ts";
import { finishDraining } from "./queues.ts";

/** Roughly the size of those parts of a job that a submitter can make large and that stay in memory. */
function bytesOf({ demand, controller, record: { definition } }: Job): number {
  const { indices, after, afterAny, afterFailure } = definition;
  const numbers = 3 * indices.length + after.length + afterAny.length + (afterFailure?.length ?? 0);
  return demand.key.length + 8 * numbers + (controller.bytes ?? 0);
}

/** For memory that a live job has come to take. */
export function growJob(state: State, job: Job, bytes: number): void {
  job.bytes += bytes;
  (state.jobs.byUser.get(job.record.user) as { bytes: number }).bytes += bytes;
}

export function countJob(state: State, job: Job, sign: Sign): void {
  const { user } = job.record;
  const live = state.jobs.byUser.get(user) ?? { jobs: 0, bytes: 0 };
  if (sign > 0) job.bytes = bytesOf(job);
  if (sign > 0) burn(job.bytes * PRICES.character);
  live.jobs += sign;
  live.bytes += sign * job.bytes;
  state.jobs.byUser.set(user, live);
  for (const queue of job.queue.lineage) queue.jobs += sign;
  if (job.app) job.app.jobs += sign;
}

function wakeAt(state: State, id: JobId, atMs: number): void {
  state.timers.set({
    atMs,
    isCurrent(): boolean {
      const job = state.jobs.get(id);
      return atMs === job?.alarmAtMs || atMs === job?.record.definition.startAtMs;
    },
    fire: () => state.agenda.wake(state.jobs.get(id) as Job),
  });
}

/** Has a job put on the agenda at that time, in place of the time that was set before. */
export function setAlarm(state: State, job: Job, atMs: number): void {
  if (atMs !== job.alarmAtMs && atMs > state.nowMs && Number.isFinite(atMs)) wakeAt(state, job.record.id, atMs);
  job.alarmAtMs = atMs;
}

/** Makes a job live, whether it is new, retried or loaded. Its application is set already. */
export function makeLive(state: State, job: Job): void {
  const { id, user, cancelled, definition, parent } = job.record;
  state.jobs.add(job);
  job.access = job.traits.external ? undefined : state.accessOf(user);
  if (job.access) job.demand = demandOf(definition, job.access);
  job.controller.activate?.();
  job.parent = (parent && state.jobs.get(parent)?.controller.adopt?.(job)) || null;
  job.parent?.job.children.add(job);
  countJob(state, job, 1);
  chargeApplication(job, 1);
  if (!cancelled) state.jobs.dependencies.add(job);
  const atMs = definition.startAtMs ?? 0;
  if (atMs > state.nowMs) wakeAt(state, id, atMs);
}

/** Takes an ended job out of memory, and returns the jobs that were waiting for it. */
function retire(state: State, job: Job): Job[] {
  const { record } = job;
  record.endedAtMs = state.nowMs;
  if (record.state === "succeeded") record.reason = null;
  state.emit({ type: "job.ended", job: record.id, state: record.state, reason: record.reason });
  countAsRunning(state, job, false);
  state.jobs.evict(job);
  job.controller.retire?.();
  job.parent?.job.children.delete(job);
  countJob(state, job, -1);
  if (job.app?.jobs === 0) tellApp(state, job.app, "work-ended");
  job.reservation?.jobs.delete(job);
  finishDraining(state, job.queue);
  state.jobs.dependencies.remove(job);
  return state.jobs.dependencies.noteEnd(record);
}

function settleOne(state: State, job: Job): Job[] {
  const { record } = job;
  job.controller.review();
  job.parent?.reviewed();
  const wanted = job.reservation ? 0 : job.startsWanted(state.nowMs);
  for (const nomination of record.nominations.slice(Math.max(0, wanted))) dropNomination(state, job, nomination);
  if (job.liveCount === 0 && (record.suspended || job.reservation)) countAsRunning(state, job, false);
  updateWaiting(state, job);
  state.jobs.save(job);
  state.jobs.unsettled.delete(job);
  return hasEnded(record.state) ? retire(state, job) : [];
}

/**
 * Draws the consequences of any change to a job, and saves it. If it ends, those that wait for it follow while the batch
 * is small, and the rest go on the agenda.
 */
export function settle(state: State, job: Job): void {
  if (!state.isLive(job)) return;
  const dependants = settleOne(state, job);
  const left: Job[] = [];
  for (const next of dependants) {
    if (!state.batchIsSmall) left.push(next);
    else if (state.jobs.dependencies.update(next))
      for (const further of settleOne(state, next)) dependants.push(further);
  }
  state.agenda.wakeFirst(left);
}
