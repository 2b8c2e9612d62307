import { burn, PRICES } from "../../model/base/fuel.ts";
import { hasEnded, type JobState } from "../../model/base/states.ts";
import type { JobRecord, ScheduleRecord } from "../../model/records/job.ts";
import { chargeSeat, type Sign } from "../allocation/accounts.ts";
import { tendService } from "../kinds/service/review.ts";
import { noteRun, reviewWorkflow } from "../kinds/workflow/status.ts";
import { countBytes } from "../kinds/workflow/steps.ts";
import { accessOf } from "../nodes/access.ts";
import { releaseRoom } from "../scheduling/nominations.ts";
import { updateWaiting } from "../scheduling/waiting.ts";
import { demandOf } from "../state/live/demand.ts";
import { type Job, scheduleKey } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { tellApp } from "./apps.ts";
import { finishDraining } from "./queues.ts";

/** Roughly the size of those parts of a job that a submitter can make large and that stay in memory. */
function bytesOf({ demand, program, record: { definition, schedule } }: Job): number {
  const { indices, after, afterAny, afterFailure } = definition;
  const numbers = 3 * indices.length + after.length + afterAny.length + (afterFailure?.length ?? 0);
  return demand.key.length + 8 * numbers + (program || schedule ? JSON.stringify([program, schedule]).length : 0);
}

/** For memory that a live job has come to take. */
export function growJob(state: State, job: Job, bytes: number): void {
  job.bytes += bytes;
  (state.liveByUser.get(job.record.user) as { bytes: number }).bytes += bytes;
}

export function countJob(state: State, job: Job, sign: Sign): void {
  const { user } = job.record;
  const live = state.liveByUser.get(user) ?? { jobs: 0, bytes: 0 };
  if (sign > 0) job.bytes = bytesOf(job);
  if (sign > 0) burn(job.bytes * PRICES.character);
  live.jobs += sign;
  live.bytes += sign * job.bytes;
  state.liveByUser.set(user, live);
  for (const queue of job.queue.lineage) queue.jobs += sign;
  if (job.app) job.app.jobs += sign;
}

function makerOf(state: State, { step, firedBy }: JobRecord): Job | undefined {
  const id = step?.workflow ?? firedBy;
  return id && state.jobs.get(id);
}

/** Makes a job live, whether it is new, retried or loaded. Its application is set already. */
export function enrol(state: State, job: Job): void {
  const { id, cancelled, definition } = job.record;
  state.jobs.set(id, job);
  job.access = job.record.kind === "pod" ? undefined : accessOf(state, job.record.user);
  if (job.access) job.demand = demandOf(definition, job.access);
  if (job.record.service && !job.record.cancelled) state.services.set(job.record.name, job);
  if (job.record.schedule) state.schedules.set(scheduleKey(job.record), job);
  if (job.record.kind === "pod") state.kube.enrol(job);
  const maker = makerOf(state, job.record);
  maker?.runs.add(job);
  job.step = maker?.workflow?.steps[job.record.step?.number ?? -1] ?? null;
  countJob(state, job, 1);
  chargeSeat(job, 1);
  if (!cancelled) state.dependencies.add(job);
  const atMs = definition.startAtMs ?? 0;
  if (atMs > state.nowMs) state.timers.push({ kind: "job", atMs, job: id });
}

export function setSeated(state: State, job: Job, seated: boolean): void {
  if (job.record.seated === seated) return;
  chargeSeat(job, -1);
  job.record.seated = seated;
  chargeSeat(job, 1);
  if (!seated) state.passDue = true;
}

/** A job's state follows from its tasks'. The first line that holds decides. */
function stateOf(job: Job): JobState {
  const { record } = job;
  const { counts, cancelled, suspended, gangVerdict, definition, service } = record;
  if (!service && counts.succeeded === definition.taskCount) return "succeeded";
  if (counts.pending + counts.running === 0 && (cancelled || !service))
    return counts.failed > 0 && !cancelled ? "failed" : "cancelled";
  if (cancelled || gangVerdict) return "stopping";
  if (suspended) return "suspended";
  if (job.liveCount === 0) return "pending";
  for (const attempt of job.live) if (attempt.record.stopCause === null) return "running";
  return counts.pending > 0 || service ? "running" : "stopping";
}

