import { LIMITS } from "../../model/base/limits.ts";
import type { StopCause } from "../../model/base/states.ts";
import type { Verdict } from "../../model/records/job.ts";
import { chargeQuotas } from "../allocation/accounts.ts";
import { orderEviction } from "../kinds/pod/orders.ts";
import type { Attempt, Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { FATES, withinAllowance } from "./outcomes.ts";

const DISABLED_GRACE_MS = 3_000;

/** Only a task that is to run again has anything to save, and one that asks for that has saved it. */
function isWarned({ job, record }: Attempt): boolean {
  if (record.stopCause === "requeue") return false;
  return job.record.definition.warning !== undefined && FATES[record.stopCause ?? "cancel"].verdict === "requeue";
}

export function orderStop(state: State, attempt: Attempt): void {
  const { job, demand, node, record } = attempt;
  const isForOthers = record.stopCause === "preemption" || record.stopCause === "drain";
  const graceMs = isForOthers ? Math.min(demand.graceMs, LIMITS.graceForOthersMs) : demand.graceMs;
  const stop = { type: "stop", attempt: record.id, graceMs } as const;
  if (job.record.kind === "pod") orderEviction(state, attempt);
  // The grace and the warning are the owner's to choose, and must not prolong access that has been taken back.
  else if (state.users.get(record.user)?.disabled)
    state.order(node, { ...stop, graceMs: Math.min(stop.graceMs, DISABLED_GRACE_MS) });
  else state.order(node, isWarned(attempt) ? { ...stop, warn: true } : stop);
}

/** Nothing is left to stop of an attempt that waits for its uploads, but the wait itself if its task is unwanted. */
export function stopWaiting(state: State, attempt: Attempt, cause: StopCause | null): void {
  const { record } = attempt;
  if (cause !== "cancel" && cause !== "moot") return;
  if (record.stopCause !== "cancel") record.stopCause = cause;
  state.cancelledWaits.add(attempt);
}

/** The attempt keeps its capacity until its node says that it has gone. A cancel overrides any earlier cause. */
export function requestStop(state: State, attempt: Attempt, cause: StopCause): void {
  const { record } = attempt;
  if (record.released) {
    stopWaiting(state, attempt, cause);
    return;
  }
  if (record.stopCause !== null && cause !== "cancel") return;
  const isNews = record.stopCause === null || isWarned(attempt);
  chargeQuotas(attempt, -1);
  record.stopCause = cause;
  record.state = "stopping";
  chargeQuotas(attempt, 1);
  state.index.prospects.changed(attempt.node);
  if (isNews) orderStop(state, attempt);
  if (cause === "preemption") state.leaving.add(attempt);
  state.outbox.attempts.add(record);
  state.passDue = true;
}

/** The first thing to end a gang decides for all its ranks, whose own exits then only echo it. */
export function endGang(state: State, job: Job, verdict: Verdict, cause: StopCause): void {
  const { record, tasks } = job;
  if (cause === "cancel") record.gangVerdict = "cancelled";
  record.gangVerdict ??= withinAllowance(verdict, tasks.triesAt(0), record.definition);
  for (const rank of job.live) requestStop(state, rank, cause);
}

/** Stops an attempt, and with it the rest of its gang. The caller settles the job. */
export function stopAttempt(state: State, attempt: Attempt, cause: StopCause): void {
  if (attempt.job.record.definition.gang) endGang(state, attempt.job, FATES[cause].verdict, cause);
  else requestStop(state, attempt, cause);
}
