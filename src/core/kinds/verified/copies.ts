import type { JobOf } from "../../state/live/job.ts";
import type { Node } from "../../state/live/node.ts";
import type { State } from "../../state/state.ts";
import { Quorum, type Quorums } from "./quorums.ts";

/** Opening quorums, and handing out their copies. */

export function saveQuorum(quorums: Quorums, quorum: Quorum): void {
  const { position, verdict } = quorum.record;
  quorums.job.tasks.set(position, quorum.copies.size > 0 ? "running" : (verdict ?? "pending"));
  quorums.file(quorum);
  quorums.unsaved.add(quorum.record);
}

/** Exactly ⌈share × tasks⌉ are checked: the tasks are cut into that many runs, and the seed picks one of each. */
function isChecked(state: State, { record }: JobOf<"verified">, position: number): boolean {
  const {
    verify,
    definition: { taskCount },
  } = record;
  const checks = Math.max(1, Math.ceil(verify.share * taskCount - 1e-9));
  if (checks === taskCount) return true;
  const run = Math.floor((position * checks) / taskCount);
  const [first, end] = [run, run + 1].map((number) => Math.ceil((number * taskCount) / checks)) as [number, number];
  const draw = Number.parseInt(state.settings.hash(`${verify.seed} ${run}`).slice(0, 12), 16);
  return position === first + (draw % (end - first));
}

/** Starts a task's quorum afresh. */
export function openQuorum(state: State, quorums: Quorums, position: number): Quorum {
  const { job } = quorums;
  const needed = isChecked(state, job, position) ? quorums.copies : 1;
  const quorum = new Quorum({ job: job.record.id, position, needed, votes: [], verdict: null, accepted: null });
  saveQuorum(quorums, quorum);
  return quorum;
}

/** Whatever goes to a node that is on probation, or has been outvoted in this job, is checked. */
export function chooseQuorum(state: State, quorums: Quorums, { name, record }: Node): Quorum {
  const quorum = quorums.quorumFor(name) ?? openQuorum(state, quorums, quorums.nextFresh());
  if (record.standing?.probation || quorums.job.record.verify.distrusted.includes(name))
    quorum.record.needed = quorums.copies;
  return quorum;
}