function leaveMaker(state: State, job: Job): void {
  const maker = makerOf(state, job.record);
  if (!maker?.runs.delete(job) || !maker.record.schedule) return;
  maker.record.schedule[job.record.state === "succeeded" ? "succeeded" : "failed"]++;
  state.unsettled.add(maker);
}

/** Takes an ended job out of memory, and returns the jobs that were waiting for it. */
function retire(state: State, job: Job): Job[] {
  const { record } = job;
  record.endedAtMs = state.nowMs;
  if (record.state === "succeeded") record.reason = null;
  state.emit({ type: "job.ended", job: record.id, state: record.state, reason: record.reason });
  setSeated(state, job, false);
  state.jobs.delete(record.id);
  if (record.schedule) state.schedules.delete(scheduleKey(record));
  if (record.kind === "pod") state.kube.retire(job);
  if (job.workflow) countBytes(state, job.workflow, -job.workflow.bytes);
  leaveMaker(state, job);
  countJob(state, job, -1);
  if (job.app?.jobs === 0) tellApp(state, job.app, "work-ended");
  job.reservation?.jobs.delete(job);
  finishDraining(state, job.queue);
  state.dependencies.remove(job);
  return state.dependencies.noteEnd(record);
}

function reviewSchedule(state: State, job: Job, { nextAtMs }: ScheduleRecord): void {
  const { record } = job;
  if (nextAtMs !== null && nextAtMs <= state.nowMs) state.wakeJob(job);
  else if (nextAtMs !== null && nextAtMs !== job.alarmAtMs)
    state.timers.push({ kind: "job", atMs: nextAtMs, job: record.id });
  job.alarmAtMs = nextAtMs ?? Number.POSITIVE_INFINITY;
  record.state = record.cancelled
    ? "cancelled"
    : nextAtMs === null
      ? "succeeded"
      : record.suspended
        ? "suspended"
        : "pending";
}

function reviewTasks(state: State, job: Job): void {
  const { record } = job;
  if (record.service) tendService(state, job, record.service);
  if (record.cancelled && state.services.get(record.name) === job) state.services.delete(record.name);
  const { pending, cancelled, ...rest } = job.tasks.counts;
  if (record.holder) state.kube.changedGangs.add(state.kube.gangOf(job));
  record.counts =
    record.cancelled || job.halted
      ? { pending: 0, ...rest, cancelled: cancelled + pending }
      : { pending, ...rest, cancelled };
  record.state = stateOf(job);
  if (job.step) noteRun(state, job.step, job);
}

function settleOne(state: State, job: Job): Job[] {
  const { record } = job;
  if (job.workflow) reviewWorkflow(state, job.workflow);
  else if (record.schedule) reviewSchedule(state, job, record.schedule);
  else reviewTasks(state, job);
  const roomsWanted = job.reservation ? 0 : job.startsWanted(state.nowMs);
  for (const room of record.rooms.slice(Math.max(0, roomsWanted))) releaseRoom(state, job, room);
  if (job.liveCount === 0 && (record.suspended || job.reservation)) setSeated(state, job, false);
  updateWaiting(state, job);
  state.outbox.jobs.set(record.id, job);
  state.unsettled.delete(job);
  return hasEnded(record.state) ? retire(state, job) : [];
}

/**
 * Draws the consequences of any change to a job, and saves it. If it ends, those that wait for it follow while the batch
 * has room, and the rest go on the agenda.
 */
export function settle(state: State, job: Job): void {
  if (!state.isLive(job)) return;
  const dependants = settleOne(state, job);
  const left: Job[] = [];
  for (const next of dependants) {
    if (!state.batchHasRoom) left.push(next);
    else if (state.dependencies.update(next)) for (const further of settleOne(state, next)) dependants.push(further);
  }
  state.wakeFirst(left);
}
