import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { needsRoot } from "../support/needs.ts";
import { isAlive } from "../support/pids.ts";
import { expectClearError, outcome, outputOf, reaches, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

describe.runIf(needsRoot("to mount a small file system"))("a full disk", () => {
  story("refuses new work, keeps what it had, and recovers when there is room", { servers: 0 }, async (c) => {
    const disk = c.sandbox.path("disk");
    mkdirSync(disk);
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]);
    c.defer(() => execFileSync("umount", [disk]));
    await c.addServer({ dataDir: join(disk, "server") });
    await c.addAgent("n1");
    const running = await submit(c.admin, { command: c.evidence.command("wait_for full; echo kept") });
    await c.evidence.started(running);

    const ballast = join(disk, "ballast");
    expect(() => writeFileSync(ballast, Buffer.alloc(24 * 2 ** 20))).toThrow(/ENOSPC/);
    // The database may have room left inside its files.
    const accepted = [running];
    const refusal = await until(async () => {
      const env = { PADDING: randomBytes(50_000).toString("hex") };
      const result = await c.launch(["submit", "--", ...c.evidence.command()], { env }).done;
      if (result.code === 0) accepted.push(Number(result.stdout));
      return result.code !== 0 && result;
    });
    expectClearError(refusal, 1, /disk.*full|no (space|room)/i);
    c.evidence.open("full");
    await until(() => c.evidence.runs(running)[0]?.endMs);

    rmSync(ballast);
    accepted.push(await until(() => submit(c.admin, { command: c.evidence.command() })));
    for (const job of accepted) expect(await outcome(c.admin, job)).toBe("succeeded");
    expect((await c.admin.jobs()).map((job) => job.id).reverse()).toEqual(accepted);
    expect(new Set(c.evidence.runs().map((run) => run.job))).toEqual(new Set(accepted));
    expect(c.evidence.runs()).toHaveLength(accepted.length);
    expect((await outputOf(c.admin, running)).get(0)?.stdout).toBe("kept\n");
  });
});

story("a damaged database is refused and left as it is", {}, async (c) => {
  const job = await submit(c.admin, { command: ["true"] });
  await c.server.stop();
  const { dataDir } = c.server;
  const file = join(dataDir, readdirSync(dataDir).find((name) => /\.(db|sqlite)$/.test(name))!);
  const sound = readFileSync(file);

  const damages = [
    Buffer.from(sound).fill("not a database ", 0, 100),
    Buffer.from(sound).fill(0xa5, 4096),
    sound.subarray(0, sound.length / 2),
  ];
  for (const damaged of damages) {
    writeFileSync(file, damaged);
    const result = await c.sandbox.run(["server", "--data-dir", dataDir, "--listen", "127.0.0.1:0"]);
    expectClearError(result, 1, /damaged.*(backup|restore)/is);
    expect(readFileSync(file).equals(damaged)).toBe(true);
  }

  writeFileSync(file, sound);
  await c.server.start();
  expect(await c.admin.job(job)).toMatchObject({ state: "pending" });
});

story("a second server on a data directory is refused", { agents: { n1: {} } }, async (c) => {
  const second = await c.sandbox.run(["server", "--data-dir", c.server.dataDir, "--listen", "127.0.0.1:0"]);

  expectClearError(second, 1, /another|already|in use/i);
  expect(second.stderr).toContain(c.server.dataDir);
  expect(JSON.parse(readFileSync(join(c.server.dataDir, "server.json"), "utf8")).pid).toBe(c.server.pid);
  expect(await c.berth("run", "--", "echo", "unharmed")).toMatchObject({ code: 0, stdout: "unharmed\n" });
});

story("a restore keeps rotated tokens, and ended credentials", { agents: { n1: {} } }, async (c) => {
  await c.admin.removeNode("n1");
  await c.berth("token", "rotate", "join");
  const [token, backup] = [c.server.token("join"), c.sandbox.path("cluster.backup")];
  expect(await c.berth("backup", backup)).toMatchObject({ code: 0 });
  await c.server.kill();
  rmSync(c.server.dataDir, { recursive: true });
  expect(await c.sandbox.run(["restore", backup, "--data-dir", c.server.dataDir])).toMatchObject({ code: 0 });
  expect(c.server.token("join")).toBe(token);
  await c.server.start();

  const tokenFile = c.sandbox.write("rotated.token", token);
  await expect(c.addAgent("n1", { tokenFile })).rejects.toThrow("n1 was removed");
  await expect(c.addAgent("n2")).rejects.toThrow("been replaced");
  await c.addAgent("n2", { tokenFile });
});

story("a restore is a new incarnation, whose unfinished jobs wait to be resumed", { agents: { n1: {} } }, async (c) => {
  const ada = await c.addUser("ada");
  const done = await submit(ada, { command: ["seq", "20000"] });
  await ada.wait(done);
  const unfinished = await submit(ada, {
    command: c.evidence.command("(( BERTH_TASK_INDEX == 1 )) || wait_for restored"),
    array: "1-4",
  });
  const before = await c.evidence.started(unfinished, 3);
  const backup = c.sandbox.path("cluster.backup");
  expect(await c.berth("backup", backup)).toMatchObject({ code: 0 });
  await submit(ada, { name: "too-late", command: ["true"] });

  await c.server.kill();
  rmSync(c.server.dataDir, { recursive: true });
  expect(await c.sandbox.run(["restore", backup, "--data-dir", c.server.dataDir])).toMatchObject({ code: 0 });
  await c.server.start();

  await reaches(ada, unfinished, "suspended");
  await until(() => before.every((run) => !isAlive(run.pid)), { what: "the old incarnation's tasks to be stopped" });
  expect(await c.berth("run", "--cpus", "2", "--", "true")).toMatchObject({ code: 0 });
  expect(c.evidence.runs()).toHaveLength(3);
  expect(await ada.jobs({ name: "too-late" })).toEqual([]);
  expect((await outputOf(ada, done)).get(0)?.stdout).toBe(execFileSync("seq", ["20000"], { encoding: "utf8" }));

  c.evidence.open("restored");
  expect(await c.berth("resume", String(unfinished))).toMatchObject({ code: 0 });
  expect(await outcome(ada, unfinished)).toBe("succeeded");
  const completed = c.evidence.runs().filter((run) => run.endMs !== null);
  expect(completed.map((run) => run.index).sort()).toEqual([1, 2, 3, 4]);
});
