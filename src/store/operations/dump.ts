import { randomUUID } from "node:crypto";
import { InputError } from "../../model/base/refusal.ts";
import type { FleetRecord } from "../../model/fleet/records.ts";
import { issuedIds } from "../../model/records/issued-ids.ts";
import type { Counters, IssuedIds } from "../../model/records/stored-state.ts";
import type { Reader, Transaction } from "../sql/driver.ts";
import { NOTE_REMOVED_USERS, SCHEMA_VERSION, SEPARATE_NAMESAKES } from "../sql/migrations.ts";
import * as reads from "../sql/reads.ts";
import * as scans from "../sql/scans.ts";
import { type Row, verbatim } from "../sql/sql.ts";
import { TABLES, type Table } from "../sql/tables.ts";
import * as writes from "../sql/writes.ts";
import { type DumpPart, StoreError } from "../store.ts";
import { schemaTooNew } from "./migrate.ts";
import { pages, readColumn, readSingleton, scanAll } from "./reading.ts";
import { upgradeRecordsOfVersion1 } from "./version-1.ts";

export async function* dump(view: Reader): AsyncGenerator<DumpPart> {
  const [epoch = 0] = await readColumn<number>(view, reads.EPOCH);
  yield { kind: "start", schemaVersion: SCHEMA_VERSION, epoch };
  for (const table of Object.values(TABLES)) {
    for await (const rows of pages(view, scans.wholeRows(table))) yield { kind: "rows", table: table.name, rows };
  }
  for (const scan of scans.referencedBlobs()) {
    for await (const rows of pages(view, scan)) {
      yield { kind: "blobs", hashes: [...new Set(rows.map(([hash]) => hash as string))] };
    }
  }
}

function tableNamed(name: string): Table {
  const table = Object.values(TABLES).find((candidate) => candidate.name === name);
  if (!table) throw new InputError(`the backup has rows of an unknown table, ${JSON.stringify(name)}`);
  return table;
}

export async function checkRestorable(transaction: Transaction, label: string, replace: boolean): Promise<void> {
  if (await transaction.leaseIsHeld()) {
    throw new StoreError("unusable", `a server is using ${label}; stop all of its servers, then restore`);
  }
  if (!replace && (await readSingleton(transaction, "identity"))) {
    throw new StoreError("unusable", `${label} already holds a cluster; restore into an empty one, or use --force`);
  }
}

/** Version 2 gave attempts the column `missing`, just before the record. */
function upgraded(table: Table, rows: Row[], version: number): Row[] {
  return table === TABLES.attempts && version < 2 ? rows.map((row) => row.toSpliced(-1, 0, null)) : rows;
}

async function beginIncarnation(transaction: Transaction, ifNoCluster: string): Promise<void> {
  const identity = await readSingleton(transaction, "identity");
  if (!identity) throw new InputError(ifNoCluster);
  await transaction.run([writes.setSingleton("identity", { ...identity, incarnation: randomUUID() })]);
}

export async function restore(transaction: Transaction, parts: AsyncIterable<DumpPart>): Promise<void> {
  let version = SCHEMA_VERSION;
  await transaction.run(Object.values(TABLES).toReversed().map(writes.clear));
  for await (const part of parts) {
    if (part.kind === "start") {
      if (part.schemaVersion > SCHEMA_VERSION) throw schemaTooNew("the backup", part.schemaVersion, SCHEMA_VERSION);
      version = part.schemaVersion;
      // The history's epochs must go on rising.
      await transaction.run([writes.raiseEpoch(part.epoch + 1)]);
    } else if (part.kind === "rows") {
      const table = tableNamed(part.table);
      await transaction.run([{ table, rows: upgraded(table, part.rows, version) }]);
    }
  }
  if (version === 1) {
    await transaction.run([verbatim(SEPARATE_NAMESAKES), verbatim(NOTE_REMOVED_USERS)]);
    await upgradeRecordsOfVersion1(transaction);
  }
  await beginIncarnation(transaction, "the backup holds no cluster");
}

/** Those of a cluster that has made no commit yet. They are of no incarnation, so the next load begins one. */
const NO_COUNTERS = { incarnation: "", lastJob: 0, lastAttempt: 0, lastReservation: 0, lastSeq: 0, nowMs: 0 };

export async function readIssuedIds(transaction: Transaction): Promise<IssuedIds | undefined> {
  const counters = await readSingleton(transaction, "counters");
  return counters && issuedIds(counters, await scanAll<FleetRecord>(transaction, scans.records(TABLES.fleets)));
}

/** Leaves the next load what it needs to give out no id again. */
export async function prepareCounters(transaction: Transaction, replaced: IssuedIds | undefined): Promise<void> {
  const stored = (await readSingleton(transaction, "counters")) ?? NO_COUNTERS;
  const counters: Counters = { ...stored, ...(replaced && { replaced }) };
  await transaction.run([writes.setSingleton("counters", counters)]);
}

/** Has the next load treat the store as one that was restored from a backup. */
export async function renewIncarnation(transaction: Transaction): Promise<void> {
  await beginIncarnation(transaction, "nothing of the cluster is left; restore a backup with --force");
  await prepareCounters(transaction, undefined);
}
