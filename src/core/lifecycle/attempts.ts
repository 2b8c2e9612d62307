import { describeMissing, isBeingUploaded, type Missing } from "../../model/base/results.ts";
import type { Ending } from "../../model/base/states.ts";
import type { AttemptRecord, Release } from "../../model/records/attempt.ts";
import { agePastUse, chargeAttempt, type Sign } from "../allocation/accounts.ts";
import { planClearance } from "../allocation/clearance.ts";
import { concludeReplica } from "../kinds/service/replicas.ts";
import { concludeCopy } from "../kinds/verified/votes.ts";
import { noteResult } from "../kinds/workflow/status.ts";
import type { Attempt, Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { settle } from "./jobs.ts";
import {
  type Exit,
  FATES,
  type Fate,
  fateOf,
  REQUEUED_TIMEOUT,
  TASK_STATE_AFTER,
  triesAfter,
  withinAllowance,
} from "./outcomes.ts";
import { orderUploads, type Retained, retain } from "./retained.ts";
import { endGang, stopWaiting } from "./stop.ts";

export function markStarted(state: State, { record }: Attempt, startedAtMs: number): void {
  if (record.startedAtMs !== null) return;
  record.startedAtMs = Math.min(state.nowMs, Math.max(record.placedAtMs, Math.round(startedAtMs)));
  if (record.state === "starting") record.state = "running";
  state.outbox.attempts.add(record);
}

function concludeTask({ job, record }: Attempt, fate: Fate): void {
  const tries = job.tasks.triesAt(record.position);
  // A pod is where Kubernetes says that it is, however often Berth loses sight of it.
  const awaitsPod = job.pod && (fate.verdict === "retry-lost" || fate.verdict === "requeue");
  let verdict = awaitsPod ? "requeue" : withinAllowance(fate.verdict, tries, job.record.definition);
  if (record.stopCause === "cancel" && verdict !== "succeeded") verdict = "cancelled";
  job.tasks.set(record.position, TASK_STATE_AFTER[verdict]);
  job.tasks.setTries(record.position, triesAfter(verdict, tries));
  if (verdict === "failed") job.record.reason ??= fate.reason;
}

/** A rank may fail only because a launcher has begun to clear one of its peers for a reservation. */
function isBeingCleared(state: State, job: Job): boolean {
  return [...job.attempts].some(({ record }) => record.stopBy !== null && record.stopBy.termAtMs <= state.nowMs);
}

function isMaster({ job, record }: Attempt): boolean {
  return record.position === 0 && job.record.definition.gang?.stopWhen === "master-done";
}

/** A rank whose results are incomplete fails, but has done its work as far as the others are concerned. */
function concludeRank(state: State, attempt: Attempt, fate: Fate): void {
  const { job, record: rank } = attempt;
  const { record, tasks } = job;
  const finished = fate.verdict === "succeeded" || fate === FATES.incomplete;
  if (!finished)
    endGang(state, job, fate === FATES.exit && isBeingCleared(state, job) ? "requeue" : fate.verdict, "gang");
  else if (isMaster(attempt)) endGang(state, job, "succeeded", "gang");
  const verdict = record.gangVerdict ?? "succeeded";
  const bystander = verdict === "failed" && fate === FATES.gang;
  const outcome = finished ? fate.verdict : verdict;
  tasks.set(rank.position, bystander ? "cancelled" : TASK_STATE_AFTER[outcome]);
  if (outcome === "failed") record.reason ??= fate.reason;
  if (job.liveCount > 0) return;

  record.gangVerdict = null;
  record.gangPlacement = null;
  tasks.setTries(0, triesAfter(verdict, tasks.triesAt(0)));
  if (TASK_STATE_AFTER[verdict] === "pending" && tasks.counts.pending > 0) {
    for (const position of tasks.positionsOf(["succeeded", "failed"])) tasks.set(position, "pending");
    if (record.reason === FATES.incomplete.reason) record.reason = null;
  }
}

/** Says whether the attempt's result is its task's, at least until another attempt has one. */
function conclude(state: State, attempt: Attempt, fate: Fate, exit: Exit): boolean {
  const { record, poll } = attempt.job;
  if (poll) return concludeCopy(state, attempt, poll, fate, exit);
  if (record.service) concludeReplica(state, attempt, record.service, fate);
  else if (record.definition.gang) concludeRank(state, attempt, fate);
  else concludeTask(attempt, fate);
  return exit.ending !== "stopped";
}

/** Only a run that took its natural course says how long the submitter's next will take. */
function learnRunTime(state: State, { job, record, submitter }: Attempt, { ending }: Exit): void {
  if (job.queue.policy.order !== "efficient" || record.replica || !submitter || record.reservation !== null) return;
  if ((ending !== "exited" && ending !== "timeout") || (job.record.definition.gang && record.position > 0)) return;
  submitter.learn(state.nowMs - record.placedAtMs);
  state.outbox.standings.add(submitter.standing);
}

function naturalFate({ job, record }: Attempt, ending: Ending): Fate {
  const fate = fateOf(ending, record.exitCode, record.stopCause);
  return fate === FATES.timeout && job.record.definition.requeueOnTimeout ? REQUEUED_TIMEOUT : fate;
}

/** A gap in the output fails only a copy, whose output is its vote. */
function spoils({ copy }: AttemptRecord, { state, part }: Missing): boolean {
  return state === "dropped" ? copy === true && part === "stdout" : state !== "uploading";
}

/** The one place where capacity and quota come back. */
function release(state: State, attempt: Attempt, exit: Exit): void {
  const { node, record } = attempt;
  if (typeof exit.startedAtMs === "number") markStarted(state, attempt, exit.startedAtMs);
  agePastUse(state, attempt);
  chargeAttempt(state, attempt, -1);
  learnRunTime(state, attempt, exit);

  record.exitCode = exit.exitCode ?? null;
  record.message = exit.message ?? null;
  record.cpuMs = exit.cpuMs ?? null;
  record.peakMemoryBytes = exit.peakMemoryBytes ?? null;
  record.stdout = exit.stdout ?? null;
  record.stderr = exit.stderr ?? null;
  if (exit.missing?.length) record.missing = exit.missing.map((missing) => ({ ...missing }));
  state.outbox.attempts.add(record);

  node.busyAtMs = state.nowMs;
  state.passDue = true;
  for (const reservation of state.reservations.values()) state.repairDue ||= reservation.wantsNodes;
}

/** The one place where an attempt ends. */
function end(state: State, attempt: Attempt, exit: Exit): void {
  const { job, node, record } = attempt;
  let fate = naturalFate(attempt, exit.ending);
  const flaw = record.missing?.find((missing) => spoils(record, missing));
  // What a copy has not delivered cannot be compared, whatever its exit code.
  if (flaw && (fate === FATES.success || (fate === FATES.exit && record.copy))) {
    fate = FATES.incomplete;
    record.message = describeMissing(flaw, record.node);
  }
  record.state = fate.state;
  record.reason = fate.reason;
  record.endedAtMs = record.released?.atMs ?? state.nowMs;
  record.endedSeq = state.nextSeq();
  state.outbox.attempts.add(record);

  const stands = conclude(state, attempt, fate, exit);
  const harvest = record.files ? { ...exit.harvest, files: record.files } : exit.harvest;
  if (job.step && stands) noteResult(state, job.step, record, harvest);
  planClearance(state, node);
  settle(state, job);
}

/** Whether what follows from this attempt needs its results. Nothing that must be stopped or started again waits. */
function waitsForUploads(attempt: Attempt, { ending }: Exit): boolean {
  const { service, definition } = attempt.job.record;
  const { verdict } = naturalFate(attempt, ending);
  if (service || !isBeingUploaded(attempt.record)) return false;
  return verdict === "succeeded" || (verdict === "retry" && !definition.gang);
}

function countUploading(state: State, job: Job, sign: Sign): void {
  const workflow = job.record.step && state.jobs.get(job.record.step.workflow);
  for (const { record } of workflow ? [job, workflow] : [job]) {
    record.uploading = (record.uploading ?? 0) + sign;
    if (record.uploading === 0) delete record.uploading;
  }
  if (workflow) state.unsettled.add(workflow);
}

/** For when an attempt's processes are gone. It ends now, or once its results have been uploaded. */
export function finishAttempt(state: State, attempt: Attempt, exit: Exit): void {
  const { job, node, record } = attempt;
  release(state, attempt, exit);
  const retained = retain(state, record, node);
  if (retained) orderUploads(state, retained);
  if (!retained || !waitsForUploads(attempt, exit)) {
    end(state, attempt, exit);
    return;
  }
  const { ending, harvest } = exit;
  record.released = { atMs: state.nowMs, afterSeq: state.counters.lastSeq, ending, ...(harvest && { harvest }) };
  retained.waiting = attempt;
  job.uploading.add(attempt);
  countUploading(state, job, 1);
  stopWaiting(state, attempt, record.stopCause);
  if (isMaster(attempt)) endGang(state, job, "succeeded", "gang");
  planClearance(state, node);
  settle(state, job);
}

/** Ends an attempt that has waited for its uploads. If some are still under way, it was cancelled. */
export function endAfterUploads(state: State, attempt: Attempt): void {
  const { job, record } = attempt;
  const { harvest, ...released } = record.released as Release;
  const retained = state.retained.get(record.id) as Retained;
  record.released = released;
  retained.waiting = null;
  job.uploading.delete(attempt);
  countUploading(state, job, -1);
  state.passDue = true;
  end(state, attempt, { ending: isBeingUploaded(record) ? "stopped" : released.ending, harvest });
}
