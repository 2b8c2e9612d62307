import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { Commit } from "../store.ts";
import type { Write } from "./driver.ts";
import { writeReferences } from "./references.ts";
import * as rows from "./rows.ts";
import { among, Sql, sql, verbatim } from "./sql.ts";
import { TABLES, type Table, type Upsert } from "./tables.ts";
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

export function setSingleton<Name extends keyof rows.Singletons>(name: Name, record: rows.Singletons[Name]): Upsert {
  return { table: TABLES.singletons, rows: [rows.singletonRow(name, record)] };
}

export function createCluster(identity: ClusterIdentity, admin: UserRecord): Write[] {
  return [setSingleton("identity", identity), { table: TABLES.users, rows: [rows.namedRow(admin)] }];
}

/** A name that was removed and taken again in one batch is only written. */
function removals(table: Table, removed: string[], written: { name: string }[]): Sql[] {
  const names = removed.filter((name) => !written.some((record) => record.name === name)).map(toStored);
  return names.length === 0 ? [] : [sql`DELETE FROM ${verbatim(table.name)} WHERE name ${among(names)}`];
}

function ownedRemovals(table: Table, removed: rows.Owned[], written: rows.Owned[]): Sql[] {
  const names = written.map((record) => ({ name: rows.ownedKey(record) }));
  return removals(table, removed.map(rows.ownedKey), names);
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
