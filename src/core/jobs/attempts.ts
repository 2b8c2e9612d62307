import { planClearance } from "../reservations/clearance.ts";
import { agePastUse, chargeAttempt } from "../scheduling/accounts.ts";
import { concludeReplica } from "../services/replicas.ts";
import type { State } from "../state.ts";
import { concludeCopy } from "../verification/votes.ts";
import { noteResult } from "../workflows/status.ts";
import {
  type Exit,
  FATES,
  type Fate,
  fateOf,
  REQUEUED_TIMEOUT,
  TASK_STATE_AFTER,
  triesAfter,
  withinAllowance,
} from "./fates.ts";
import type { Attempt, Job } from "./job.ts";
import { settle } from "./lifecycle.ts";
import { endGang } from "./stop.ts";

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

function concludeRank(state: State, { job, record: rank }: Attempt, fate: Fate): void {
  const { record, tasks } = job;
  const succeeded = fate.verdict === "succeeded";
  if (!succeeded)
    endGang(state, job, fate === FATES.exit && isBeingCleared(state, job) ? "requeue" : fate.verdict, "gang");
  else if (rank.position === 0 && record.definition.gang?.stopWhen === "master-done") {
    endGang(state, job, "succeeded", "gang");
  }
  const verdict = record.gangVerdict ?? "succeeded";
  const bystander = verdict === "failed" && fate === FATES.gang;
  tasks.set(rank.position, succeeded ? "succeeded" : bystander ? "cancelled" : TASK_STATE_AFTER[verdict]);
  if (verdict === "failed" && !succeeded) record.reason ??= fate.reason;
  if (job.attempts.size > 0) return;

  record.gangVerdict = null;
  record.gangPlacement = null;
  tasks.setTries(0, triesAfter(verdict, tasks.triesAt(0)));
  if (TASK_STATE_AFTER[verdict] === "pending" && tasks.counts.pending > 0) {
    for (const position of tasks.positionsOf(["succeeded"])) tasks.set(position, "pending");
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

/** The one place where an attempt ends, and so the one place where capacity and quota come back. */
export function finishAttempt(state: State, attempt: Attempt, exit: Exit): void {
  const { job, node, record } = attempt;
  const natural = fateOf(exit.ending, exit.exitCode ?? null, record.stopCause);
  const fate = natural === FATES.timeout && job.record.definition.requeueOnTimeout ? REQUEUED_TIMEOUT : natural;
  if (typeof exit.startedAtMs === "number") markStarted(state, attempt, exit.startedAtMs);
  agePastUse(state, attempt);
  chargeAttempt(state, attempt, -1);
  learnRunTime(state, attempt, exit);

  record.state = fate.state;
  record.reason = fate.reason;
  record.endedAtMs = state.nowMs;
  record.endedSeq = state.nextSeq();
  record.exitCode = exit.exitCode ?? null;
  record.message = exit.message ?? null;
  record.cpuMs = exit.cpuMs ?? null;
  record.peakMemoryBytes = exit.peakMemoryBytes ?? null;
  record.stdout = exit.stdout ?? null;
  record.stderr = exit.stderr ?? null;
  if (exit.harvest?.files) record.files = exit.harvest.files;
  state.outbox.attempts.add(record);

  node.busyAtMs = state.nowMs;
  const stands = conclude(state, attempt, fate, exit);
  if (job.step && stands) noteResult(state, job.step, record, exit.harvest);
  planClearance(state, node);
  state.passDue = true;
  for (const reservation of state.reservations.values()) state.repairDue ||= reservation.wantsNodes;
  settle(state, job);
}
