import type { JobId } from "../../model/base/ids.ts";
import { MISSING } from "./rows.ts";
import { allOf, among, joined, type Row, type Sql, sql, verbatim } from "./sql.ts";
import { keyOf, TABLES, type Table } from "./tables.ts";

/** A read of any size, taken in pages in the order of a unique `key`. Each row is the key, then `columns`. */
export interface Scan {
  from: string;
  key: string[];
  columns: string[];
  where?: Sql;
  pageRows: number;
}

export function pageOf({ from, key, columns, where, pageRows }: Scan, last: Row | undefined): Sql {
  const keyList = verbatim(key.join(", "));
  const lastKey = last?.slice(0, key.length).map((value) => sql`${value}`);
  return sql`SELECT ${verbatim([...key, ...columns].join(", "))} FROM ${verbatim(from)}
    WHERE ${allOf(where ?? false, lastKey !== undefined && sql`(${keyList}) > (${joined(", ", lastKey)})`)}
    ORDER BY ${keyList} LIMIT ${pageRows}`;
}

/** Hides what remains of a job that is being pruned. */
export const NOT_PRUNED = sql`(job IS NULL OR job NOT IN (SELECT job FROM pruned_jobs))`;

export const ATTEMPTS_WITH_OUTPUT = "attempts LEFT JOIN outputs ON attempt = id";

/** Every table and column that refers to blobs. */
export const BLOB_COLUMNS = [
  ["outputs", "stdout_blob"],
  ["outputs", "stderr_blob"],
  ["job_blobs", "hash"],
] as const;

export function wholeRows(table: Table): Scan {
  const columns = Object.keys(table.columns).slice(table.keyLength);
  return { from: table.name, key: keyOf(table), columns, pageRows: table.pageRows };
}

export function records(table: Table): Scan {
  return { ...wholeRows(table), columns: ["record"] };
}

export function liveRecords(table: Table): Scan {
  return { ...records(table), where: sql`ended_ms IS NULL` };
}

export const LIVE_JOB_IDS: Scan = { ...liveRecords(TABLES.jobs), columns: [] };

export function pagesOfJobs(jobs: JobId[]): Scan {
  return { ...records(TABLES.taskPages), where: sql`job ${among(jobs)}` };
}

/** The steps or the quorums of one job. */
export function partsOfJob(table: Table, job: JobId): Scan {
  return { ...records(table), key: keyOf(table).slice(1), where: sql`job = ${job}` };
}

export function liveAttempts(): Scan {
  const columns = ["outputs.record", "attempts.record"];
  return { from: ATTEMPTS_WITH_OUTPUT, key: ["job", "id"], columns, where: sql`ended_seq IS NULL`, pageRows: 2000 };
}

/** Ended attempts of whose results some are still on their nodes. */
export const RETAINED_ATTEMPTS: Scan = {
  ...liveAttempts(),
  where: sql`missing IS NOT NULL AND missing = ${MISSING.onNode} AND ended_seq IS NOT NULL`,
};

export const EVENTS: Scan = { ...records(TABLES.events), where: NOT_PRUNED };

/** In order of id, which is the order in which they were placed. */
export const PLACEMENTS: Scan = { ...records(TABLES.attempts), where: NOT_PRUNED };

export const ENDINGS: Scan = {
  ...records(TABLES.attempts),
  key: ["ended_seq"],
  where: sql`ended_seq IS NOT NULL AND ${NOT_PRUNED}`,
};

/** A blob to which anything refers comes up in one page of one of these, since a page begins after the last hash. */
export function referencedBlobs(): Scan[] {
  return BLOB_COLUMNS.map(([table, column], n) => {
    const notEarlier = BLOB_COLUMNS.slice(0, n).map(([other, its]) =>
      verbatim(`NOT EXISTS (SELECT 1 FROM ${other} WHERE ${its} = own.${column})`),
    );
    const where = allOf(verbatim(`${column} IS NOT NULL`), ...notEarlier);
    return { from: `${table} AS own`, key: [column], columns: [], where, pageRows: 2000 };
  });
}
