import type { AttemptId, JobId } from "../../src/model/base/ids.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import { obsoletedBy, subjectOf } from "../../src/store/sql/subjects.ts";
import type { History, HistoryEntry } from "../../src/store/store.ts";
import type { Tables } from "./tables.ts";

/** Deletes the jobs that ended before this instant, with their parts and contents. A step's job goes with its workflow. */
function pruneJobs(tables: Tables, beforeMs: number): Set<JobId> {
  const { jobs, pages, steps, quorums, references, contents } = tables;
  const isOld = ({ id, step }: JobRecord): boolean =>
    (jobs.get(step?.workflow ?? id)?.endedAtMs ?? beforeMs) < beforeMs;
  const ids = new Set([...jobs.values()].filter(isOld).map(({ id }) => id));
  for (const id of ids) for (const table of [jobs, pages, steps, quorums, references]) table.delete(id);
  const needed = new Set([...references.values()].flat());
  for (const hash of contents.keys()) if (!needed.has(hash)) contents.delete(hash);
  return ids;
}

/** Deletes what the real stores would, all at once. Gives the attempts that went. */
export function prune(tables: Tables, beforeMs: number, requestsBeforeMs: number): AttemptId[] {
  for (const [key, { atMs }] of tables.requests) if (atMs < requestsBeforeMs) tables.requests.delete(key);
  const jobs = pruneJobs(tables, beforeMs);
  const attempts = [...tables.attempts.values()].filter(({ job }) => jobs.has(job));
  for (const { id } of attempts) for (const table of [tables.attempts, tables.retainedAttempts]) table.delete(id);

  const old = tables.events.filter((event) => event.atMs < beforeMs);
  const obsoleteBefore = new Map(old.flatMap((event) => obsoletedBy(event).map((subject) => [subject, event.seq])));
  const isKept = (event: ClusterEvent): boolean => {
    const subject = subjectOf(event);
    if ("job" in event && jobs.has(event.job)) return false;
    if (subject !== null) return event.seq >= (obsoleteBefore.get(subject) ?? 0);
    return "job" in event || event.atMs >= beforeMs;
  };
  // The history is whole only after the last step that was old or that has gone.
  for (const { seq } of [...old, ...tables.events.filter((event) => !isKept(event))])
    tables.prunedSeq = Math.max(tables.prunedSeq, seq);
  for (const { endedSeq } of attempts) tables.prunedSeq = Math.max(tables.prunedSeq, endedSeq ?? 0);
  tables.prunedAtMs = Math.max(tables.prunedAtMs, old.at(-1)?.atMs ?? 0);
  tables.events = tables.events.filter(isKept);
  return attempts.map(({ id }) => id);
}

/** The stored history as `berth audit` reads it: a view that later commits leave alone, without the tasks' output. */
export function historyOf(tables: Tables): History {
  const entries = tables.events.map((event): HistoryEntry => ({ kind: "event", seq: event.seq, event }));
  const [jobs, liveJobIds] = [new Map(tables.jobs), [...tables.liveJobs.keys()]];
  for (const stored of tables.attempts.values()) {
    const attempt = { ...stored, stdout: null, stderr: null };
    entries.push({ kind: "placed", seq: attempt.placedSeq, attempt });
    if (attempt.endedSeq !== null) entries.push({ kind: "ended", seq: attempt.endedSeq, attempt });
  }
  return {
    prunedTo: tables.prunedSeq > 0 ? { seq: tables.prunedSeq, atMs: tables.prunedAtMs } : null,
    counters: tables.counters,
    async *entries(): AsyncIterable<HistoryEntry[]> {
      yield entries.sort((a, b) => a.seq - b.seq);
    },
    jobs: async (ids) => ids.flatMap((id) => jobs.get(id) ?? []),
    liveJobIds: async () => liveJobIds,
  };
}
