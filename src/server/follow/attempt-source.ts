import type { JobId } from "../../model/ids.ts";
import type { AttemptRecord } from "../../model/records.ts";
import type { Archive } from "../../store/store.ts";

/** The attempts that one follower is after. */
export interface AttemptSource {
  /** Those that ended after `afterSeq`, in the order that they did. */
  ended(afterSeq: number, limit: number): Promise<AttemptRecord[]>;
  /** Oldest first. */
  live(limit: number): Promise<AttemptRecord[]>;
}

export function attemptsOfJob(store: Archive, job: JobId): AttemptSource {
  return {
    ended: (afterSeq, limit) => store.endedAttempts(job, afterSeq, limit),
    live: (limit) => store.liveAttempts(job, limit),
  };
}

export function attemptsOfTask(store: Archive, job: JobId, position: number): AttemptSource {
  const all = async (): Promise<AttemptRecord[]> =>
    (await store.tasks(job, { from: position, limit: 1 }))?.tasks[0]?.attempts ?? [];
  return {
    ended: async (afterSeq, limit) =>
      (await all()).filter(({ endedSeq }) => (endedSeq ?? 0) > afterSeq).slice(0, limit),
    live: async () => (await all()).filter(({ endedSeq }) => endedSeq === null),
  };
}
