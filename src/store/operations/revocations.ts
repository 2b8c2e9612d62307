import { randomUUID } from "node:crypto";
import type { CredentialRecord } from "../../model/base/credentials.ts";
import type { Hash } from "../../model/base/ids.ts";
import type { NodeRecord } from "../../model/node/node.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { Counters } from "../../model/records/stored-state.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Transaction } from "../sql/driver.ts";
import { jobRow, namedRow, recordOf } from "../sql/rows.ts";
import * as scans from "../sql/scans.ts";
import { TABLES } from "../sql/tables.ts";
import type { Revocations } from "../store.ts";
import { pages, readSingleton, scanAll } from "./reading.ts";

/** Access that was taken back after a backup was made stays so, as far as the store that the backup replaces can tell. */

/** All that a store says of who may come in. */
export interface Access {
  certificate: string;
  counters: Counters;
  users: UserRecord[];
  credentials: CredentialRecord[];
  nodes: NodeRecord[];
  services: JobRecord<"service">[];
}

interface Comparison {
  backup: Access;
  replaced: Access;
  /** A backup can also be restored over an older store, whose credentials are then the stale ones. */
  isLater: boolean;
  /** No restore lies between the two, so whatever the replaced store lacks was removed from it. */
  isSameIncarnation: boolean;
  /** The replaced store's records that the backup lacks, or has an older version of. */
  newer: Map<string, CredentialRecord>;
}

async function readAccess(transaction: Transaction): Promise<Access | undefined> {
  const identity = await readSingleton(transaction, "identity");
  const counters = await readSingleton(transaction, "counters");
  if (!identity || !counters) return undefined;
  const services: JobRecord<"service">[] = [];
  for await (const rows of pages(transaction, scans.liveRecords(TABLES.jobs)))
    services.push(...rows.map(recordOf<JobRecord>).filter((job) => job.kind === "service"));
  return {
    certificate: identity.certificate,
    counters,
    users: await scanAll(transaction, scans.records(TABLES.users)),
    credentials: await scanAll(transaction, scans.records(TABLES.credentials)),
    nodes: await scanAll(transaction, scans.records(TABLES.nodes)),
    services,
  };
}

/** A damaged record must not stand in the way of the restore that replaces it. */
export function readReplacedAccess(transaction: Transaction): Promise<Access | undefined> {
  return readAccess(transaction).catch((error) => (error instanceof SyntaxError ? undefined : Promise.reject(error)));
}

function byName<T extends { name: string }>(records: T[]): Map<string, T> {
  return new Map(records.map((record) => [record.name, record]));
}

function timeOf(record: CredentialRecord | undefined): number {
  if (!record) return -1;
  return "atMs" in record ? record.atMs : 0;
}

/** The hash of a secret that nobody has. */
function unusableHash(): Hash {
  return sha256(randomUUID());
}

function compare(backup: Access, replaced: Access): Comparison {
  const known = byName(backup.credentials);
  const newer = byName(replaced.credentials.filter((record) => timeOf(record) > timeOf(known.get(record.name))));
  const isLater = replaced.counters.nowMs >= backup.counters.nowMs;
  const isSameIncarnation = isLater && replaced.counters.incarnation === backup.counters.incarnation;
  return { backup, replaced, isLater, isSameIncarnation, newer };
}

/** One who was removed comes back disabled, since the backup may have their jobs. Rights are only ever taken away. */
function carriedUser(
  user: UserRecord,
  now: UserRecord | undefined,
  { isLater, isSameIncarnation, newer }: Comparison,
): UserRecord {
  const { changedAtMs = 0 } = user;
  if (!now || (now.added && now.added.seq !== user.added?.seq)) {
    const removedAtMs = timeOf(newer.get(`user ${user.name}`));
    if (!isSameIncarnation && removedAtMs < changedAtMs) return user;
    return { ...user, disabled: true, tokenHash: unusableHash(), changedAtMs: Math.max(changedAtMs, removedAtMs) };
  }
  const aheadMs = (now.changedAtMs ?? 0) - changedAtMs;
  if (aheadMs < 0 || (aheadMs === 0 && !isLater)) return user;
  return {
    ...user,
    tokenHash: now.tokenHash,
    changedAtMs: now.changedAtMs,
    ...(now.disabled && { disabled: true }),
    // No account means the agent's own, which is often root.
    ...(now.unixUser !== null && now.unixUser !== "root" && { unixUser: now.unixUser }),
    ...(user.admin && !now.admin && { admin: false, unixUser: now.unixUser }),
  };
}

function carriedUsers(comparison: Comparison): UserRecord[] {
  const { backup, replaced } = comparison;
  const present = byName(replaced.users);
  const users = backup.users.map((user) => carriedUser(user, present.get(user.name), comparison));
  const isActiveAdmin = ({ admin, disabled }: UserRecord): boolean => admin && !disabled;
  const at = users.some(isActiveAdmin) ? -1 : backup.users.findIndex(isActiveAdmin);
  // Somebody must be able to come in. Whoever restores is given the only token for that account.
  return at < 0 ? users : users.with(at, { ...(backup.users[at] as UserRecord), tokenHash: unusableHash() });
}

function endedNodes({ backup, replaced, isLater, isSameIncarnation, newer }: Comparison): NodeRecord[] {
  const present = byName(replaced.nodes);
  const hasEnded = ({ name, agent, info }: NodeRecord): boolean => {
    const now = present.get(name);
    if (info.kube || now?.agent === agent) return false;
    return newer.has(agent) || (now ? isLater : isSameIncarnation);
  };
  return backup.nodes.filter(hasEnded).map((node) => ({ ...node, agent: unusableHash() }));
}

function endedServiceTokens({ backup, replaced, isLater, isSameIncarnation }: Comparison): JobRecord[] {
  const present = new Map(replaced.services.map((job) => [job.id, job.service]));
  return backup.services.flatMap(({ service, ...job }) => {
    const now = present.get(job.id);
    const hasEnded = service.tokenHash && (now ? isLater && now.tokenHash !== service.tokenHash : isSameIncarnation);
    return hasEnded ? { ...job, service: { ...service, tokenHash: null } } : [];
  });
}

/** For a transaction that has just loaded a backup. Undefined if `replaced` is not of the same cluster. */
export async function carryRevocations(transaction: Transaction, replaced: Access): Promise<Revocations | undefined> {
  const backup = await readAccess(transaction);
  if (backup?.certificate !== replaced.certificate) return undefined;
  const comparison = compare(backup, replaced);
  const [users, nodes, services] = [carriedUsers(comparison), endedNodes(comparison), endedServiceTokens(comparison)];
  const newer = [...comparison.newer.values()];
  const writes = [
    { table: TABLES.users, rows: users.map(namedRow) },
    { table: TABLES.credentials, rows: newer.map(namedRow) },
    { table: TABLES.nodes, rows: nodes.map(namedRow) },
    { table: TABLES.jobs, rows: services.map(jobRow) },
  ];
  await transaction.run(writes.filter(({ rows }) => rows.length > 0));
  const changed = (field: keyof UserRecord): string[] =>
    users.filter((user, at) => user[field] !== backup.users[at]?.[field]).map(({ name }) => name);
  return {
    knownUntil: isoTime(Math.max(backup.counters.nowMs, replaced.counters.nowMs)),
    disabled: changed("disabled"),
    demoted: changed("admin"),
    unixUsers: changed("unixUser"),
    userTokens: changed("tokenHash"),
    clusterTokens: newer.flatMap((record) => ("seed" in record ? record.name : [])),
    serviceTokens: services.map(({ name }) => name),
    nodes: nodes.map(({ name }) => name),
  };
}
