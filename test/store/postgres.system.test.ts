import { once } from "node:events";
import { connect, createServer } from "node:net";
import { inspect } from "node:util";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { storeOn } from "../../src/store/database/sql-store.ts";
import { migrate } from "../../src/store/operations/migrate.ts";
import { openPostgres } from "../../src/store/postgres/driver.ts";
import { MIGRATIONS } from "../../src/store/sql/migrations.ts";
import { freePort } from "../support/ports.ts";
import { Relay } from "../support/relay.ts";
import { until } from "../support/until.ts";
import { hasPostgres, historyOf, ids, lead, loadPast, open, usePostgres } from "./harness.ts";
import * as r from "./records.ts";

const SYNC = Buffer.from("S\0\0\0\x04", "latin1");

/** A link that, once armed, keeps back the end of the next statement, as if its sender had been paused just there. */
async function pausingLink(targetPort) {
  const link = { port: 0, keepBackBytes: 0, resume: undefined };
  const server = createServer((near) => {
    const far = connect(targetPort, "127.0.0.1");
    far.on("error", () => near.destroy()).pipe(near);
    near.on("error", () => {}).on("close", () => far.destroy());
    near.on("data", (chunk) => {
      if (link.keepBackBytes === 0 || !chunk.subarray(-SYNC.length).equals(SYNC)) return void far.write(chunk);
      const rest = chunk.subarray(-link.keepBackBytes);
      far.write(chunk.subarray(0, -link.keepBackBytes));
      link.keepBackBytes = 0;
      link.resume = () => far.write(rest);
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  link.port = server.address().port;
  return link;
}

const through = (database, port) => Object.assign(new URL(database), { port }).href;

async function openWithPatience(database, patienceMs) {
  const driver = await openPostgres(database, patienceMs);
  onTestFinished(() => driver.close());
  await migrate(driver);
  return storeOn(driver);
}

const takeOver = (store) => until(async () => (await store.acquire(r.RIVAL, r.LEASE_MS)).epoch);

describe.runIf(hasPostgres())("PostgreSQL", () => {
  const postgres = usePostgres();
  const sessions = async (database, condition) =>
    (await postgres().query(`SELECT FROM pg_stat_activity WHERE application_name = 'berth' AND ${condition}`, database))
      .length;

  test("of servers that start together, one migrates, one creates the cluster and one leads", async () => {
    const database = await postgres().createDatabase();
    const stores = await Promise.all(r.times(5, () => open({ database })));
    const created = await Promise.all(stores.map((store) => store.create(r.IDENTITY, r.user("admin"))));
    expect(created.filter(Boolean)).toHaveLength(1);
    const leases = await Promise.all(stores.map((store, n) => store.acquire({ id: `${n}`, url: "u" }, r.LEASE_MS)));
    expect(leases.filter((lease) => lease.held)).toMatchObject([{ held: true, epoch: 1 }]);
  });

  test("a migration ends the epoch of an older server that still leads", async () => {
    const database = await postgres().createDatabase();
    const { commit } = await lead(await open({ database }));
    const driver = await openPostgres(database);
    onTestFinished(() => driver.close());
    await migrate(driver);
    await commit({ jobs: [r.job(1)] });
    await migrate(driver, [...MIGRATIONS, () => []]);
    await expect(commit({ jobs: [r.job(2)] })).rejects.toMatchObject({ kind: "fenced" });
  });

  test("the lease passes on when it is released or runs out, and not before", async () => {
    const database = await postgres().createDatabase();
    const [{ store, epoch, commit }, rival] = [await lead(await open({ database })), await open({ database })];
    const refused = await rival.acquire(r.RIVAL, r.LEASE_MS);
    expect(refused).toMatchObject({ held: false, leader: r.HOLDER });
    expect(refused.expiresInMs).toBeGreaterThan(0);
    expect(refused.expiresInMs).toBeLessThanOrEqual(r.LEASE_MS);

    await store.renew(epoch, 100);
    expect(await takeOver(rival)).toBe(epoch + 1);
    await expect(commit({ jobs: [r.job(1)] })).rejects.toMatchObject({ kind: "fenced" });
    expect(await store.acquire(r.HOLDER, r.LEASE_MS)).toMatchObject({ held: false, leader: r.RIVAL });
    await rival.release(epoch + 1);
    expect(await store.acquire(r.HOLDER, r.LEASE_MS)).toMatchObject({ held: true, epoch: epoch + 2 });
  });

  test.each([
    ["while it sends a commit", 100, "fenced"],
    ["when its commit has run and holds its locks", SYNC.length, "unavailable"],
  ])("a leader paused %s neither blocks the takeover nor commits after it", async (_, keepBackBytes, kind) => {
    // An ordinary role, as in the manual: a superuser could end any session.
    await postgres().query(`CREATE ROLE ${kind} LOGIN`);
    await postgres().query(`CREATE DATABASE ${kind} OWNER ${kind} ENCODING 'UTF8' TEMPLATE template0`);
    const database = `postgres://${kind}@127.0.0.1:${postgres().port}/${kind}`;
    const link = await pausingLink(postgres().port);
    const { commit } = await lead(await openWithPatience(through(database, link.port), 600_000), 1);
    await commit({ jobs: [r.job(1)] });
    link.keepBackBytes = keepBackBytes;
    const paused = commit({ jobs: [r.job(1, { name: "stale" }), r.job(2)] }).catch((error) => error);
    await until(() => link.resume);
    if (kind === "unavailable")
      await until(() => sessions(database, "backend_xid IS NOT NULL AND wait_event = 'ClientRead'"));

    const rival = await open({ database });
    const epoch = await takeOver(rival);
    await rival.commit(epoch, r.changes({ jobs: [r.job(1, { name: "fresh" })] }));
    link.resume();
    expect(await paused).toMatchObject({ kind });
    expect((await rival.load()).jobs).toEqual([r.job(1, { name: "fresh" })]);
  });

  test("a slow commit delays no renewal, and a takeover waits to see it", async () => {
    const database = await postgres().createDatabase();
    const { store, epoch, commit } = await lead(await openWithPatience(database, 600_000));
    await commit({ jobs: [r.job(1)] });
    const obstacle = new pg.Client(database);
    await obstacle.connect();
    onTestFinished(() => obstacle.end());
    await obstacle.query("BEGIN; SELECT FROM berth.jobs FOR UPDATE");
    const slow = commit({ jobs: [r.job(1, { name: "slow" })] });
    await until(() => sessions(database, "wait_event_type = 'Lock'"));
    expect(await store.renew(epoch, 1)).toBe(true);

    const rival = await openWithPatience(database, 600_000);
    const loaded = takeOver(rival).then(() => rival.load());
    await until(async () => (await sessions(database, "wait_event_type = 'Lock'")) === 2);
    await obstacle.query("ROLLBACK");
    await slow;
    expect((await loaded).jobs).toEqual([r.job(1, { name: "slow" })]);
  });

  test.each(["cut", "stall"])("on a link that is %s every call fails, and works again afterwards", async (fault) => {
    const relay = await Relay.to(postgres().port);
    onTestFinished(() => relay.close());
    const { store, epoch, commit } = await lead(
      await open({ database: through(await postgres().createDatabase(), relay.port) }),
    );
    const calls = [
      () => commit({ jobs: [r.job(1)] }),
      () => store.renew(epoch, r.LEASE_MS),
      () => store.load(),
      () => loadPast(store, { jobs: [1] }),
      () => store.jobs({ limit: 1 }),
      () => historyOf(store),
      () => store.create(r.IDENTITY, r.user("admin")),
    ];
    for (const call of calls) await call();
    relay[fault]();
    const failing = [...calls, () => store.acquire(r.RIVAL, r.LEASE_MS)];
    const kinds = await Promise.all(failing.map((call) => call().catch((error) => error.kind)));
    expect(kinds).toEqual(failing.map(() => "unavailable"));
    relay.mend();
    for (const call of calls) await call();
    expect(ids((await store.load()).jobs)).toEqual([1]);
  });

  test("a crash of the database, even under an open read, loses no commit", async () => {
    const { store, commit } = await lead(await open({ database: await postgres().createDatabase() }));
    await commit({ jobs: [r.job(1)] });
    const reading = store.history(async (history) => {
      await postgres().halt("immediate");
      await history.liveJobIds();
    });
    await expect(reading).rejects.toMatchObject({ kind: "unavailable" });
    await expect(commit({ jobs: [r.job(2)] })).rejects.toMatchObject({ kind: "unavailable" });
    await postgres().start();
    await commit({ jobs: [r.job(3)] });
    expect(ids((await store.load()).jobs)).toEqual([1, 3]);
  });

  test("a newer schema is refused, also by a server that was running already", async () => {
    const database = await postgres().createDatabase();
    const store = await open({ database });
    await postgres().query("UPDATE berth.schema_version SET version = version + 1", database);
    const refusal = { kind: "unusable", message: expect.stringContaining("newer Berth") };
    await expect(open({ database })).rejects.toMatchObject(refusal);
    await expect(store.acquire(r.HOLDER, r.LEASE_MS)).rejects.toMatchObject(refusal);
  });

  test("a database that cannot be used is named, without its password", async () => {
    await postgres().query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    const host = `127.0.0.1:${postgres().port}`;
    const table = [
      [`postgres://berth:hunter2@${host}/missing`, 'database "missing" does not exist'],
      [`postgres://nobody@${host}/postgres?password=hunter2`, 'role "nobody" does not exist'],
      [`postgres://berth:hunter2@${host}/latin`, "has the encoding LATIN1"],
      [`postgres://berth:hunter2@127.0.0.1:${await freePort()}/x`, "is unavailable: connect ECONNREFUSED"],
      [`postgres://${host}/hunter2@${host}/x`, "percent-encoded"],
      [`mysql://berth:hunter2@${host}/x`, "must be a URL like postgres://"],
      ["password=hunter2", "must be a URL like postgres://"],
    ];
    for (const [database, message] of table) {
      const error = await open({ database }).catch((error) => error);
      expect(error.message).toContain(message);
      expect(inspect(error)).not.toContain("hunter2");
    }
  });
});
