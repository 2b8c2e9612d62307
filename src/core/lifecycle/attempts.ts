import { describeMissing, isBeingUploaded, type Missing } from "../../model/base/results.ts";
import type { Ending } from "../../model/base/states.ts";
import type { Release } from "../../model/records/attempt.ts";
import { agePastUse, chargeAllocation } from "../allocation/accounts.ts";
import { planClearance } from "../allocation/clearance.ts";
import type { Sign } from "../state/live/allocation.ts";
import type { Attempt, AttemptOutcome, Exit, Retained } from "../state/live/attempt.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { settle } from "./jobs.ts";
import { OUTCOMES, outcomeOf, REQUEUED_TIMEOUT } from "./outcomes.ts";
import { orderUploads } from "./retained.ts";
import { stopWaiting } from "./stop.ts";

export function markStarted(state: State, { record }: Attempt, startedAtMs: number): void {
  if (record.startedAtMs !== null) return;
  record.startedAtMs = Math.min(state.nowMs, Math.max(record.placedAtMs, Math.round(startedAtMs)));
  if (record.state === "starting") record.state = "running";
  state.attempts.save(record);
}

/** Only a run that took its natural course says how long the submitter's next will take. */
function learnRunTime(state: State, { job, record, allocation }: Attempt, { ending }: Exit): void {
  const { submitter } = allocation;
  if (job.queue.policy.order !== "efficient" || job.traits.longRunning || !submitter || record.reservation !== null)
    return;
  if ((ending !== "exited" && ending !== "timeout") || (job.traits.together && record.position > 0)) return;
  submitter.learn(state.nowMs - record.placedAtMs);
  state.submitters.add(submitter.record);
}

function naturalOutcome({ job, record }: Attempt, ending: Ending): AttemptOutcome {
  const outcome = outcomeOf(ending, record.exitCode, record.stopCause);
  return outcome === OUTCOMES.timeout && job.policy.requeueOnTimeout ? REQUEUED_TIMEOUT : outcome;
}

/** A gap in the output is a failure only where the output is compared. */
function spoils({ traits }: Job, { state, part }: Missing): boolean {
  return state === "dropped" ? traits.comparesResults && part === "stdout" : state !== "uploading";
}

/** The one place where capacity and quota come back. */
function release(state: State, attempt: Attempt, exit: Exit): void {
  const { node, record } = attempt;
  if (typeof exit.startedAtMs === "number") markStarted(state, attempt, exit.startedAtMs);
  state.attempts.evict(attempt);
  agePastUse(state, attempt.allocation);
  chargeAllocation(state, attempt.allocation, -1);
  learnRunTime(state, attempt, exit);

  record.exitCode = exit.exitCode ?? null;
  record.message = exit.message ?? null;
  record.cpuMs = exit.cpuMs ?? null;
  record.peakMemoryBytes = exit.peakMemoryBytes ?? null;
  record.stdout = exit.stdout ?? null;
  record.stderr = exit.stderr ?? null;
  if (exit.missing?.length) record.missing = exit.missing.map((missing) => ({ ...missing }));
  state.attempts.save(record);

  node.busyAtMs = state.nowMs;
  state.passDue = true;
  for (const reservation of state.reservations.values()) state.repairDue ||= reservation.wantsNodes;
}

/** The one place where an attempt ends. */
function end(state: State, attempt: Attempt, exit: Exit): void {
  const { job, node, record } = attempt;
  let outcome = naturalOutcome(attempt, exit.ending);
  const flaw = record.missing?.find((missing) => spoils(job, missing));
  // What has not been delivered cannot be compared, whatever its exit code.
  if (flaw && (outcome === OUTCOMES.success || (outcome === OUTCOMES.exit && job.traits.comparesResults))) {
    outcome = OUTCOMES.incomplete;
    record.message = describeMissing(flaw, record.node);
  }
  record.state = outcome.state;
  record.reason = outcome.reason;
  record.endedAtMs = record.released?.atMs ?? state.nowMs;
  record.endedSeq = state.nextSeq();
  state.attempts.save(record);

  const stands = job.controller.conclude(attempt, outcome, exit);
  const outputs = record.files ? { ...exit.outputs, files: record.files } : exit.outputs;
  if (stands) job.parent?.attemptEnded?.(record, outputs);
  planClearance(state, node);
  settle(state, job);
}

/** Whether what follows from this attempt needs its results. Nothing that must be stopped or started again waits. */
function waitsForUploads(attempt: Attempt, { ending }: Exit): boolean {
  const { longRunning, together } = attempt.job.traits;
  const { verdict } = naturalOutcome(attempt, ending);
  if (longRunning || !isBeingUploaded(attempt.record)) return false;
  return verdict === "succeeded" || (verdict === "retry" && !together);
}

function countUploading(state: State, job: Job, sign: Sign): void {
  const { partOf } = job;
  for (const { record } of partOf ? [job, partOf] : [job]) {
    record.uploading = (record.uploading ?? 0) + sign;
    if (record.uploading === 0) delete record.uploading;
  }
  if (partOf) state.jobs.unsettled.add(partOf);
}

/** For when an attempt's processes are gone. It ends now, or once its results have been uploaded. */
export function finishAttempt(state: State, attempt: Attempt, exit: Exit): void {
  const { job, node, record } = attempt;
  release(state, attempt, exit);
  const retained = state.retained.add(record, node);
  if (retained) orderUploads(state, retained);
  if (!retained || !waitsForUploads(attempt, exit)) {
    end(state, attempt, exit);
    return;
  }
  const { ending, outputs } = exit;
  record.released = { atMs: state.nowMs, afterSeq: state.counters.lastSeq, ending, ...(outputs && { outputs }) };
  retained.waiting = attempt;
  job.uploading.add(attempt);
  countUploading(state, job, 1);
  stopWaiting(state, attempt, record.stopCause);
  job.controller.released?.(attempt);
  planClearance(state, node);
  settle(state, job);
}

/** Ends an attempt that has waited for its uploads. If some are still under way, it was cancelled. */
export function endAfterUploads(state: State, attempt: Attempt): void {
  const { job, record } = attempt;
  const { outputs, ...released } = record.released as Release;
  const retained = state.retained.get(record.id) as Retained;
  record.released = released;
  retained.waiting = null;
  job.uploading.delete(attempt);
  countUploading(state, job, -1);
  state.passDue = true;
  end(state, attempt, { ending: isBeingUploaded(record) ? "stopped" : released.ending, outputs });
}
