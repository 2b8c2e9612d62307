import type { Hash, JobId } from "../../model/base/ids.ts";
import type { Changes, ClusterIdentity, Content, JobReferences } from "../../model/records/stored-state.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { Commit } from "../store.ts";
import type { Write } from "./driver.ts";
import * as rows from "./rows.ts";
import { among, type Row, Sql, sql, verbatim } from "./sql.ts";
import { keyOf, TABLES, type Table, type Upsert } from "./tables.ts";
import { toStored } from "./text.ts";

export function createVersionTable(): Sql[] {
  return [sql`CREATE TABLE schema_version (version INTEGER NOT NULL)`, sql`INSERT INTO schema_version VALUES (0)`];
}

export function setSchemaVersion(version: number): Sql {
  return sql`UPDATE schema_version SET version = ${version}`;
}

export function raiseEpoch(epoch: number): Sql {
  return sql`UPDATE lease SET epoch = ${epoch} WHERE epoch < ${epoch}`;
}

export function endEpoch(): Sql {
  return sql`UPDATE lease SET epoch = epoch + 1`;
}

export function clear(table: Table): Sql {
  return sql`DELETE FROM ${verbatim(table.name)}`;
}

/** For a table whose key is one column. */
export function deleteRows(table: Table, keys: (string | number)[]): Sql {
  return sql`DELETE FROM ${verbatim(table.name)} WHERE ${verbatim(keyOf(table).join())} ${among(keys)}`;
}

export function setSingleton<Name extends keyof rows.Singletons>(name: Name, record: rows.Singletons[Name]): Upsert {
  return { table: TABLES.singletons, rows: [rows.singletonRow(name, record)] };
}

export function createCluster(identity: ClusterIdentity, admin: UserRecord): Write[] {
  return [setSingleton("identity", identity), { table: TABLES.users, rows: [rows.namedRow(admin)] }];
}

/** A name that was removed and taken again in one batch is only written. */
function removals(table: Table, removed: string[], written: { name: string }[]): Sql[] {
  const names = removed.filter((name) => !written.some((record) => record.name === name)).map(toStored);
  return names.length === 0 ? [] : [deleteRows(table, names)];
}

function ownedRemovals(table: Table, removed: rows.Owned[], written: rows.Owned[]): Sql[] {
  const names = written.map((record) => ({ name: rows.ownedKey(record) }));
  return removals(table, removed.map(rows.ownedKey), names);
}

/** What a commit writes so that contents and blobs are kept for as long as some job needs them. */

function references(
  all: JobReferences[],
  workflows: rows.Workflows,
  hashesOf: (jobReferences: JobReferences) => Hash[],
): Row[] {
  const byJob = new Map<JobId, Set<Hash>>();
  for (const jobReferences of all) {
    const job = workflows.get(jobReferences.job) ?? jobReferences.job;
    const hashes = byJob.get(job) ?? new Set();
    byJob.set(job, hashes);
    // `inherit` cannot see what this same commit gives to the other job.
    for (const hash of (jobReferences.inherits && byJob.get(jobReferences.inherits)) || []) hashes.add(hash);
    for (const hash of hashesOf(jobReferences)) hashes.add(hash);
  }
  return [...byJob].flatMap(([job, hashes]) => Array.from(hashes, (hash) => [job, hash]));
}

function inherit({ name }: Table, to: JobId, from: JobId): Sql {
  return sql`INSERT INTO ${verbatim(name)} (job, hash) SELECT CAST(${to} AS BIGINT), hash FROM ${verbatim(name)}
    WHERE job = ${from} ON CONFLICT DO NOTHING`;
}

function contentHashes({ contents, staged = [] }: JobReferences): Hash[] {
  return [...contents.map(({ hash }) => hash), ...staged];
}

export function stageContents(stage: number, contents: Content[]): Write[] {
  return [
    { table: TABLES.contents, rows: contents.map(({ hash, text }) => [hash, toStored(text)]) },
    { table: TABLES.jobContents, rows: contents.map(({ hash }) => [stage, hash]) },
  ];
}

function writeReferences({ jobReferences, attempts }: Changes, workflows: rows.Workflows): Write[] {
  const texts = new Map(jobReferences.flatMap(({ contents }) => contents.map(({ hash, text }) => [hash, text])));
  const artifacts = attempts.flatMap(({ job, step, files }): JobReferences[] =>
    files ? [{ job: step?.workflow ?? job, contents: [], blobs: Object.values(files).map(({ blob }) => blob) }] : [],
  );
  const { contents, jobContents, jobBlobs } = TABLES;
  return [
    { table: contents, rows: Array.from(texts, ([hash, text]) => [hash, toStored(text)]) },
    { table: jobContents, rows: references(jobReferences, workflows, contentHashes) },
    { table: jobBlobs, rows: references([...jobReferences, ...artifacts], workflows, (own) => own.blobs ?? []) },
    ...jobReferences.flatMap(({ job, inherits }) =>
      inherits ? [inherit(jobContents, job, inherits), inherit(jobBlobs, job, inherits)] : [],
    ),
  ];
}

export function commit(changes: Commit): Write[] {
  const singletons = [rows.singletonRow("counters", changes.counters)];
  if (changes.queues) singletons.push(rows.singletonRow("queues", changes.queues));
  const workflows = new Map(changes.jobs.flatMap(({ id, step }) => (step ? [[id, step.workflow]] : [])));
  const attempts = [...changes.attempts, ...changes.amended];
  const writes: Write[] = [
    { table: TABLES.singletons, rows: singletons },
    { table: TABLES.users, rows: changes.users.map(rows.namedRow) },
    { table: TABLES.credentials, rows: changes.credentials.map(rows.namedRow) },
    { table: TABLES.secrets, rows: changes.secrets.map(rows.ownedRow) },
    { table: TABLES.templates, rows: changes.templates.map(rows.ownedRow) },
    { table: TABLES.fleets, rows: changes.fleets.map(rows.namedRow) },
    { table: TABLES.nodes, rows: changes.nodes.map(rows.namedRow) },
    { table: TABLES.submitters, rows: changes.submitters.map(rows.submitterRow) },
    { table: TABLES.apps, rows: changes.apps.map(rows.appRow) },
    { table: TABLES.reservations, rows: changes.reservations.map(rows.reservationRow) },
    { table: TABLES.jobs, rows: changes.jobs.map(rows.jobRow) },
    { table: TABLES.taskPages, rows: changes.taskPages.map(rows.taskPageRow) },
    { table: TABLES.quorums, rows: changes.quorums.map(rows.quorumRow) },
    { table: TABLES.steps, rows: changes.steps.map(rows.stepRow) },
    { table: TABLES.attempts, rows: attempts.map(rows.attemptRow) },
    { table: TABLES.outputs, rows: attempts.filter(rows.hasOutput).map(rows.outputRow) },
    { table: TABLES.events, rows: changes.events.map((event) => rows.eventRow(event, workflows)) },
    { table: TABLES.requests, rows: changes.requests.map(rows.requestRow) },
    ...writeReferences({ ...changes, attempts }, workflows),
  ];
  return [
    ...ownedRemovals(TABLES.secrets, changes.removedSecrets, changes.secrets),
    ...ownedRemovals(TABLES.templates, changes.removedTemplates, changes.templates),
    ...removals(TABLES.fleets, changes.removedFleets, changes.fleets),
    ...removals(TABLES.users, changes.removedUsers, changes.users),
    ...removals(TABLES.nodes, changes.removedNodes, changes.nodes),
    ...writes.filter((write) => write instanceof Sql || write.rows.length > 0),
  ];
}
