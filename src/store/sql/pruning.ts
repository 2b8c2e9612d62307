import type { Write } from "../driver.ts";
import { among, type Row, type Sql, sql, verbatim } from "./sql.ts";
import { keyOf, TABLES, type Table } from "./tables.ts";

const PRUNED = sql`job IN (SELECT job FROM pruned_jobs)`;

/** A job's events go with the job, so their records are not fetched. */
export function eventsAfter(seq: number, limit: number): Sql {
  return sql`SELECT seq, at_ms, CASE WHEN job IS NULL THEN record END FROM events
    WHERE seq > ${seq} ORDER BY seq LIMIT ${limit}`;
}

export function eventsAbout(subjects: string[], toSeq: number): Sql {
  return sql`SELECT seq, subject FROM events WHERE subject IS NOT NULL AND subject ${among(subjects)} AND seq <= ${toSeq}`;
}

export function deleteEvents(seqs: number[]): Sql {
  return sql`DELETE FROM events WHERE seq ${among(seqs)}`;
}

/** Each with the last `seq` of its events and of its attempts. */
export function jobsEndedBefore(ms: number, limit: number): Sql {
  return sql`SELECT id,
      (SELECT max(seq) FROM events WHERE job = jobs.id),
      (SELECT max(ended_seq) FROM attempts WHERE job = jobs.id AND ended_seq IS NOT NULL)
    FROM jobs WHERE ended_ms < ${ms} ORDER BY ended_ms LIMIT ${limit}`;
}

/** After this nothing of the jobs can be read, however long the rest of them takes to delete. */
export function hideJobs(ids: number[]): Write[] {
  return [sql`DELETE FROM jobs WHERE id ${among(ids)}`, { table: TABLES.prunedJobs, rows: ids.map((id) => [id]) }];
}

export function anyHiddenJob(): Sql {
  return sql`SELECT job FROM pruned_jobs LIMIT 1`;
}

export function forgetHiddenJobs(): Sql {
  return sql`DELETE FROM pruned_jobs`;
}

/** The keys of some of the rows that hidden jobs have in a table. */
export function remains(table: Table, limit: number): Sql {
  return sql`SELECT ${verbatim(keyOf(table).join(", "))} FROM ${verbatim(table.name)} WHERE ${PRUNED} LIMIT ${limit}`;
}

export function deleteAttempts(ids: number[]): Sql[] {
  return [sql`DELETE FROM outputs WHERE attempt ${among(ids)}`, sql`DELETE FROM attempts WHERE id ${among(ids)}`];
}

export function deleteTaskPages(limit: number): Sql {
  return sql`DELETE FROM task_pages WHERE (job, page) IN (${remains(TABLES.taskPages, limit)})`;
}

export function releaseContents(hashes: string[]): Sql[] {
  return [
    sql`DELETE FROM job_contents WHERE hash ${among(hashes)} AND ${PRUNED}`,
    sql`DELETE FROM contents WHERE hash ${among(hashes)}
      AND NOT EXISTS (SELECT 1 FROM job_contents WHERE hash = contents.hash AND NOT ${PRUNED})`,
  ];
}

export function appsEndedBefore(ms: number, limit: number): Sql {
  return sql`SELECT app, generation FROM apps WHERE created_ms < ${ms} AND ended_ms < ${ms}
    ORDER BY created_ms, generation, app LIMIT ${limit}`;
}

/** Takes the rows of `appsEndedBefore`, and keeps each id's last generation so that the next is a new one. */
export function deleteApps(apps: Row[], ms: number, limit: number): Write[] {
  const latest = new Map(apps.map((row) => [row[0], row]));
  return [
    sql`DELETE FROM apps WHERE (app, generation) IN (${appsEndedBefore(ms, limit)})`,
    { table: TABLES.prunedApps, rows: [...latest.values()] },
  ];
}

export function reservationsEndedBefore(ms: number, limit: number): Sql {
  return sql`SELECT id FROM reservations WHERE ended_ms < ${ms} LIMIT ${limit}`;
}

export function deleteReservations(ids: number[]): Sql {
  return sql`DELETE FROM reservations WHERE id ${among(ids)}`;
}

export function requestsBefore(ms: number, limit: number): Sql {
  return sql`SELECT digest FROM requests WHERE at_ms < ${ms} LIMIT ${limit}`;
}

export function deleteRequests(digests: string[]): Sql {
  return sql`DELETE FROM requests WHERE digest ${among(digests)}`;
}
