import type { JobId } from "../../model/base/ids.ts";
import { hasEnded } from "../../model/base/states.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import { describeVotes, type QuorumRecord } from "../../model/records/quorum.ts";
import type { TaskView } from "../../model/wire/views.ts";
import type { StoreQueries } from "../../store/store.ts";

/** What may be shown of a verified job. */

/** A `provisional` result is unchecked, and may yet be reopened. Only the last copy to end can be accepted. */
export type ResultStatus = "stands" | "provisional" | "void";

export async function resultStatuses(store: StoreQueries, attempts: AttemptRecord[]): Promise<ResultStatus[]> {
  const copies = attempts.filter(({ copy }) => copy);
  const accepted = new Map<number, ResultStatus>();
  for (const id of new Set<JobId>(copies.map(({ job }) => job))) {
    // In this order, a quorum that is read after its job was seen to have ended is final.
    const job = await store.job(id);
    const positions = new Set(copies.filter((copy) => copy.job === id).map(({ position }) => position));
    for (const quorum of await store.quorums(id, [...positions])) {
      const isFinal = quorum.needed > 1 || (job !== undefined && hasEnded(job.state));
      if (quorum.accepted !== null) accepted.set(quorum.accepted, isFinal ? "stands" : "provisional");
    }
  }
  return attempts.map(({ id, copy }) => (copy ? (accepted.get(id) ?? "void") : "stands"));
}

export function verificationView(quorum: QuorumRecord, jobHasEnded: boolean): NonNullable<TaskView["verification"]> {
  const { needed, votes, accepted } = quorum;
  return { needed, votes, accepted, provisional: accepted !== null && needed === 1 && !jobHasEnded };
}

/** Why a task failed, if that was for want of agreement. A digest would let an outsider test guesses at the output. */
export function disagreement(quorum: QuorumRecord | undefined, inside: boolean): string | undefined {
  if (quorum?.verdict !== "failed" || quorum.accepted !== null) return undefined;
  const differ = new Set(quorum.votes.map(({ digest }) => digest)).size > 1;
  return differ ? `no ${quorum.needed} nodes agree${inside ? `: ${describeVotes(quorum.votes)}` : ""}` : undefined;
}
