import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { migrate } from "../../src/store/operations/migrate.ts";
import { MIGRATIONS } from "../../src/store/sql/migrations.ts";
import { recordOf, singletonRow } from "../../src/store/sql/rows.ts";
import { TABLES } from "../../src/store/sql/tables.ts";
import { openSqlite } from "../../src/store/sqlite/driver.ts";
import { databasePath } from "../../src/store/sqlite/file.ts";
import { open, tempDir } from "../store/harness.ts";
import { IDENTITY } from "../store/records.ts";
import { fixturePath } from "./fixture.ts";
import { apply, SCHEDULES, SERVICES, STORIES } from "./stories.ts";

const RELEASED = JSON.parse(gunzipSync(readFileSync(fixturePath("0.1.0", "records.json.gz"))).toString());

const NAMES = Object.keys(STORIES);
/** All the stories share one store, in which each has this many keys. */
const KEYS = 1000;

/** The upgrade reads only the records, so the other columns need only be valid. */
const rowsOf = (part, columnsOf) =>
  NAMES.flatMap((name, story) =>
    RELEASED[name][part].map((record) => [...columnsOf(record, story * KEYS), JSON.stringify(record)]),
  );

const VERSION_1 = [
  { table: TABLES.singletons, rows: [singletonRow("identity", IDENTITY)] },
  {
    table: TABLES.jobs,
    rows: rowsOf("jobs", (job, first) => [first + job.id, job.user, "", "", null, null, null, job.state, null]),
  },
  { table: TABLES.steps, rows: rowsOf("steps", (step, first) => [first + step.job, step.number, step.task, null]) },
];

async function recordsIn(store) {
  const records = Object.fromEntries(NAMES.map((name) => [name, { jobs: [], steps: [] }]));
  for await (const { table, rows } of store.dump()) {
    if (table !== "jobs" && table !== "steps") continue;
    for (const row of rows) records[NAMES[Math.floor(row[0] / KEYS)]][table].push(recordOf(row));
  }
  return records;
}

async function opened() {
  const dataDir = tempDir();
  const driver = await openSqlite(databasePath(dataDir));
  await migrate(driver, MIGRATIONS.slice(0, 1));
  await driver.administer((transaction) => transaction.run(VERSION_1));
  await driver.close();
  return await recordsIn(await open({ dataDir }));
}

async function restored() {
  async function* backup() {
    yield { kind: "start", schemaVersion: 1, epoch: 1 };
    for (const { table, rows } of VERSION_1) yield { kind: "rows", table: table.name, rows };
  }
  const store = await open({});
  await store.restore(backup(), { replace: false });
  return await recordsIn(store);
}

let opening: ReturnType<typeof opened> | undefined;
const upgraded = () => (opening ??= opened());

/** Puts payloads in place of their hashes. Seeds are random, and 0.1.0 gave verified tasks no umask. */
function comparable({ jobs, steps }, contents) {
  const texts = new Map([...contents].map(({ hash, text }) => [hash, text]));
  const inOrder = steps.toSorted((a, b) => a.job - b.job || a.number - b.number);
  return JSON.parse(JSON.stringify({ jobs, steps: inOrder }), (key, value) => {
    if (key === "payload") return { ...JSON.parse(texts.get(value)), umask: undefined };
    return key === "seed" ? typeof value : value;
  });
}

test.each(NAMES)("the upgrade gives what is stored today for %s", async (name) => {
  const c = STORIES[name]();
  const actual = comparable((await upgraded())[name], RELEASED[name].contents);
  expect(actual).toEqual(comparable(c.past, c.tables.contents.values()));
});

test("a restore upgrades as opening does", async () => {
  expect(await restored()).toEqual(await upgraded());
});

test("a verified job keeps the seed that picks its spot checks", async () => {
  const name = "a verified job that has outvoted a node";
  const { seed } = RELEASED[name].jobs[0].definition.verify;
  expect((await upgraded())[name].jobs[0].verify).toEqual({ share: 1, seed, distrusted: ["n2"] });
});

/** Its runs gain a umask. */
const CHANGED = ["verified"];

test.each([
  ["services", SERVICES],
  ["schedules", SCHEDULES],
])("applying the same %s after the upgrade changes nothing", async (name, specs) => {
  const c = STORIES[name]();
  for (const content of RELEASED[name].contents) c.tables.contents.set(content.hash, content);
  for (const job of (await upgraded())[name].jobs) c.tables.jobs.set(job.id, job);
  c.restart();
  const changes = specs.map((spec) => [spec.name, apply(c, spec).change]);
  expect(changes).toEqual(specs.map((spec) => [spec.name, CHANGED.includes(spec.name) ? "settings" : "none"]));
});
