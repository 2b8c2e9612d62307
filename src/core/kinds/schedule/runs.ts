import { formatDuration } from "../../../model/base/quantities.ts";
import { InputError } from "../../../model/base/refusal.ts";
import { holds, Lazy } from "../../../model/expressions/text.ts";
import type { Program } from "../../../model/job/program.ts";
import type { ScheduleRecord } from "../../../model/records/job.ts";
import { PUBLIC_ERROR } from "../../../model/records/workflow.ts";
import { latestOccurrence, nextOccurrence } from "../../../model/schedule/occurrences.ts";
import { dateOf, isoTime } from "../../../model/wire/record-views.ts";
import { admitFor, refuseTooManyJobs } from "../../lifecycle/admission.ts";
import { knowsApp } from "../../lifecycle/apps.ts";
import { cancelWhole } from "../../lifecycle/cancel.ts";
import { create } from "../../lifecycle/create.ts";
import type { Finding, Recalled } from "../../state/live/controller.ts";
import type { Job, JobOf } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";

/**
 * A schedule is a job that makes others. A run and the move to the next occurrence are committed together, so none is
 * made twice, and however many were missed, there is one run for the last of them.
 */

/** A run is never quite on time, so lateness counts from here. */
const PUNCTUAL_MS = 10_000;

/** A live schedule, with the program of its runs if those are workflows. */
interface Schedule {
  job: JobOf<"schedule">;
  program: Program | null;
}

function meets(
  { record }: Job,
  { lastAtMs, succeeded, failed }: ScheduleRecord,
  condition: string,
  nowMs: number,
): boolean {
  const lastScheduledTime = dateOf(lastAtMs) ?? null;
  const members = {
    now: dateOf(nowMs),
    cronworkflow: { name: record.name, namespace: record.user, lastScheduledTime, succeeded, failed },
  };
  return holds(condition, new Lazy((name) => (name === "now" || name === "cronworkflow" ? members[name] : undefined)));
}

/** Makes the run for an occurrence, or says why not. */
function run(state: State, { job, program }: Schedule, dueAtMs: number, { past }: Recalled): string | undefined {
  const { schedule } = job.record;
  const { when, catchUpMs = Number.POSITIVE_INFINITY, overlap = "skip" } = schedule.spec;
  const { id, name, user, suspended } = job.record;
  const lateMs = state.nowMs - dueAtMs;
  const [earlier] = job.children;
  if (suspended) return "the schedule is suspended";
  if (lateMs > Math.max(catchUpMs, PUNCTUAL_MS)) return `it was missed by ${formatDuration(lateMs)}`;
  if (earlier && overlap === "skip") return `job ${earlier.record.id}, its last run, has not ended`;
  if (when !== undefined && !meets(job, schedule, when, state.nowMs)) return "its condition does not hold";

  const admitted =
    refuseTooManyJobs(state, user) ??
    admitFor(state, job, { ...schedule.run, program, samples: [], name: `${name}-${schedule.runs + 1}` });
  // What is missing may be a secret, whose name is not for everyone.
  if (!admitted.ok && admitted.refusal.code === "not_found") throw new InputError(admitted.refusal.message);
  if (!admitted.ok) return admitted.refusal.message;

  for (const replaced of overlap === "replace" ? [...job.children] : []) {
    if (!replaced.record.cancelled) cancelWhole(state, replaced, `the schedule ${name}`);
  }
  const { record } = create(state, admitted.value, { parent: id }, past);
  if (record.kind === "workflow") record.workflow.scheduledAtMs = dueAtMs;
  state.outbox.keep({ job: record.id, contents: [], inherits: id });
  state.emit({ type: "schedule.fired", job: id, run: record.id, dueAtMs });
  Object.assign(schedule, { runs: schedule.runs + 1, lastAtMs: dueAtMs });
  return undefined;
}

function fire(state: State, { job, program }: Schedule, nextAtMs: number, recalled: Recalled): void {
  const { schedule } = job.record;
  const { spec } = schedule;
  const dueAtMs = latestOccurrence(spec, nextAtMs, state.nowMs);
  schedule.nextAtMs = nextOccurrence(spec, state.nowMs);
  delete schedule.lastError;
  try {
    if (spec.until !== undefined && meets(job, schedule, spec.until, state.nowMs)) schedule.nextAtMs = null;
    else schedule.lastSkipped = run(state, { job, program }, dueAtMs, recalled) ?? null;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    schedule.lastSkipped = `${PUBLIC_ERROR}, which berth why ${job.record.id} shows to its owner`;
    schedule.lastError = error.message;
  }
  const { lastSkipped: reason } = schedule;
  if (reason && schedule.nextAtMs !== null && !job.record.suspended)
    state.emit({ type: "schedule.skipped", job: job.record.id, dueAtMs, reason });
}

/** False if it is due, but has to wait for the store's answer about its application. */
export function fireIfDue(state: State, { job, program }: Schedule, recalled: Recalled): boolean {
  const { schedule, user, cancelled } = job.record;
  if (schedule.nextAtMs === null || schedule.nextAtMs > state.nowMs || cancelled) return true;
  const { app } = schedule.run;
  if (app !== null && !knowsApp(state, user, app, recalled)) {
    state.agenda.awaitingPast.add(job);
    return false;
  }
  fire(state, { job, program }, schedule.nextAtMs, recalled);
  return true;
}

export function scheduleProgress({ nextAtMs, lastSkipped, lastError }: ScheduleRecord, inside: boolean): Finding {
  const details = lastSkipped ? [`the last occurrence made no run: ${(inside && lastError) || lastSkipped}`] : [];
  if (nextAtMs === null) return { code: "schedule", reason: "it has no more runs", details };
  return { code: "schedule", reason: `its next run is at ${isoTime(nextAtMs)}`, details, startsAtMs: nextAtMs };
}
