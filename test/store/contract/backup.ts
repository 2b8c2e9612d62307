import { randomBytes } from "node:crypto";
import { createWriteStream, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { sha256 } from "../../../src/platform/hash.ts";
import { checkBackup, restoreBackup } from "../../../src/store/backup/restore.ts";
import { writeBackup } from "../../../src/store/backup/write.ts";
import { openBlobs } from "../../../src/store/blobs/open.ts";
import { historyOf, ids, lead, open, rowCounts, tempDir } from "../harness.ts";
import * as r from "../records.ts";

const LONG = randomBytes(300_000);

async function backUp(store, blobs) {
  const file = join(tempDir(), "backup");
  await pipeline(writeBackup(store, blobs, tempDir()), createWriteStream(file));
  return file;
}

/** A cluster with something in each kind of record. Of its blobs one is whole, one damaged and one lost. */
async function populate(location) {
  const store = await open(location);
  await lead(store);
  const { commit, epoch } = await lead(store);
  const dir = tempDir();
  const blobs = await openBlobs(dir);
  const [whole, damaged, lost] = [LONG, "damaged", "lost"].map((data) => ({ bytes: data.length, blob: sha256(data) }));
  await blobs.put(whole.blob, [LONG]);
  await blobs.put(damaged.blob, [Buffer.from("damaged")]);
  writeFileSync(join(dir, damaged.blob.slice(0, 2), damaged.blob), "rot");
  await commit({
    secrets: [r.secret("ann", "A")],
    fleets: [r.fleet("f1")],
    nodes: [r.node("n1")],
    apps: [r.app(r.AWKWARD, 1, 1)],
    jobs: [r.job(1, { name: r.AWKWARD }), r.endedJob(2, 5)],
    taskPages: [r.page(1, 0, "1r")],
    attempts: [
      r.endedAttempt(1, 2, 4, { stdout: whole, stderr: damaged }),
      r.endedAttempt(2, 2, 5, { stdout: lost, stderr: whole }),
      r.attempt(3, 1),
    ],
    events: [r.event(6, 5, "job.ended", { job: 2 })],
    requests: [r.request("key")],
    jobReferences: [{ job: 1, contents: [r.content(r.AWKWARD)] }],
  });
  return { store, epoch, blobs, commit };
}

export function backupContract(place) {
  test("a cluster moves here from SQLite and back, as a new incarnation", async () => {
    const source = await populate({});
    const [snapshot, history] = [await source.store.load(), await historyOf(source.store)];
    let from = source;
    for (const location of [await place(), { dataDir: tempDir() }]) {
      const file = await backUp(from.store, from.blobs);
      const blobs = await openBlobs(tempDir());
      expect(await restoreBackup({ file, blobs, ...location })).toEqual({
        jobs: 2,
        blobs: 1,
        missingBlobs: 2,
        lostBlobs: expect.arrayContaining(
          ["damaged", "lost"].map((data) => ({ blob: sha256(data), jobs: [2], reason: expect.any(String) })),
        ),
      });

      const { store, epoch } = await lead(await open(location));
      const identity = await store.identity();
      expect(identity.incarnation).not.toBe((await from.store.identity()).incarnation);
      expect(identity).toEqual({ ...r.IDENTITY, incarnation: identity.incarnation });
      expect(await store.load()).toEqual({ ...snapshot, incarnation: identity.incarnation });
      expect(epoch).toBeGreaterThan(source.epoch);
      expect(await historyOf(store)).toEqual(history);
      expect(await rowCounts(store)).toEqual(await rowCounts(source.store));
      expect(await store.content(r.content(r.AWKWARD).hash)).toBe(r.AWKWARD);
      expect(ids(await store.jobs({ name: r.AWKWARD, limit: 9 }))).toEqual([1]);
      expect(sha256(await buffer(await blobs.read(sha256(LONG))))).toBe(sha256(LONG));
      from = { store, blobs };
    }
  });

  test("of two users of one name in a store of version 1, the later one does not own the earlier one's jobs", async () => {
    const { store, commit } = await lead(await open({ dataDir: tempDir() }));
    const added = (seq, user) => ({ type: "user.added", user, by: "admin", seq, atMs: 1, epoch: 1 });
    const submitted = (seq, job) => r.event(seq, 1, "job.submitted", { job });
    await commit({
      users: ["ann", "an_"].map(r.user),
      jobs: [
        r.endedJob(1, 5, { user: "ann" }),
        r.job(2, { user: "an_" }),
        r.job(3, { user: "ann" }),
        r.endedJob(4, 5, { user: "gone" }),
        r.job(5, { user: "kube", kind: "pod" }),
      ],
      events: [added(1, "ann"), added(2, "an_"), submitted(3, 1), submitted(4, 2), added(5, "ann"), submitted(6, 3)],
    });
    async function* ofVersion1() {
      for await (const part of store.dump()) yield part.kind === "start" ? { ...part, schemaVersion: 1 } : part;
    }
    const target = await open(await place());
    await target.restore(ofVersion1(), { replace: false });
    const { users, credentials } = await target.load();
    expect(credentials).toEqual([{ name: "user gone", user: "gone", atMs: 0 }]);
    expect(users.filter((user) => user.added)).toEqual([{ ...r.user("ann"), added: { seq: 5, lastJob: 1 } }]);
  });

  test("usage keeps a user apart from the earlier ones of their name", async () => {
    const { store, commit } = await lead(await open(await place()));
    const runs = [
      ["ann", "a"],
      ["ann", "b"],
      ["bo", "a"],
      ["ann", "a"],
      ["ann", "a"],
      ["ann", "c"],
    ];
    await commit({
      users: [{ ...r.user("ann"), added: { seq: 9, lastJob: 3 } }, r.user("bo")],
      jobs: runs.map((_, at) => r.endedJob(at + 1, 5)),
      attempts: runs.map(([user, queue], at) => r.endedAttempt(at + 1, at + 1, at + 10, { user, queue })),
    });
    expect(
      (await store.usage(0, Date.now())).map(({ user, queue, attempts }) => `${user} ${queue} ${attempts}`),
    ).toEqual(["ann a 2", "ann c 1", "ann (earlier) a 1", "ann (earlier) b 1", "bo a 1"]);
  });

  test("endings are carried over from the store that is replaced, unless it is another cluster's", async () => {
    const source = await lead(await open({ dataDir: tempDir() }));
    await source.commit({ users: ["ann", "bo"].map(r.user), nodes: [r.node("n1")] });
    const { store, epoch, commit } = await lead(await open(await place()));
    const rotated = { name: "join", seed: "second", atMs: 1 };
    await commit({ users: [{ ...r.user("ann"), tokenHash: "new", changedAtMs: 1 }], credentials: [rotated] });
    await store.release(epoch);
    expect(await store.restore(source.store.dump(), { replace: true })).toMatchObject({
      disabled: ["bo"],
      userTokens: ["ann", "bo"],
      nodes: ["n1"],
    });
    expect([await store.tokenSeeds(), (await store.load()).nodes[0].agent === r.node("n1").agent]).toEqual([
      { join: "second" },
      false,
    ]);
    await store.replaceIdentity({ ...r.IDENTITY, certificate: "another" });
    expect(await store.restore(source.store.dump(), { replace: true })).toBeUndefined();
    expect((await store.load()).users).toEqual((await source.store.load()).users);
  });

  test("a dump is of one moment", async () => {
    const { store, commit } = await populate(await place());
    const jobs = [];
    for await (const part of store.dump()) {
      if (part.kind === "start") await commit({ jobs: [r.job(3)] });
      if (part.table === "jobs") jobs.push(...part.rows.map((row) => row[0]));
    }
    expect(jobs).toEqual([1, 2]);
  });

  test("a cluster is replaced only on request, with no server on it, and all or nothing", async () => {
    const source = await populate({});
    const [location, blobs] = [await place(), await openBlobs(tempDir())];
    const options = { file: await backUp(source.store, source.blobs), blobs, ...location };
    const { store, epoch, commit } = await lead(await open(location));
    await commit({ jobs: [r.job(7)] });
    const elsewhere = location.database ? { dataDir: tempDir() } : {};
    await expect(restoreBackup({ ...options, ...elsewhere, replace: true })).rejects.toThrow("server is using");
    await store.release(epoch);

    async function* breaksOff() {
      yield* source.store.dump();
      throw new Error("broke off");
    }
    await expect(store.restore(breaksOff(), { replace: true })).rejects.toThrow("broke off");
    async function* fromTheFuture() {
      yield { kind: "start", schemaVersion: 99, epoch: 1 };
    }
    await expect(store.restore(fromTheFuture(), { replace: true })).rejects.toThrow("written by a newer Berth");
    expect(await store.load()).toMatchObject({ incarnation: "first", jobs: [r.job(7)] });
    await store.close();

    await expect(restoreBackup(options)).rejects.toThrow("already holds a cluster");
    expect(await blobs.stat(sha256(LONG))).toBeUndefined();
    await restoreBackup({ ...options, replace: true });
    expect(ids(await (await open(location)).jobs({ limit: 9 }))).toEqual([2, 1]);
  });

  test("a file that is not a whole backup is refused", async () => {
    const source = await populate({});
    const file = await backUp(source.store, source.blobs);
    const good = readFileSync(file);
    const inner = gunzipSync(good);
    const flipped = (bytes, at) => Buffer.from(bytes).fill(bytes[at] ^ 1, at, at + 1);
    const [location, blobs] = [await place(), await openBlobs(tempDir())];
    const table = [
      [Buffer.alloc(0), "is incomplete"],
      [Buffer.from("type: task\n"), "is not a Berth backup"],
      [gzipSync("something else, compressed"), "is not a backup"],
      [good.subarray(0, good.length / 2), "is incomplete"],
      [good.subarray(0, -1), "is incomplete"],
      [flipped(good, good.length >> 1), "is damaged"],
      [gzipSync(inner.subarray(0, -37)), "is incomplete"],
      [gzipSync(flipped(inner, 40)), "checksum does not match"],
    ];
    for (const [bytes, message] of table) {
      writeFileSync(file, bytes);
      await expect(checkBackup(file)).rejects.toThrow(message);
      await expect(restoreBackup({ file, blobs, ...location })).rejects.toThrow(message);
    }
    await expect(restoreBackup({ file: `${file}.none`, blobs, ...location })).rejects.toThrow("does not exist");
    expect(await (await open(location)).identity()).toBeUndefined();
  });
}
