import type { AttemptId } from "../../src/model/base/ids.ts";
import { obsoletedBy, subjectOf } from "../../src/store/sql/subjects.ts";
import type { History, HistoryEntry } from "../../src/store/store.ts";
import type { Tables } from "./tables.ts";

/** Deletes what the real stores would, all at once. Gives the attempts that went. */
export function prune(tables: Tables, beforeMs: number): AttemptId[] {
  const old = tables.events.filter((event) => event.atMs < beforeMs);
  const newest = old.at(-1);
  if (!newest) return [];
  const mark = tables.prunedTo && tables.prunedTo.seq > newest.seq ? tables.prunedTo : newest;
  tables.prunedTo = { seq: mark.seq, atMs: mark.atMs };

  // The tries of steps go with their workflow.
  const ended = [...tables.jobs.values()].filter(
    ({ id, step }) => (tables.jobs.get(step?.workflow ?? id)?.endedAtMs ?? beforeMs) < beforeMs,
  );
  for (const { id } of ended)
    for (const table of [tables.jobs, tables.pages, tables.steps, tables.ballots]) table.delete(id);
  const gone = [...tables.attempts.values()].flatMap(({ id, job }) => (tables.jobs.has(job) ? [] : id));
  for (const id of gone) for (const table of [tables.attempts, tables.retainedAttempts]) table.delete(id);

  const obsoleteBefore = new Map(old.flatMap((event) => obsoletedBy(event).map((subject) => [subject, event.seq])));
  tables.events = tables.events.filter((event) => {
    const subject = subjectOf(event);
    if ("job" in event && (subject === null || !tables.jobs.has(event.job))) return tables.jobs.has(event.job);
    return event.seq > newest.seq || (subject !== null && event.seq >= (obsoleteBefore.get(subject) ?? 0));
  });
  return gone;
}

/** The stored history as `berth audit` reads it. */
export function historyOf(tables: Tables): History {
  const entries = tables.events.map((event): HistoryEntry => ({ kind: "event", seq: event.seq, event }));
  for (const attempt of tables.attempts.values()) {
    entries.push({ kind: "placed", seq: attempt.placedSeq, attempt });
    if (attempt.endedSeq !== null) entries.push({ kind: "ended", seq: attempt.endedSeq, attempt });
  }
  return {
    prunedTo: tables.prunedTo,
    counters: tables.counters,
    async *entries(): AsyncIterable<HistoryEntry[]> {
      yield entries.sort((a, b) => a.seq - b.seq);
    },
    jobs: async (ids) => ids.flatMap((id) => tables.jobs.get(id) ?? []),
    liveJobIds: async () => [...tables.liveJobs.keys()],
  };
}
