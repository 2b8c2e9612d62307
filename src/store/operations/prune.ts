import type { AttemptId } from "../../model/base/ids.ts";
import type { ClusterEvent } from "../../model/records/events.ts";
import type { Reader, Write } from "../sql/driver.ts";
import * as pruning from "../sql/pruning.ts";
import { type PruneMark, recordOf } from "../sql/rows.ts";
import { obsoletedBy, subjectOf } from "../sql/subjects.ts";
import { TABLES, type Table } from "../sql/tables.ts";
import { deleteRows, setSingleton } from "../sql/writes.ts";
import type { Pruned } from "../store.ts";
import { readColumn, readSingleton } from "./reading.ts";

/** A call deletes about this many rows of each table at most, since the next commit waits for it. */
export const PRUNE_ROWS = 1000;

export interface Pruner extends Reader {
  /** Fenced, and all or nothing. */
  write(writes: Write[]): Promise<void>;
}

/** Each step below says whether it left work undone. */
export async function prune(db: Pruner, historyBeforeMs: number, requestsBeforeMs: number): Promise<Pruned> {
  // Jobs wait for the sweep, which moves the mark past their ends.
  const jobs = (await sweepEvents(db, historyBeforeMs))
    ? { more: true, attempts: [] }
    : await pruneJobs(db, historyBeforeMs);
  const unfinished = [
    jobs.more,
    await pruneApps(db, historyBeforeMs),
    await pruneRows(db, TABLES.reservations, "ended_ms", historyBeforeMs),
    await pruneRows(db, TABLES.requests, "at_ms", requestsBeforeMs),
  ];
  return { more: unfinished.includes(true), attempts: jobs.attempts };
}

async function readMark(db: Pruner): Promise<PruneMark> {
  return (await readSingleton(db, "pruned")) ?? { seq: 0, atMs: 0, sweptSeq: 0 };
}

/** Moves the mark over old events, and deletes those that neither belong to a job nor say how something stands. */
async function sweepEvents(db: Pruner, beforeMs: number): Promise<boolean> {
  const mark = await readMark(db);
  const rows = await db.query(pruning.eventsAfter(mark.sweptSeq, PRUNE_ROWS));
  const firstYoung = rows.findIndex((row) => (row[1] as number) >= beforeMs);
  const old = firstYoung < 0 ? rows : rows.slice(0, firstYoung);
  if (old.length === 0) return false;
  const [sweptSeq, atMs] = old.at(-1) as [number, number];

  const events = old.filter((row) => row[2] !== null).map(recordOf<ClusterEvent>);
  const obsolete = events.filter((event) => subjectOf(event) === null).map((event) => event.seq);
  const obsoleteBefore = new Map(events.flatMap((event) => obsoletedBy(event).map((subject) => [subject, event.seq])));
  const candidates = await db.query(pruning.eventsAbout([...obsoleteBefore.keys()], sweptSeq));
  for (const [seq, subject] of candidates as [number, string][]) {
    if (seq < (obsoleteBefore.get(subject) as number)) obsolete.push(seq);
  }
  const moved = { seq: Math.max(mark.seq, sweptSeq), atMs, sweptSeq };
  await db.write([deleteRows(TABLES.events, obsolete), setSingleton("pruned", moved)]);
  return old.length === PRUNE_ROWS;
}

/** Jobs vanish at once, a batch at a time. What they leave behind may take many calls to delete. */
async function pruneJobs(db: Pruner, beforeMs: number): Promise<Pruned> {
  let hidden = await readColumn<number>(db, pruning.HIDDEN_JOBS);
  if (hidden.length === 0) hidden = await hideJobs(db, beforeMs);
  if (hidden.length === 0) return { more: false, attempts: [] };
  const { more, attempts } = await deleteRowsOfHiddenJobs(db, hidden);
  return { more: more || (await db.query(pruning.jobsEndedBefore(beforeMs, 1))).length > 0, attempts };
}

async function hideJobs(db: Pruner, beforeMs: number): Promise<number[]> {
  const jobs = (await db.query(pruning.jobsEndedBefore(beforeMs, PRUNE_ROWS))) as [number, ...(number | null)[]][];
  if (jobs.length === 0) return [];
  const ids = jobs.map(([id]) => id);
  const mark = await readMark(db);
  const seq = Math.max(mark.seq, ...jobs.flatMap(([, ...lastSeqs]) => lastSeqs.map(Number)));
  await db.write([...pruning.hideJobs(ids), setSingleton("pruned", { ...mark, seq })]);
  return ids;
}

async function deleteRowsOfHiddenJobs(db: Pruner, hidden: number[]): Promise<Pruned> {
  const stepJobs = await readColumn<number>(db, pruning.jobsOfSteps(hidden, PRUNE_ROWS));
  const jobs = [...hidden, ...stepJobs];
  const attempts = await readColumn<AttemptId>(db, pruning.rowsOfJobs(TABLES.attempts, jobs, PRUNE_ROWS));
  const events = await readColumn<number>(db, pruning.rowsOfJobs(TABLES.events, jobs, PRUNE_ROWS));
  const contents = await db.query(pruning.rowsOfJobs(TABLES.jobContents, jobs, PRUNE_ROWS));
  const writes = [
    deleteRows(TABLES.outputs, attempts),
    deleteRows(TABLES.attempts, attempts),
    deleteRows(TABLES.events, events),
    ...pruning.releaseContents(contents),
  ];
  const counts = [attempts.length, events.length, contents.length];
  for (const table of [TABLES.taskPages, TABLES.quorums, TABLES.steps, TABLES.jobBlobs]) {
    const found = await db.query(pruning.rowsOfJobs(table, jobs, PRUNE_ROWS));
    writes.push(...pruning.deleteParts(table, found));
    counts.push(found.length);
  }
  // Steps' jobs go last, since their pages and quorums are found through them.
  if (!counts.includes(PRUNE_ROWS)) writes.push(deleteRows(TABLES.jobs, stepJobs));
  const more = [...counts, stepJobs.length].includes(PRUNE_ROWS);
  await db.write(more ? writes : [...writes, pruning.FORGET_HIDDEN_JOBS]);
  return { more, attempts };
}

async function pruneApps(db: Pruner, beforeMs: number): Promise<boolean> {
  const apps = await db.query(pruning.appsEndedBefore(beforeMs, PRUNE_ROWS));
  if (apps.length > 0) await db.write(pruning.deleteApps(apps, beforeMs, PRUNE_ROWS));
  return apps.length === PRUNE_ROWS;
}

async function pruneRows(db: Pruner, table: Table, column: string, beforeMs: number): Promise<boolean> {
  const keys = await readColumn(db, pruning.keysBefore(table, column, beforeMs, PRUNE_ROWS));
  if (keys.length > 0) await db.write([deleteRows(table, keys)]);
  return keys.length === PRUNE_ROWS;
}
