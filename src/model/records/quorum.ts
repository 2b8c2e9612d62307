import type { AttemptId, Hash, JobId } from "../base/ids.ts";

export interface Vote {
  node: string;
  attempt: AttemptId;
  exitCode: number;
  /** Of the exit code, the standard output and all that was brought back, as the server has them. */
  digest: Hash;
}

/** The results of one task of a verified job, from its first start on. */
export interface QuorumRecord {
  job: JobId;
  position: number;
  /** How many equal results it takes: one, while the task is unchecked. */
  needed: number;
  votes: Vote[];
  /** Null while it is open. With `needed` at one, it stands only once the job has ended. */
  verdict: "succeeded" | "failed" | "cancelled" | null;
  /** The one attempt whose output and files are the task's. */
  accepted: AttemptId | null;
}

export function describeVotes(votes: readonly Vote[]): string {
  return votes.map(({ node, digest }) => `${node} gave ${digest.slice(0, 12)}`).join(", ");
}

export interface VerifyRecord {
  /** The share of the tasks that are checked. */
  share: number;
  /** Picks those tasks. No node ever sees it. */
  seed: string;
  /** The nodes that have been outvoted in this job. */
  distrusted: string[];
}
