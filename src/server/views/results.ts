import type { JobId } from "../../model/base/ids.ts";
import { hasEnded } from "../../model/base/states.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import { type BallotRecord, describeVotes } from "../../model/records/quorum.ts";
import type { TaskView } from "../../model/wire/views.ts";
import type { StoreQueries } from "../../store/store.ts";

/** What may be shown of a verified job. */

/** A `provisional` result is unchecked, and may yet be reopened. Only the last copy to end can be accepted. */
export type ResultStatus = "stands" | "provisional" | "void";

export async function resultStatuses(store: StoreQueries, attempts: AttemptRecord[]): Promise<ResultStatus[]> {
  const copies = attempts.filter(({ copy }) => copy);
  const accepted = new Map<number, ResultStatus>();
  for (const id of new Set<JobId>(copies.map(({ job }) => job))) {
    // In this order, a ballot that is read after its job was seen to have ended is final.
    const job = await store.job(id);
    const positions = new Set(copies.filter((copy) => copy.job === id).map(({ position }) => position));
    for (const ballot of await store.ballots(id, [...positions])) {
      const isFinal = ballot.needed > 1 || (job !== undefined && hasEnded(job.state));
      if (ballot.accepted !== null) accepted.set(ballot.accepted, isFinal ? "stands" : "provisional");
    }
  }
  return attempts.map(({ id, copy }) => (copy ? (accepted.get(id) ?? "void") : "stands"));
}

export function verificationView(ballot: BallotRecord, jobHasEnded: boolean): NonNullable<TaskView["verification"]> {
  const { needed, votes, accepted } = ballot;
  return { needed, votes, accepted, provisional: accepted !== null && needed === 1 && !jobHasEnded };
}

/** Why a task failed, if that was for want of agreement. A digest would let an outsider test guesses at the output. */
export function disagreement(ballot: BallotRecord | undefined, inside: boolean): string | undefined {
  if (ballot?.verdict !== "failed" || ballot.accepted !== null) return undefined;
  const differ = new Set(ballot.votes.map(({ digest }) => digest)).size > 1;
  return differ ? `no ${ballot.needed} nodes agree${inside ? `: ${describeVotes(ballot.votes)}` : ""}` : undefined;
}
