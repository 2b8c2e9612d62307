import type { JobId } from "../../model/base/ids.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import type { ClusterEvent } from "../../model/records/events.ts";
import type { Reader } from "../sql/driver.ts";
import * as reads from "../sql/reads.ts";
import { recordOf } from "../sql/rows.ts";
import * as scans from "../sql/scans.ts";
import type { Row } from "../sql/sql.ts";
import type { History, HistoryEntry } from "../store.ts";
import { pages, readRecords, readSingleton, scanAll } from "./reading.ts";

/** One of the three runs of entries, each in order of `seq`, that make up the history. */
interface Run {
  pages: AsyncIterator<Row[]>;
  toEntry(row: Row): HistoryEntry;
  fetched: HistoryEntry[];
}

function runOf<T>(view: Reader, scan: scans.Scan, toEntry: (record: T, key: number) => HistoryEntry): Run {
  return { pages: pages(view, scan), toEntry: (row) => toEntry(recordOf(row), row[0] as number), fetched: [] };
}

async function* entries(view: Reader): AsyncGenerator<HistoryEntry[]> {
  let runs = [
    runOf<ClusterEvent>(view, scans.EVENTS, (event) => ({ kind: "event", seq: event.seq, event })),
    runOf<AttemptRecord>(view, scans.PLACEMENTS, (attempt) => ({ kind: "placed", seq: attempt.placedSeq, attempt })),
    runOf<AttemptRecord>(view, scans.ENDINGS, (attempt, seq) => ({ kind: "ended", seq, attempt })),
  ];
  for (;;) {
    for (const run of runs.filter(({ fetched }) => fetched.length === 0)) {
      const page = await run.pages.next();
      if (!page.done) run.fetched = page.value.map(run.toEntry);
    }
    runs = runs.filter(({ fetched }) => fetched.length > 0);
    if (runs.length === 0) return;
    // Beyond this, some run may have entries that it has not fetched yet.
    const knownToSeq = Math.min(...runs.map(({ fetched }) => (fetched.at(-1) as HistoryEntry).seq));
    const ready = runs.flatMap(({ fetched }) =>
      fetched.splice(0, fetched.findLastIndex((entry) => entry.seq <= knownToSeq) + 1),
    );
    yield ready.sort((a, b) => a.seq - b.seq);
  }
}

export async function openHistory(view: Reader): Promise<History> {
  const pruned = await readSingleton(view, "pruned");
  return {
    prunedTo: pruned ? { seq: pruned.seq, atMs: pruned.atMs } : null,
    counters: (await readSingleton(view, "counters")) ?? null,
    entries: () => entries(view),
    jobs: (ids) => readRecords(view, reads.jobsById(ids)),
    liveJobIds: () => scanAll(view, scans.LIVE_JOB_IDS, (row) => row[0] as JobId),
  };
}
