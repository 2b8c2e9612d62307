/** How each database spells the two types that the schema uses. */
export interface ColumnTypes {
  integer: string;
  text: string;
}

const USER_ADDED = '{"type":"user.added","user":"';

/**
 * Version 1 did not tell two users of one name apart. This gives `added` to each who has an earlier namesake's jobs
 * in the store, from the event of their being added. That event is newer than those jobs, so it is pruned after them.
 */
export const SEPARATE_NAMESAKES = `WITH
  additions AS MATERIALIZED (SELECT seq, record FROM events WHERE record LIKE '${USER_ADDED}%'),
  latest AS MATERIALIZED (
    SELECT name AS who, max(seq) AS added FROM users
    JOIN additions ON substr(additions.record, ${USER_ADDED.length + 1}, length(name) + 1) = name || '"' GROUP BY name),
  namesakes AS MATERIALIZED (
    SELECT who, added, max(id) AS last_job FROM jobs JOIN latest ON who = user_name
    WHERE EXISTS (SELECT 1 FROM events WHERE job = coalesce(jobs.workflow, jobs.id) AND seq < added) GROUP BY who, added)
  UPDATE users
  SET record = substr(record, 1, length(record) - 1) || ',"added":{"seq":' || added || ',"lastJob":' || last_job || '}}'
  FROM namesakes WHERE who = name`;

/** Version 1 did not record which names had been removed. The jobs that are left of them say. A pod's user need not be one. */
export const NOTE_REMOVED_USERS = `INSERT INTO credentials
  SELECT DISTINCT 'user ' || user_name, '{"name":"user ' || user_name || '","user":"' || user_name || '","atMs":0}' FROM jobs
  WHERE user_name NOT IN (SELECT name FROM users) AND record NOT LIKE '%"kind":"pod"%'`;

/**
 * A released migration never changes; the schema's version is the number of them that have run. A `record` is the
 * model's record as JSON, and the other columns repeat what queries need of it.
 *
 * The attempts, events, contents and blobs of a step's job are filed under its workflow, which is how they are read and
 * pruned: there `job` is the workflow, `task` is the step's, and `step_job` is the job that they name themselves.
 */
