import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { openBlobs } from "../../src/store/blobs/open.ts";
import { migrate } from "../../src/store/operations/migrate.ts";
import { MIGRATIONS } from "../../src/store/sql/migrations.ts";
import { sql } from "../../src/store/sql/sql.ts";
import { openSqlite } from "../../src/store/sqlite/driver.ts";
import { networkFileSystemOf } from "../../src/store/sqlite/mounts.ts";
import { needsThat } from "../support/needs.ts";
import { ids, lead, open, tempDir } from "./harness.ts";
import * as r from "./records.ts";

test("files are private, wherever they are, and commits are synced to a write-ahead log", async () => {
  const dataDir = join(tempDir(), "odd ?#% é", "data");
  const { store, commit } = await lead(await open({ dataDir }));
  await commit({ jobs: [r.job(1)] });
  const mode = (name) => (statSync(join(dataDir, name)).mode & 0o777).toString(8);
  expect([".", ...readdirSync(dataDir)].map((name) => `${name} ${mode(name)}`)).toEqual([
    ". 700",
    "berth.db 600",
    "berth.db-last 600",
    "berth.db-shm 600",
    "berth.db-wal 600",
    "berth.lock 600",
  ]);
  await store.close();
  const driver = await openSqlite(join(dataDir, "berth.db"));
  onTestFinished(() => driver.close());
  expect(await driver.leaderReads.query(sql`SELECT * FROM pragma_journal_mode, pragma_synchronous`)).toEqual([
    ["wal", 2],
  ]);
});

test("the log is copied into the main file every few mebibytes, so that no checkpoint holds commits up for long", async () => {
  const dataDir = tempDir();
  const { commit } = await lead(await open({ dataDir }));
  const mebibytes = () => statSync(join(dataDir, "berth.db")).size / 2 ** 20;
  const large = (id) => ({ ...r.job(id), reason: "x".repeat(2 ** 20) });
  await commit({ jobs: [large(1), large(2)] });
  await commit({});
  expect(mebibytes()).toBeLessThan(1);
  await commit({ jobs: [large(3), large(4), large(5)] });
  await commit({});
  expect(mebibytes()).toBeGreaterThan(5);
});

test("a damaged database is refused and left as it is", async () => {
  const dataDir = tempDir();
  const path = join(dataDir, "berth.db");
  const { store, commit } = await lead(await open({ dataDir }));
  await commit({ jobs: r.times(500, (id) => r.job(id)) });
  await store.close();
  const good = readFileSync(path);
  const damages = {
    emptied: Buffer.alloc(0),
    "one byte left": good.subarray(0, 1),
    "first page left": good.subarray(0, 4096),
    halved: good.subarray(0, good.length / 2),
    zeroed: Buffer.alloc(good.length),
    garbage: Buffer.alloc(good.length, "garbage"),
    "hole in the middle": Buffer.from(good).fill(0, good.length / 2, good.length / 2 + 16_384),
  };
  for (const [name, bytes] of Object.entries(damages)) {
    writeFileSync(path, bytes);
    await expect(open({ dataDir }), name).rejects.toMatchObject({
      kind: "unusable",
      message: expect.stringMatching(/berth\.db is damaged .* berth restore/),
    });
    expect(sha256(readFileSync(path)), name).toBe(sha256(bytes));
  }
  rmSync(path);
  writeFileSync(`${path}-wal`, "commits");
  await expect(open({ dataDir })).rejects.toThrow("it is missing, but its log is there");
});

test("a migration keeps the data or changes nothing, and its schema is refused by older code", async () => {
  const dataDir = tempDir();
  await (await lead(await open({ dataDir }))).store.close();
  const driver = await openSqlite(join(dataDir, "berth.db"));
  const addColumn = ({ text }) => [`ALTER TABLE users ADD COLUMN mail ${text}`];
  await expect(migrate(driver, [...MIGRATIONS, addColumn, () => ["NONSENSE"]])).rejects.toThrow("syntax error");
  await migrate(driver, [...MIGRATIONS, addColumn]);
  expect(await driver.leaderReads.query(sql`SELECT name, mail FROM users`)).toEqual([["admin", null]]);
  await driver.close();
  await expect(open({ dataDir })).rejects.toThrow(/written by a newer Berth.*Upgrade/);
});

test("a data directory that cannot be one is refused in words", async () => {
  const dataDir = join(tempDir(), "file");
  writeFileSync(dataDir, "");
  await expect(open({ dataDir })).rejects.toMatchObject({
    kind: "unusable",
    message: expect.stringContaining(dataDir),
  });
});

test("a network file system is known by the innermost mount", () => {
  const mounts = [
    "/dev/sda1 / ext4 rw 0 0",
    "files:/home /home nfs4 rw 0 0",
    "/dev/sdb1 /home/fast xfs rw 0 0",
    "//files/share /mnt/my\\040share cifs rw 0 0",
  ].join("\n");
  const paths = ["/var/lib", "/home", "/home/ann", "/home/fast/ann", "/homework", "/mnt/my share/x"];
  expect(paths.map((path) => networkFileSystemOf(path, mounts) ?? "-")).toEqual([
    "-",
    "nfs4",
    "nfs4",
    "-",
    "-",
    "cifs",
  ]);
});

function canMount() {
  const dir = mkdtempSync(join(tmpdir(), "berth-mount-"));
  const mounted = spawnSync("mount", ["-t", "tmpfs", "tmpfs", dir]).status === 0;
  if (mounted) execFileSync("umount", [dir]);
  rmSync(dir, { recursive: true });
  return mounted;
}

describe.runIf(needsThat(canMount(), "the right to mount a tmpfs. Run them with: sudo npm run test:system"))(
  "full disk",
  () => {
    test("writes are refused, reads and leading go on, and all recovers when there is room", async () => {
      const dataDir = tempDir();
      execFileSync("mount", ["-t", "tmpfs", "-o", "size=4m", "tmpfs", dataDir]);
      onTestFinished(() => void execFileSync("umount", ["--lazy", dataDir]));
      const { store, commit } = await lead(await open({ dataDir }));
      const blobs = await openBlobs(join(dataDir, "blobs"));
      await commit({ jobs: [r.job(1)] });
      const ballast = join(dataDir, "ballast");
      expect(() => writeFileSync(ballast, Buffer.alloc(8 << 20))).toThrow("ENOSPC");

      const full = { kind: "full", message: expect.stringContaining("is full") };
      const jobs = r.times(1000, (n) => r.job(n + 1));
      await expect(commit({ jobs })).rejects.toMatchObject(full);
      await expect(blobs.put(sha256("x"), [Buffer.from("x")])).rejects.toMatchObject(full);
      const { epoch } = await store.acquire(r.HOLDER, r.LEASE_MS);
      expect(await store.renew(epoch, r.LEASE_MS)).toBe(true);
      expect(ids((await store.load()).jobs)).toEqual([1]);
      expect(ids(await store.jobs({ limit: 9 }))).toEqual([1]);
      await expect(store.commit(epoch, r.changes({ jobs }))).rejects.toMatchObject(full);

      rmSync(ballast);
      await store.commit(epoch, r.changes({ jobs }));
      expect((await store.load()).jobs).toHaveLength(1001);
      expect(await blobs.put(sha256("x"), [Buffer.from("x")])).toBe(1);
    });
  },
);
