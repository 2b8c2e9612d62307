import { cpSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, test } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { acceptLoss } from "../../src/store/sqlite/rebuild.ts";
import { lead, open, tempDir } from "./harness.ts";
import * as r from "./records.ts";

const FRAME_BYTES = 24 + 4096;

/** The files that a crash would leave after ten commits of a job each, and what they held after each commit. */
async function crashed(dataDir = tempDir()) {
  const { store, commit } = await lead(await open({ dataDir }));
  const after = [];
  for (let id = 1; id <= 10; id++) {
    await commit({ jobs: [r.job(id)] });
    after[id] = {
      log: readFileSync(join(dataDir, "berth.db-wal")),
      witness: readFileSync(join(dataDir, "berth.db-last")),
    };
  }
  const dir = tempDir();
  cpSync(dataDir, dir, { recursive: true });
  await store.close();
  const [db, log, witness] = ["", "-wal", "-last"].map((suffix) => join(dir, `berth.db${suffix}`));
  const zero = (from: number, bytes: number) => writeFileSync(log, readFileSync(log).fill(0, from, from + bytes));
  // The log is reused, so a commit ends where the file first differs from what the next one left.
  const end = (id: number) => {
    const differs = after[id + 1].log.findIndex((byte, at) => byte !== after[id].log[at]);
    return differs - ((differs - 32) % FRAME_BYTES);
  };
  return { dir, db, log, witness, after, zero, end, folded: join(dataDir, "berth.db") };
}

const hashesOf = (dir: string) => readdirSync(dir).map((name) => [name, sha256(readFileSync(join(dir, name)))]);

async function jobsIn(dataDir: string) {
  const store = await open({ dataDir });
  const { jobs } = await store.load();
  await store.close();
  return jobs.length;
}

test.for([
  ["a hole in the log", 6, 4, (f) => f.zero(f.end(4) + 100, 4096)],
  ["a hole in the last commit", 1, 9, (f) => f.zero(f.end(9) + 30, 8)],
  ["a damaged header of the log", 10, 0, (f) => f.zero(0, 4096)],
  ["a log that was cut short", 3, 7, (f) => truncateSync(f.log, f.end(7))],
  ["a deleted log", 10, 0, (f) => rmSync(f.log)],
  ["a hole, with no witness", 5, 4, (f) => [f.zero(f.end(4) + 100, 4096), rmSync(f.witness)]],
  ["a hole in the last commit but one, with no witness", 1, 8, (f) => [f.zero(f.end(8) + 30, 8), rmSync(f.witness)]],
  ["a damaged header, with no witness", 9, 0, (f) => [f.zero(0, 4096), rmSync(f.witness)]],
  ["a hole in a log that was folded in", 0, 10, (f) => [f.zero(f.end(4) + 30, 8), cpSync(f.folded, f.db)]],
])("%s is refused, until the loss is accepted", async ([, lost, left, damage]) => {
  const files = await crashed();
  damage(files);
  const before = hashesOf(files.dir);
  const amount = lost > 0 ? `: ${lost} or more of its latest commits` : "do not fit together";
  for (let n = 0; n < 2; n++) await expect(open({ dataDir: files.dir })).rejects.toThrow(amount);
  expect(hashesOf(files.dir)).toEqual(before);

  const { lostCommits, keptIn } = await acceptLoss(files.dir);
  expect([lostCommits, await jobsIn(files.dir)]).toEqual([lost, left]);
  expect(hashesOf(keptIn)).toEqual(before.filter(([name]) => name.startsWith("berth.db")));
  const { incarnation, counters } = await (await open({ dataDir: files.dir })).load();
  expect(counters.incarnation).not.toBe(incarnation);
});

test("an older main file is refused beside a newer log, and beside a newer witness", async () => {
  const dataDir = tempDir();
  const older = readFileSync((await crashed(dataDir)).db);
  const files = await crashed(dataDir);
  writeFileSync(files.db, older);
  await expect(open({ dataDir: files.dir })).rejects.toThrow("berth.db is older than its log");
  writeFileSync(join(dataDir, "berth.db"), older);
  await expect(open({ dataDir })).rejects.toThrow("berth.db is an older copy");
  rmSync(join(dataDir, "berth.db"));
  await expect(open({ dataDir })).rejects.toThrow("it is missing, but berth.db-last is there");
});

test.for([
  ["a crash", 10, () => {}],
  [
    "a last commit that is cut off",
    9,
    (f) => [truncateSync(f.log, f.end(9) + 5000), writeFileSync(f.witness, f.after[9].witness)],
  ],
  ["a last commit with a hole", 9, (f) => [f.zero(f.end(9), 4096), writeFileSync(f.witness, f.after[9].witness)]],
  ["a witness that is behind", 10, (f) => writeFileSync(f.witness, f.after[2].witness)],
  ["a witness that is empty", 10, (f) => writeFileSync(f.witness, "")],
  ["a witness that is garbled", 10, (f) => writeFileSync(f.witness, f.after[10].witness.fill("9", 0, 3))],
  ["no witness", 10, (f) => rmSync(f.witness)],
])("%s is no loss", async ([, left, mishap]) => {
  const files = await crashed();
  mishap(files);
  await expect(acceptLoss(files.dir)).rejects.toThrow("has lost no commits");
  expect(await jobsIn(files.dir)).toBe(left);
});

test("commits' numbers wrap round", async () => {
  const dataDir = tempDir();
  await (await open({ dataDir })).close();
  const bytes = readFileSync(join(dataDir, "berth.db"));
  bytes.writeInt32BE(2 ** 31 - 5, 60);
  writeFileSync(join(dataDir, "berth.db"), bytes);
  const files = await crashed(dataDir);
  truncateSync(files.log, files.end(2));
  await expect(open({ dataDir: files.dir })).rejects.toThrow(": 8 or more");
  writeFileSync(files.log, files.after[10].log);
  expect(await jobsIn(files.dir)).toBe(10);
});

test("a hole is found in a log whose commits have no numbers", async () => {
  const [dataDir, dir] = [tempDir(), tempDir()];
  const db = new Database(join(dataDir, "berth.db"));
  db.exec(`PRAGMA application_id = ${0x42727468}; PRAGMA journal_mode = WAL; CREATE TABLE t (n)`);
  for (let n = 0; n < 10; n++) db.exec(`INSERT INTO t VALUES (${n})`);
  cpSync(dataDir, dir, { recursive: true });
  db.close();
  const log = readFileSync(join(dir, "berth.db-wal"));
  const hole = log.length - 6 * FRAME_BYTES + 24;
  writeFileSync(join(dir, "berth.db-wal"), log.fill(0, hole, hole + 4096));
  await expect(open({ dataDir: dir })).rejects.toThrow(": 5 or more");
});