export const MIGRATIONS: readonly ((types: ColumnTypes) => string[])[] = [
  ({ integer, text }) => [
    // The epoch is UNIQUE so that PostgreSQL takes it for a key: see postgres/statements.ts.
    `CREATE TABLE lease (epoch ${integer} NOT NULL UNIQUE, holder ${text}, expires_ms ${integer} NOT NULL)`,
    "INSERT INTO lease VALUES (0, NULL, 0)",
    `CREATE TABLE singletons (name ${text} PRIMARY KEY, record ${text} NOT NULL)`,
    `CREATE TABLE users (name ${text} PRIMARY KEY, record ${text} NOT NULL)`,
    `CREATE TABLE secrets (name ${text} PRIMARY KEY, record ${text} NOT NULL)`,
    `CREATE TABLE templates (name ${text} PRIMARY KEY, record ${text} NOT NULL)`,
    `CREATE TABLE fleets (name ${text} PRIMARY KEY, record ${text} NOT NULL)`,
    `CREATE TABLE nodes (name ${text} PRIMARY KEY, record ${text} NOT NULL)`,
    `CREATE TABLE standings (digest ${text} PRIMARY KEY, record ${text} NOT NULL)`,

    `CREATE TABLE apps (
      app ${text} NOT NULL, generation ${integer} NOT NULL, created_ms ${integer} NOT NULL, ended_ms ${integer},
      record ${text} NOT NULL, PRIMARY KEY (app, generation))`,
    "CREATE INDEX apps_live ON apps (app, generation) WHERE ended_ms IS NULL",
    "CREATE INDEX apps_by_age ON apps (created_ms)",
    `CREATE TABLE pruned_apps (app ${text} PRIMARY KEY, generation ${integer} NOT NULL)`,

    `CREATE TABLE reservations (id ${integer} PRIMARY KEY, ended_ms ${integer}, record ${text} NOT NULL)`,

    `CREATE TABLE jobs (
      id ${integer} PRIMARY KEY, user_name ${text} NOT NULL, name ${text} NOT NULL, queue ${text} NOT NULL,
      app ${text}, workflow ${integer}, schedule ${integer}, state ${text} NOT NULL, ended_ms ${integer},
      record ${text} NOT NULL)`,
    "CREATE INDEX jobs_live ON jobs (id) WHERE ended_ms IS NULL",
    "CREATE INDEX jobs_ended ON jobs (ended_ms) WHERE ended_ms IS NOT NULL AND workflow IS NULL",
    "CREATE INDEX jobs_listed ON jobs (id) WHERE workflow IS NULL",
    "CREATE INDEX jobs_by_name ON jobs (name, user_name, id) WHERE workflow IS NULL",
    "CREATE INDEX jobs_by_workflow ON jobs (workflow, id) WHERE workflow IS NOT NULL",
    "CREATE INDEX jobs_by_schedule ON jobs (schedule, id) WHERE schedule IS NOT NULL",
    `CREATE TABLE pruned_jobs (job ${integer} PRIMARY KEY)`,
    `CREATE TABLE task_pages (
      job ${integer} NOT NULL, page ${integer} NOT NULL, record ${text} NOT NULL, PRIMARY KEY (job, page))`,
    `CREATE TABLE ballots (
      job ${integer} NOT NULL, task ${integer} NOT NULL, record ${text} NOT NULL, PRIMARY KEY (job, task))`,
    `CREATE TABLE steps (
      job ${integer} NOT NULL, number ${integer} NOT NULL, task ${integer}, state ${text}, record ${text} NOT NULL,
      PRIMARY KEY (job, number))`,
    "CREATE INDEX steps_by_task ON steps (job, task) WHERE task IS NOT NULL",

    `CREATE TABLE attempts (
      id ${integer} PRIMARY KEY, job ${integer} NOT NULL, task ${integer} NOT NULL,
      step_job ${integer}, step_job_task ${integer}, user_name ${text} NOT NULL, queue ${text} NOT NULL,
      milli_cpus ${integer} NOT NULL, memory_bytes ${integer} NOT NULL, gpus ${integer} NOT NULL,
      node ${text} NOT NULL, placed_ms ${integer} NOT NULL, ended_ms ${integer}, ended_seq ${integer}, record ${text} NOT NULL)`,
    "CREATE INDEX attempts_by_task ON attempts (job, task)",
    "CREATE INDEX attempts_live ON attempts (job, id) WHERE ended_seq IS NULL",
    "CREATE INDEX attempts_ended ON attempts (ended_seq) WHERE ended_seq IS NOT NULL",
    "CREATE INDEX attempts_ended_by_job ON attempts (job, ended_seq) WHERE ended_seq IS NOT NULL",
    "CREATE INDEX attempts_ended_by_node ON attempts (node, ended_ms, placed_ms) WHERE ended_ms IS NOT NULL",
    `CREATE TABLE outputs (
      attempt ${integer} PRIMARY KEY, stdout_blob ${text}, stderr_blob ${text}, record ${text} NOT NULL)`,
    "CREATE INDEX outputs_by_stdout ON outputs (stdout_blob) WHERE stdout_blob IS NOT NULL",
    "CREATE INDEX outputs_by_stderr ON outputs (stderr_blob) WHERE stderr_blob IS NOT NULL",

    `CREATE TABLE events (
      seq ${integer} PRIMARY KEY, at_ms ${integer} NOT NULL, job ${integer}, step_job ${integer}, subject ${text},
      record ${text} NOT NULL)`,
    "CREATE INDEX events_listed ON events (seq) WHERE step_job IS NULL",
    "CREATE INDEX events_by_job ON events (job, seq) WHERE job IS NOT NULL",
    "CREATE INDEX events_by_subject ON events (subject, seq) WHERE subject IS NOT NULL",

    `CREATE TABLE requests (digest ${text} PRIMARY KEY, at_ms ${integer} NOT NULL, record ${text} NOT NULL)`,
    "CREATE INDEX requests_by_age ON requests (at_ms)",

    `CREATE TABLE contents (hash ${text} PRIMARY KEY, body ${text} NOT NULL)`,
    `CREATE TABLE job_contents (
      job ${integer} NOT NULL, hash ${text} NOT NULL REFERENCES contents, PRIMARY KEY (job, hash))`,
    "CREATE INDEX job_contents_by_hash ON job_contents (hash)",
    `CREATE TABLE job_blobs (job ${integer} NOT NULL, hash ${text} NOT NULL, PRIMARY KEY (job, hash))`,
    "CREATE INDEX job_blobs_by_hash ON job_blobs (hash)",
  ],
  ({ integer, text }) => [
    `CREATE TABLE credentials (name ${text} PRIMARY KEY, record ${text} NOT NULL)`,
    `ALTER TABLE attempts ADD COLUMN missing ${integer}`,
    "CREATE INDEX attempts_missing ON attempts (job, id) WHERE missing IS NOT NULL",
    SEPARATE_NAMESAKES,
    NOTE_REMOVED_USERS,
    `CREATE TABLE uploads (
      person ${text} NOT NULL, hash ${text} NOT NULL, bytes ${integer} NOT NULL, at_ms ${integer} NOT NULL,
      PRIMARY KEY (person, hash))`,
    "CREATE INDEX uploads_by_hash ON uploads (hash)",
    // A job is in only one of these two, since each index by user costs a submission a page of the log.
    "CREATE INDEX jobs_ended_by_user ON jobs (user_name, id) WHERE workflow IS NULL AND ended_ms IS NOT NULL",
    "CREATE INDEX jobs_live_by_user ON jobs (user_name, id) WHERE workflow IS NULL AND ended_ms IS NULL",
    // Of indexes that look equally good to it, SQLite takes the newest. These two are the narrower.
    "DROP INDEX jobs_live",
    "CREATE INDEX jobs_live ON jobs (id) WHERE ended_ms IS NULL",
    "DROP INDEX jobs_by_schedule",
    "CREATE INDEX jobs_by_schedule ON jobs (schedule, id) WHERE schedule IS NOT NULL",
  ],
];

export const SCHEMA_VERSION = MIGRATIONS.length;
