import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createWriteStream, readdirSync, statSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { checkBackup } from "../../src/store/backup/restore.ts";
import type { TestCluster } from "../support/cluster.ts";
import { needsPostgres, range, submit, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { expectServed, head, MIB, sendAndHear, waits, watchGrowth } from "./floods.ts";
import { caller, ownCluster } from "./support.ts";

/** The server starts a thread for each long submission, which costs more than storing a few mebibytes. */
const MIB_PER_JOB = 40;

/** About that many mebibytes that do not compress. */
async function fill({ admin }: TestCluster, mib: number): Promise<void> {
  for (let left = mib; left > 0; left -= MIB_PER_JOB) {
    const items = range(1, 128 * Math.min(left, MIB_PER_JOB)).map(() => randomBytes(6 * 1024).toString("base64"));
    await submit(admin, { ...waits, items });
  }
}

/** Of a cluster that has been filled, far more than the system's buffers take is left unread in each. */
function leaveBackupsUnread(cluster: TestCluster, count: number): Promise<IncomingMessage[]> {
  const start = async () => {
    const headers = { authorization: `Bearer ${cluster.adminToken}` };
    const request = get(`${cluster.server.url}/v1/backup`, { headers, agent: false }).on("error", () => {});
    onTestFinished(() => void request.destroy());
    return (await once(request, "response"))[0].on("error", () => {});
  };
  return Promise.all(range(1, count).map(start));
}

async function expectWhole(cluster: TestCluster, backup: IncomingMessage): Promise<void> {
  const file = cluster.sandbox.path("backup");
  await pipeline(backup, createWriteStream(file));
  await checkBackup(file);
  expect(statSync(file).size).toBeGreaterThan(25 * MIB);
}

function logMib({ server: { dataDir } }: TestCluster): number {
  return statSync(join(dataDir, readdirSync(dataDir).find((name) => name.endsWith("-wal"))!)).size / MIB;
}

test("unread backups block no audit, do not make SQLite's log grow, and are whole when read at last", async () => {
  const cluster = await ownCluster();
  await fill(cluster, 40);
  const growthMib = watchGrowth(cluster.server.pid);
  const backups = await leaveBackupsUnread(cluster, 4);
  expect((await cluster.admin.audit()).ok).toBe(true);
  const fifth = await caller(cluster.server.url, cluster.adminToken)("GET /v1/backup");
  expect(fifth.message).toMatch(/4 backups under way/);
  await expectServed(await cluster.addUser("quiet"), 10);
  expect(growthMib()).toBeLessThan(256);
  await fill(cluster, 80);
  expect(logMib(cluster)).toBeLessThanOrEqual(64);
  await expectWhole(cluster, backups[0]!);
  for (const backup of backups) backup.destroy();
  await until(async () => (await cluster.admin.backup()).destroy());
});

test("nor do reads that keep overlapping make the log grow without end", async () => {
  const cluster = await ownCluster();
  const heavy = await cluster.addUser("heavy");
  const id = await submit(heavy, { ...waits, array: "1-10000000" });
  const scan = head(`GET /v1/jobs/${id}/tasks?state=failed`, heavy.token);
  const flood = range(1, 1_500).map(() => sendAndHear(cluster.server.url, scan));
  await fill(cluster, 100);
  await until(async () => (await fill(cluster, 2).then(() => logMib(cluster))) <= 64);
  expect(flood.some(({ heard }) => !heard)).toBe(true);
});

describe.runIf(needsPostgres())("on PostgreSQL", () => {
  const postgres = usePostgres();

  test("unread backups hold no transaction, block no audit, and are whole when read at last", async () => {
    const database = await postgres().createDatabase();
    const cluster = await ownCluster({ database });
    await fill(cluster, 40);
    const backups = await leaveBackupsUnread(cluster, 3);
    expect((await cluster.admin.audit()).ok).toBe(true);
    const client = new pg.Client(database);
    await client.connect();
    const open = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'berth' AND xact_start IS NOT NULL";
    await until(async () => (await client.query(open)).rowCount === 0).finally(() => client.end());
    await expectWhole(cluster, backups[2]!);
  });
});
