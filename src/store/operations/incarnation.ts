import { randomUUID } from "node:crypto";
import { InputError } from "../../model/base/refusal.ts";
import type { FleetRecord } from "../../model/fleet/records.ts";
import { issuedIds } from "../../model/records/issued-ids.ts";
import type { Counters, IssuedIds } from "../../model/records/stored-state.ts";
import type { Transaction } from "../sql/driver.ts";
import * as scans from "../sql/scans.ts";
import { TABLES } from "../sql/tables.ts";
import * as writes from "../sql/writes.ts";
import { readSingleton, scanAll } from "./reading.ts";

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
  const identity = await readSingleton(transaction, "identity");
  if (!identity) throw new InputError("nothing of the cluster is left; restore a backup with --force");
  await transaction.run([writes.setSingleton("identity", { ...identity, incarnation: randomUUID() })]);
  await prepareCounters(transaction, undefined);
}
