import type { Job } from "../../state/live/job.ts";
import type { Node } from "../../state/live/node.ts";
import type { State } from "../../state/state.ts";
import { Ballot, type Poll } from "./quorums.ts";

/** Opening ballots, and handing out their copies. The gate asks which task a node is to have, and books it as any other. */

export function saveBallot(state: State, { tasks, poll }: Job, ballot: Ballot): void {
  const { position, verdict } = ballot.record;
  tasks.set(position, ballot.copies.size > 0 ? "running" : (verdict ?? "pending"));
  poll?.file(ballot);
  state.outbox.ballots.set(`${ballot.record.job} ${position}`, ballot.record);
}

/** Exactly ⌈share × tasks⌉ are checked: the tasks are cut into that many runs, and the seed picks one of each. */
function isChecked(state: State, { record }: Job, { verify }: Poll, position: number): boolean {
  const { taskCount } = record.definition;
  const checks = Math.max(1, Math.ceil(verify.share * taskCount - 1e-9));
  if (checks === taskCount) return true;
  const run = Math.floor((position * checks) / taskCount);
  const [first, end] = [run, run + 1].map((number) => Math.ceil((number * taskCount) / checks)) as [number, number];
  const draw = Number.parseInt(state.settings.hash(`${verify.seed} ${run}`).slice(0, 12), 16);
  return position === first + (draw % (end - first));
}

/** Starts a task's ballot afresh. */
export function openBallot(state: State, job: Job, poll: Poll, position: number): Ballot {
  const needed = isChecked(state, job, poll, position) ? poll.verify.copies : 1;
  const ballot = new Ballot({ job: job.record.id, position, needed, votes: [], verdict: null, accepted: null });
  saveBallot(state, job, ballot);
  return ballot;
}

/** Whatever goes to a node that is on probation, or has been outvoted in this job, is checked. */
export function chooseBallot(state: State, job: Job, poll: Poll, { name, record }: Node): Ballot {
  const ballot = poll.ballotFor(name) ?? openBallot(state, job, poll, poll.nextFresh());
  if (record.standing?.probation || job.record.distrusted?.includes(name)) ballot.record.needed = poll.verify.copies;
  return ballot;
}

/** For a task that is pending. */
export function cancelBallot(state: State, job: Job, position: number): void {
  const ballot = job.poll?.ballots.get(position);
  if (!ballot) return;
  ballot.record.verdict = "cancelled";
  saveBallot(state, job, ballot);
}
