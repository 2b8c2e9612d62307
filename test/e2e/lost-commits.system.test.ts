import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newSandbox, stdoutOf } from "../cli/shared.ts";
import { isAlive, signal } from "../support/pids.ts";
import { expectClearError, reaches, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

const REFUSAL = /\d+ or more of its latest commits are missing.*restore FILE --force.*restore --accept-loss/s;

/** Returns what the log then holds. */
function zeroMiddleOfLog(dataDir: string): Buffer {
  const path = join(dataDir, "berth.db-wal");
  const log = readFileSync(path);
  const middle = Math.floor(log.length / 2);
  writeFileSync(path, log.fill(0, middle, middle + 4096));
  return log;
}

story("a hole in the log is refused, and accepting it gives out no id again and starts nothing", {}, async (c) => {
  const { dataDir } = c.server;
  await c.addUser("eve");
  const jobs = [];
  for (let n = 0; n < 40; n++) jobs.push(await submit(c.admin, { command: ["true"] }));
  await stdoutOf(c.berth("user", "remove", "eve"));
  await c.server.kill();
  const log = zeroMiddleOfLog(dataDir);
  const db = readFileSync(join(dataDir, "berth.db"));

  for (let n = 0; n < 2; n++)
    expectClearError(await c.sandbox.run(["server", "--data-dir", dataDir, "--listen", "127.0.0.1:0"]), 1, REFUSAL);
  expect(readFileSync(join(dataDir, "berth.db-wal")).equals(log)).toBe(true);
  expect(readFileSync(join(dataDir, "berth.db")).equals(db)).toBe(true);

  const said = await stdoutOf(c.sandbox.run(["restore", "--accept-loss", "--data-dir", dataDir]));
  expect(said).toMatch(/without \d+ later commits.*removed.*tokens.*are back/s);
  await c.server.start();
  await reaches(c.admin, jobs[0], "suspended");
  expect(new Set((await c.admin.jobs()).map(({ state }) => state))).toEqual(new Set(["suspended"]));
  expect(await submit(c.admin, { command: ["true"] })).toBeGreaterThan(1_000_000);
});

story("restore --force replaces a damaged database, and a stopped one can be copied", {}, async (c) => {
  const { dataDir } = c.server;
  const kept = await submit(c.admin, { command: ["true"] });
  await stdoutOf(c.berth("backup", "cluster.backup"));
  const restore = (...flags: string[]) => c.sandbox.run(["restore", "cluster.backup", "--data-dir", dataDir, ...flags]);
  const damages = [
    () => zeroMiddleOfLog(dataDir),
    () => writeFileSync(join(dataDir, "berth.db"), "not a database"),
    () => rmSync(join(dataDir, "berth.db")),
  ];
  for (const damage of damages) {
    for (let n = 0; n < 40; n++) await submit(c.admin, { command: ["true"] });
    await c.server.kill();
    damage();
    expectClearError(await restore(), 1, /damaged.*--force/s);
    expect(await stdoutOf(restore("--force"))).toContain("The damaged database is kept in");
    await c.server.start();
    expect((await c.admin.jobs()).map(({ id }) => id)).toEqual([kept]);
  }

  await c.server.stop();
  cpSync(dataDir, c.sandbox.path("copy"), { recursive: true });
  c.server.options.dataDir = c.sandbox.path("copy");
  await c.server.start();
  expect(await c.admin.jobs()).toHaveLength(1);
});

test("the local cluster tells of the loss, and goes on once it is accepted", async () => {
  const sandbox = newSandbox();
  const dataDir = join(sandbox.env.BERTH_HOME, "server");
  await stdoutOf(sandbox.run(["run", "--", "true"]));
  const { pid } = JSON.parse(readFileSync(join(dataDir, "server.json"), "utf8"));
  signal(pid, "SIGKILL");
  await until(() => !isAlive(pid));
  rmSync(join(dataDir, "berth.db-wal"));

  for (const command of [["run", "--", "true"], ["up"]]) expectClearError(await sandbox.run(command), 1, REFUSAL);
  await stdoutOf(sandbox.run(["restore", "--accept-loss"]));
  expect(await stdoutOf(sandbox.run(["run", "--", "echo", "again"]))).toBe("again\n");
});
