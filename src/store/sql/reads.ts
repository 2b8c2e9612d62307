import { CLUSTER_TOKENS } from "../../model/base/credentials.ts";
import type { AttemptId, Hash, JobId } from "../../model/base/ids.ts";
import { hasEnded } from "../../model/base/states.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { PastQuery } from "../../model/wire/requests.ts";
import type { EventQuery, JobFilter, StepQuery } from "../store.ts";
import type { Listing } from "./listings.ts";
import { appKey, digest, type Singletons } from "./rows.ts";
import { ATTEMPTS_WITH_OUTPUT, BLOB_COLUMNS, NOT_PRUNED } from "./scans.ts";
import { allOf, among, joined, type Sql, sql, verbatim } from "./sql.ts";
import { toStored } from "./text.ts";

const SELECT_ATTEMPTS = sql`SELECT outputs.record, attempts.record FROM ${verbatim(ATTEMPTS_WITH_OUTPUT)}`;

/** Steps' jobs vanish with their workflow. */
const JOB_NOT_PRUNED = sql`(workflow IS NULL OR workflow NOT IN (SELECT job FROM pruned_jobs))`;

/** True of the attempts or the events of any job, a step's too. */
function ofJob(id: JobId): Sql {
  return sql`job = coalesce((SELECT workflow FROM jobs WHERE id = ${id}), ${id}) AND (job = ${id} OR step_job = ${id})`;
}

export const SCHEMA_VERSION = sql`SELECT version FROM schema_version`;
export const EPOCH = sql`SELECT epoch FROM lease`;

export function singleton(name: keyof Singletons): Sql {
  return sql`SELECT record FROM singletons WHERE name = ${name}`;
}

export const ROTATED_TOKENS = sql`SELECT record FROM credentials WHERE name ${among(CLUSTER_TOKENS)}`;

export function content(hash: Hash): Sql {
  return sql`SELECT body FROM contents WHERE hash = ${toStored(hash)}`;
}

/** Rows of a kind, a generation and a record, in one round trip. Undefined if nothing is asked for. */
export function past({ jobs, apps, requests }: PastQuery & { requests: string[] }): Sql | undefined {
  const appKeys = among(apps.map(appKey));
  const digests = among(requests.map((key) => digest(key)));
  const parts = [
    jobs.length > 0 && sql`SELECT 'job', 0, record FROM jobs WHERE id ${among(jobs)} AND ${JOB_NOT_PRUNED}`,
    requests.length > 0 && sql`SELECT 'request', 0, record FROM requests WHERE digest ${digests}`,
    apps.length > 0 &&
      sql`SELECT 'app', max(generation), app FROM (
        SELECT app, generation FROM apps WHERE app ${appKeys}
        UNION ALL SELECT app, generation FROM pruned_apps WHERE app ${appKeys}) AS known GROUP BY app`,
  ];
  return parts.some(Boolean) ? joined(" UNION ALL ", parts) : undefined;
}

export function jobsById(ids: JobId[]): Sql {
  return sql`SELECT record FROM jobs WHERE id ${among(ids)} AND ${JOB_NOT_PRUNED} ORDER BY id`;
}

function inQueue(queue: string): Sql {
  const prefix = `${toStored(queue)}.`;
  return sql`substr(queue || '.', 1, ${[...prefix].length}) = ${prefix}`;
}

function mentions(text: string): Sql {
  const pattern = `%${toStored(text).replace(/[!%_]/g, "!$&")}%`;
  return sql`lower(name || ' ' || user_name) LIKE lower(${pattern}) ESCAPE '!'`;
}

export function jobListing(filter: JobFilter): Listing {
  const { search, user, queue, name, app, schedule, workflow, states, live, after, before } = filter;
  const isLive = live === true || states?.some(hasEnded) === false;
  const conditions = allOf(
    workflow === undefined ? sql`workflow IS NULL` : sql`workflow = ${workflow} AND ${JOB_NOT_PRUNED}`,
    schedule !== undefined && sql`schedule = ${schedule}`,
    user !== undefined && sql`user_name = ${toStored(user)}`,
    queue !== undefined && inQueue(queue),
    name !== undefined && sql`name = ${toStored(name)}`,
    search !== undefined && mentions(search),
    app !== undefined && sql`app = ${toStored(app)}`,
    states !== undefined && sql`state ${among(states)}`,
    isLive && sql`ended_ms IS NULL`,
    after !== undefined && sql`id > ${after}`,
    before !== undefined && sql`id < ${before}`,
  );
  const isByUser = user !== undefined && !isLive && [name, schedule, workflow].every((field) => field === undefined);
  const branches = isByUser ? [sql`ended_ms IS NULL`, sql`ended_ms IS NOT NULL`] : undefined;
  return { table: "jobs", key: "id", where: conditions, branches, descending: true };
}

export function jobs(filter: JobFilter): Sql {
  return sql`SELECT record FROM jobs WHERE ${jobListing(filter).where} ORDER BY id DESC LIMIT ${filter.limit}`;
}

export function taskPages(job: JobId, fromPage: number, toPage: number): Sql {
  return sql`SELECT page, record FROM task_pages WHERE job = ${job} AND page >= ${fromPage} AND page < ${toPage}`;
}

export function quorums(job: JobId, positions: number[]): Sql {
  return sql`SELECT record FROM ballots WHERE job = ${job} AND task ${among(positions)} ORDER BY task`;
}

