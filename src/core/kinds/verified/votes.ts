import type { Hash } from "../../../model/base/ids.ts";
import { listed } from "../../../model/base/words.ts";
import { NO_STANDING, PROBATION } from "../../../model/node/node.ts";
import type { AttemptRecord } from "../../../model/records/attempt.ts";
import type { Verdict } from "../../../model/records/job.ts";
import type { Vote } from "../../../model/records/quorum.ts";
import { fleetsFor } from "../../fleets/template.ts";
import { type Exit, FATES, type Fate, triesAfter, withinAllowance } from "../../lifecycle/outcomes.ts";
import { requestStop } from "../../lifecycle/stop.ts";
import type { Attempt, Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { saveBallot } from "./copies.ts";
import type { Ballot, Poll } from "./quorums.ts";

/** Counting the results of copies, and what follows for the nodes that gave them. */

/** It covers what would be shown and passed on, so a node cannot agree in its digest and differ in its output. */
function digestOf(
  state: State,
  { exitCode, stdout, files: bundles = {} }: AttemptRecord,
  { harvest = {} }: Exit,
): Hash {
  const sorted = (map: object = {}): unknown => Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
  const output = stdout?.bytes ? [stdout.bytes, "blob" in stdout ? stdout.blob : stdout.inline] : null;
  const files = Object.fromEntries(Object.entries(bundles).map(([name, { blob, bytes }]) => [name, [blob, bytes]]));
  return state.settings.hash(JSON.stringify([exitCode, output, sorted(files), sorted(harvest.values), harvest.result]));
}

/** All that the node has run unchecked in this job is to be checked after all, with its answer as one vote. */
function recheck(state: State, job: Job, poll: Poll, node: string): number {
  const { record, tasks } = job;
  if (record.distrusted?.includes(node)) return 0;
  record.distrusted = [...(record.distrusted ?? []), node];
  const unchecked = [...poll.ballots.values()].filter(
    (ballot) => ballot.record.needed === 1 && ballot.nodes.includes(node),
  );
  for (const ballot of unchecked) {
    Object.assign(ballot.record, { needed: poll.verify.copies, verdict: null, accepted: null });
    saveBallot(state, job, ballot);
  }
  if (tasks.counts.failed === 0 && !record.cancelled) record.reason = null;
  return unchecked.length;
}

function credit(state: State, job: Job, poll: Poll, { node: name, attempt }: Vote, agreed: boolean): void {
  const { record } = state.nodes.get(name) ?? {};
  if (record) {
    const before = record.standing ?? NO_STANDING;
    record.standing = agreed
      ? { ...before, agreed: before.agreed + 1, probation: Math.max(0, before.probation - 1) }
      : { ...before, outvoted: before.outvoted + 1, probation: PROBATION };
    state.outbox.nodes.set(name, record);
  }
  if (agreed) return;
  const reopened = recheck(state, job, poll, name);
  state.emit({ type: "job.outvoted", job: job.record.id, node: name, attempt, reopened });
}

/** Results that differ are not waited on: the task fails unless the nodes that could settle it are there, or can be made. */
function canStillAgree(state: State, job: Job, ballot: Ballot): boolean {
  const { needed, votes } = ballot.record;
  const agreeing = ballot.leaders.length;
  if (agreeing === votes.length) return true;
  if (agreeing + (2 * needed - 1 - votes.length) < needed) return false;
  const asked = ballot.nodes;
  const unasked = [...(job.reservation?.nodes ?? state.nodes.values())].filter(
    (node) =>
      !node.record.lost && !asked.includes(node.name) && job.demand.parts.every(({ shape }) => node.suits(shape)),
  );
  return unasked.length >= ballot.copiesWanted || fleetsFor(state, job.demand).length > 0;
}

function decide({ tasks, record }: Job, ballot: Ballot, asked: Verdict, reason: string | null): void {
  const { position } = ballot.record;
  const tries = tasks.triesAt(position);
  const verdict = withinAllowance(asked, tries, record.definition);
  tasks.setTries(position, triesAfter(verdict, tries));
  if (verdict === "succeeded" || verdict === "failed" || verdict === "cancelled") ballot.record.verdict = verdict;
  if (verdict === "failed") record.reason ??= reason;
}

function count(state: State, attempt: Attempt, ballot: Ballot, fate: Fate, exit: Exit): void {
  const { job, record: copy } = attempt;
  const { record } = ballot;
  const digest = digestOf(state, copy, exit);
  record.votes = [...record.votes, { node: copy.node, attempt: copy.id, exitCode: copy.exitCode ?? -1, digest }];
  if (ballot.leaders.length < record.needed) {
    // Every user may read a job's reason, and a digest would let them test guesses at its output.
    const voters = listed(record.votes.map(({ node }) => node));
    const reason = `no ${record.needed} nodes agree on task ${copy.index}, which ran on ${voters}`;
    if (!canStillAgree(state, job, ballot)) decide(job, ballot, "failed", reason);
    return;
  }
  for (const vote of record.needed > 1 ? record.votes : [])
    credit(state, job, job.poll as Poll, vote, vote.digest === digest);
  decide(job, ballot, fate.verdict, fate.reason);
  // An agreed failure that is to be retried starts the count again.
  if (record.verdict) record.accepted = copy.id;
  else record.votes = [];
}

/** A copy that ended by itself is a vote, whatever its exit code, unless it was requeued or is incomplete. Says whether its result is now the task's. */
export function concludeCopy(state: State, attempt: Attempt, poll: Poll, fate: Fate, exit: Exit): boolean {
  const { job, record: copy } = attempt;
  const ballot = poll.ballots.get(copy.position) as Ballot;
  const { record } = ballot;
  ballot.copies.delete(attempt);
  if (!record.verdict && exit.ending === "exited" && copy.stopCause !== "requeue" && fate !== FATES.incomplete)
    count(state, attempt, ballot, fate, exit);
  else if (!record.verdict) decide(job, ballot, fate.verdict, fate.reason);
  if (!record.verdict && copy.stopCause === "cancel") decide(job, ballot, "cancelled", null);
  for (const other of record.verdict ? ballot.copies : []) requestStop(state, other, "moot");
  saveBallot(state, job, ballot);
  return record.accepted === copy.id;
}
