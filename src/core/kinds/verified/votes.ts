import type { Hash } from "../../../model/base/ids.ts";
import { listed } from "../../../model/base/words.ts";
import { NO_STANDING, PROBATION } from "../../../model/node/node.ts";
import type { AttemptRecord } from "../../../model/records/attempt.ts";
import type { Verdict } from "../../../model/records/job.ts";
import type { Vote } from "../../../model/records/quorum.ts";
import { fleetsFor } from "../../fleets/template.ts";
import { OUTCOMES, triesAfter, withinAllowance } from "../../lifecycle/outcomes.ts";
import { requestStop } from "../../lifecycle/stop.ts";
import type { Attempt, AttemptOutcome, Exit } from "../../state/live/attempt.ts";
import type { Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { saveQuorum } from "./copies.ts";
import type { Quorum, Quorums } from "./quorums.ts";

/** Counting the results of copies, and what follows for the nodes that gave them. */

/** It covers what would be shown and passed on, so a node cannot agree in its digest and differ in its output. */
function digestOf(
  state: State,
  { exitCode, stdout, files: bundles = {} }: AttemptRecord,
  { outputs = {} }: Exit,
): Hash {
  const sorted = (map: object = {}): unknown => Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
  const output = stdout?.bytes ? [stdout.bytes, "blob" in stdout ? stdout.blob : stdout.inline] : null;
  const files = Object.fromEntries(Object.entries(bundles).map(([name, { blob, bytes }]) => [name, [blob, bytes]]));
  return state.settings.hash(JSON.stringify([exitCode, output, sorted(files), sorted(outputs.values), outputs.result]));
}

/** All that the node has run unchecked in this job is to be checked after all, with its answer as one vote. */
function recheck(quorums: Quorums, node: string): number {
  const { record, tasks } = quorums.job;
  if (record.verify.distrusted.includes(node)) return 0;
  record.verify.distrusted.push(node);
  const unchecked = [...quorums.byPosition.values()].filter(
    (quorum) => quorum.record.needed === 1 && quorum.nodes.includes(node),
  );
  for (const quorum of unchecked) {
    Object.assign(quorum.record, { needed: quorums.copies, verdict: null, accepted: null });
    saveQuorum(quorums, quorum);
  }
  if (tasks.counts.failed === 0 && !record.cancelled) record.reason = null;
  return unchecked.length;
}

function credit(state: State, quorums: Quorums, { node: name, attempt }: Vote, agreed: boolean): void {
  const node = state.nodes.get(name);
  if (node) {
    const { record } = node;
    const before = record.standing ?? NO_STANDING;
    record.standing = agreed
      ? { ...before, agreed: before.agreed + 1, probation: Math.max(0, before.probation - 1) }
      : { ...before, outvoted: before.outvoted + 1, probation: PROBATION };
    state.nodes.save(node);
  }
  if (agreed) return;
  const reopened = recheck(quorums, name);
  state.emit({ type: "job.outvoted", job: quorums.job.record.id, node: name, attempt, reopened });
}

/** Results that differ are not waited on: the task fails unless the nodes that could settle it are there, or can be made. */
function canStillAgree(state: State, job: Job, quorum: Quorum): boolean {
  const { needed, votes } = quorum.record;
  const agreeing = quorum.leaders.length;
  if (agreeing === votes.length) return true;
  if (agreeing + (2 * needed - 1 - votes.length) < needed) return false;
  const asked = quorum.nodes;
  const unasked = [...(job.reservation?.nodes ?? state.nodes.values())].filter(
    (node) =>
      !node.record.lost && !asked.includes(node.name) && job.demand.parts.every(({ shape }) => node.suits(shape)),
  );
  return unasked.length >= quorum.copiesWanted || fleetsFor(state, job.demand).length > 0;
}

function decide({ tasks, record, policy }: Job, quorum: Quorum, asked: Verdict, reason: string | null): void {
  const { position } = quorum.record;
  const tries = tasks.triesAt(position);
  const verdict = withinAllowance(asked, tries, policy);
  tasks.setTries(position, triesAfter(verdict, tries));
  if (verdict === "succeeded" || verdict === "failed" || verdict === "cancelled") quorum.record.verdict = verdict;
  if (verdict === "failed") record.reason ??= reason;
}

function count(
  state: State,
  quorums: Quorums,
  attempt: Attempt,
  quorum: Quorum,
  outcome: AttemptOutcome,
  exit: Exit,
): void {
  const { job, record: copy } = attempt;
  const { record } = quorum;
  const digest = digestOf(state, copy, exit);
  record.votes = [...record.votes, { node: copy.node, attempt: copy.id, exitCode: copy.exitCode ?? -1, digest }];
  if (quorum.leaders.length < record.needed) {
    // Every user may read a job's reason, and a digest would let them test guesses at its output.
    const voters = listed(record.votes.map(({ node }) => node));
    const reason = `no ${record.needed} nodes agree on task ${copy.index}, which ran on ${voters}`;
    if (!canStillAgree(state, job, quorum)) decide(job, quorum, "failed", reason);
    return;
  }
  for (const vote of record.needed > 1 ? record.votes : []) credit(state, quorums, vote, vote.digest === digest);
  decide(job, quorum, outcome.verdict, outcome.reason);
  // An agreed failure that is to be retried starts the count again.
  if (record.verdict) record.accepted = copy.id;
  else record.votes = [];
}

/** A copy that ended by itself is a vote, whatever its exit code, unless it was requeued or is incomplete. Says whether its result is now the task's. */
export function concludeCopy(
  state: State,
  attempt: Attempt,
  quorums: Quorums,
  outcome: AttemptOutcome,
  exit: Exit,
): boolean {
  const { job, record: copy } = attempt;
  const quorum = quorums.byPosition.get(copy.position) as Quorum;
  const { record } = quorum;
  quorum.copies.delete(attempt);
  if (!record.verdict && exit.ending === "exited" && copy.stopCause !== "requeue" && outcome !== OUTCOMES.incomplete)
    count(state, quorums, attempt, quorum, outcome, exit);
  else if (!record.verdict) decide(job, quorum, outcome.verdict, outcome.reason);
  if (!record.verdict && copy.stopCause === "cancel") decide(job, quorum, "cancelled", null);
  for (const other of record.verdict ? quorum.copies : []) requestStop(state, other, "moot");
  saveQuorum(quorums, quorum);
  return record.accepted === copy.id;
}