export function stepListing(job: JobId, { by, from, among: listed, states }: StepQuery): Listing {
  const key = verbatim(by);
  const conditions = allOf(
    sql`job = ${job} AND ${key} IS NOT NULL`,
    from !== undefined && sql`${key} >= ${from}`,
    listed !== undefined && sql`${key} ${among(listed)}`,
    states !== undefined && sql`state ${among(states)}`,
  );
  return { table: "steps", key: by, scope: sql`job = ${job}`, where: allOf(conditions, NOT_PRUNED) };
}

export function steps(job: JobId, query: StepQuery): Sql {
  const { key, where } = stepListing(job, query);
  return sql`SELECT record FROM steps WHERE ${where} ORDER BY ${verbatim(key)} LIMIT ${query.limit}`;
}

export function attemptsOfTasks({ id, step }: JobRecord, positions: number[]): Sql {
  const conditions = step
    ? sql`job = ${step.workflow} AND task = ${step.task} AND step_job = ${id} AND step_job_task ${among(positions)}`
    : sql`job = ${id} AND task ${among(positions)}`;
  return sql`${SELECT_ATTEMPTS} WHERE ${conditions} ORDER BY task, id`;
}

export function attempt(id: AttemptId): Sql {
  return sql`${SELECT_ATTEMPTS} WHERE id = ${id} AND ${NOT_PRUNED}`;
}

export function endedAttempts(job: JobId, afterSeq: number, limit: number): Sql {
  return sql`${SELECT_ATTEMPTS} WHERE ${ofJob(job)} AND ended_seq > ${afterSeq} AND ${NOT_PRUNED}
    ORDER BY ended_seq LIMIT ${limit}`;
}

export function liveAttempts(job: JobId, limit: number): Sql {
  return sql`${SELECT_ATTEMPTS} WHERE ${ofJob(job)} AND ended_seq IS NULL ORDER BY id LIMIT ${limit}`;
}

export function incompleteAttempts(job: JobId, limit: number): Sql {
  return sql`${SELECT_ATTEMPTS} WHERE ${ofJob(job)} AND missing IS NOT NULL AND ${NOT_PRUNED} ORDER BY id LIMIT ${limit}`;
}

export function eventListing({ job, steps }: EventQuery): Listing {
  const conditions = allOf(
    job !== undefined && ofJob(job),
    !steps && (job === undefined ? sql`step_job IS NULL` : sql`coalesce(step_job, job) = ${job}`),
    NOT_PRUNED,
  );
  return { table: "events", key: "seq", where: conditions };
}

export function apps({ live, limit }: { live: boolean; limit: number }): Sql {
  // Ordering live ones by an expression keeps SQLite on their index, and off a walk through all that have ended.
  return sql`SELECT record FROM apps
    ${live ? sql`WHERE ended_ms IS NULL ORDER BY created_ms + 0` : sql`ORDER BY created_ms`} DESC, app, generation DESC
    LIMIT ${limit}`;
}

export function endedReservations(limit: number): Sql {
  return sql`SELECT record FROM reservations WHERE ended_ms IS NOT NULL ORDER BY ended_ms DESC, id DESC LIMIT ${limit}`;
}

/** The first id from `fromId` on. */
export function nextAttemptId(fromId: number): Sql {
  return sql`SELECT id FROM attempts WHERE id >= ${fromId} ORDER BY id LIMIT 1`;
}

/**
 * By user and queue: how many of these attempts overlap the period, and each resource times milliseconds.
 * The jobs up to `lastJob` of each user who is `apart` are summed in rows of their own.
 */
export function usage(
  fromId: number,
  toId: number,
  period: { fromMs: number; toMs: number; nowMs: number },
  apart: { user: string; lastJob: number }[],
): Sql {
  const { fromMs, toMs, nowMs } = period;
  const cases = apart.map(({ user, lastJob }) => sql`WHEN user_name = ${toStored(user)} AND job <= ${lastJob} THEN 1`);
  const side = cases.length === 0 ? sql`0` : sql`CASE ${joined(" ", cases)} ELSE 0 END`;
  return sql`SELECT user_name, queue, min(job), max(job),
      count(*), sum(milli_cpus * ms), sum(memory_bytes * ms), sum(gpus * ms) FROM (
      SELECT user_name, queue, job, ${side} AS side, milli_cpus, memory_bytes, gpus, CAST(
        CASE WHEN until_ms < ${toMs} THEN until_ms ELSE ${toMs} END -
        CASE WHEN placed_ms > ${fromMs} THEN placed_ms ELSE ${fromMs} END AS DOUBLE PRECISION) AS ms
      FROM (
        SELECT *, coalesce(ended_ms, CASE WHEN placed_ms > ${nowMs} THEN placed_ms ELSE ${nowMs} END) AS until_ms
        FROM attempts WHERE id >= ${fromId} AND id < ${toId} AND ${NOT_PRUNED}
      ) AS spans WHERE placed_ms < ${toMs} AND (until_ms > ${fromMs} OR placed_ms >= ${fromMs})
    ) AS held GROUP BY user_name, queue, side`;
}

export function referencedBlobs(hashes: Hash[]): Sql {
  const parts = BLOB_COLUMNS.map(([table, name]) => {
    const column = verbatim(name);
    return sql`SELECT ${column} FROM ${verbatim(table)} WHERE ${column} IS NOT NULL AND ${column} ${among(hashes)}`;
  });
  return joined(" UNION ", parts);
}
