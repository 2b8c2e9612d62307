import type { Write } from "./driver.ts";
import { among, type Row, type Sql, sql, type Value, verbatim } from "./sql.ts";
import { keyOf, TABLES, type Table } from "./tables.ts";
import { deleteRows } from "./writes.ts";

/** A job's events go with the job, so their records are not fetched unless they have a subject. */
export function eventsAfter(seq: number, limit: number): Sql {
  return sql`SELECT seq, at_ms, CASE WHEN job IS NULL OR subject IS NOT NULL THEN record END FROM events
    WHERE seq > ${seq} ORDER BY seq LIMIT ${limit}`;
}

export function eventsAbout(subjects: string[], toSeq: number): Sql {
  return sql`SELECT seq, subject FROM events WHERE subject IS NOT NULL AND subject ${among(subjects)} AND seq <= ${toSeq}`;
}

/** Spelled as a range, which only the index that starts with `job` can serve, whatever the statistics say. */
function lastOfJob(table: Table, column: string): Sql {
  return verbatim(`(SELECT ${column} FROM ${table.name} WHERE job BETWEEN jobs.id AND jobs.id AND ${column} IS NOT NULL
    ORDER BY job DESC, ${column} DESC LIMIT 1)`);
}

/** Each with the last `seq` of its events and of its attempts. Steps' jobs go with their workflow alone. */
export function jobsEndedBefore(ms: number, limit: number): Sql {
  return sql`SELECT id, ${lastOfJob(TABLES.events, "seq")}, ${lastOfJob(TABLES.attempts, "ended_seq")}
    FROM jobs WHERE ended_ms < ${ms} AND workflow IS NULL ORDER BY ended_ms LIMIT ${limit}`;
}

/** After this nothing of the jobs can be read, however long the rest of them takes to delete. */
export function hideJobs(ids: number[]): Write[] {
  return [deleteRows(TABLES.jobs, ids), { table: TABLES.prunedJobs, rows: ids.map((id) => [id]) }];
}

export const HIDDEN_JOBS = sql`SELECT job FROM pruned_jobs`;

export function jobsOfSteps(workflows: number[], limit: number): Sql {
  return sql`SELECT id FROM jobs WHERE workflow IS NOT NULL AND workflow ${among(workflows)}
    ORDER BY workflow, id LIMIT ${limit}`;
}

export const FORGET_HIDDEN_JOBS = sql`DELETE FROM pruned_jobs`;

/** The keys of the first rows that the jobs have in a table. Where the key starts with `job`, they are in its order. */
export function rowsOfJobs(table: Table, jobs: number[], limit: number): Sql {
  const key = keyOf(table);
  return sql`SELECT ${verbatim(key.join(", "))} FROM ${verbatim(table.name)} WHERE job IS NOT NULL AND job ${among(jobs)}
    ORDER BY ${verbatim(key[0] === "job" ? key.join(", ") : "job")} LIMIT ${limit}`;
}

/** True of just the rows that `rowsOfJobs` found, in a table whose key is `job` and `column`. */
function isOneOf(found: Row[], column: Sql): Sql {
  const [lastJob, last] = found.at(-1) as [number, Value];
  const jobs = among([...new Set(found.map(([job]) => job as number))]);
  return sql`(job ${jobs} AND (job < ${lastJob} OR ${column} <= ${last}))`;
}

export function deleteParts(table: Table, found: Row[]): Sql[] {
  const column = verbatim(keyOf(table)[1] as string);
  return found.length === 0 ? [] : [sql`DELETE FROM ${verbatim(table.name)} WHERE ${isOneOf(found, column)}`];
}

/** As `rowsOfJobs`, for the stages that are not open. */
export function stagedContents(open: number[], limit: number): Sql {
  return sql`SELECT job, hash FROM job_contents WHERE job < 0 AND NOT (job ${among(open)}) ORDER BY job, hash LIMIT ${limit}`;
}

export function releaseContents(found: Row[]): Sql[] {
  if (found.length === 0) return [];
  const released = isOneOf(found, sql`hash`);
  return [
    sql`DELETE FROM job_contents WHERE ${released}`,
    sql`DELETE FROM contents WHERE hash ${among([...new Set(found.map(([, hash]) => hash as string))])}
      AND NOT EXISTS (SELECT 1 FROM job_contents WHERE hash = contents.hash AND NOT ${released})`,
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

export function keysBefore(table: Table, column: string, ms: number, limit: number): Sql {
  return sql`SELECT ${verbatim(keyOf(table).join())} FROM ${verbatim(table.name)}
    WHERE ${verbatim(column)} < ${ms} LIMIT ${limit}`;
}
