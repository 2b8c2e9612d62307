import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Leftovers } from "../../src/agent/launcher/processes/leftovers.ts";
import { execute, running } from "../interactive/support.ts";
import { TestCluster } from "../support/cluster.ts";
import { isAlive } from "../support/pids.ts";
import { attemptsOf, outcome, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { lines } from "./support.ts";

/** Far more work than fits in the moment that an idle process is given. */
const WORK = "for ((n = 0; n < 300000; n++)); do :; done";
const SPIN = "while :; do :; done";

it("does not count the time in which output is held against the grace", async ({ onTestFinished }) => {
  const writer = spawn("yes");
  onTestFinished(() => void writer.kill());
  const roots = [writer.pid!];
  const leftovers = new Leftovers({ lingerMs: 0, graceMs: 1 }, roots);
  let looks = 0;
  await until(() => leftovers.areOverdue(roots, true) || ++looks === 5);
  expect(leftovers.killed).toBeUndefined();
  await until(() => leftovers.areOverdue(roots, false));
  expect(leftovers.killed).toContain("still at work");
});

describe.each(["posix_spawn", "child_process"])("what a program leaves running, under %s", (spawner) => {
  const c = new TestCluster();
  const run = (script: string, ...flags: string[]) =>
    c.berth("run", "--stop-grace", "1h", ...flags, "--", "bash", "-c", script);
  beforeAll(() => c.start({ agents: { n1: { env: { BERTH_AGENT_SPAWNER: spawner } } } }));
  afterAll(() => c.destroy());

  it("finishes its work, and nothing is said", async () => {
    const script = `exec > >(text=$(cat); ${WORK}; echo "$text"); seq 3 | tee >(text=$(cat); ${WORK}; gzip >x.gz <<<"$text")`;
    expect(await run(script)).toEqual({ code: 0, stdout: lines(3), stderr: "" });
    expect(String(gunzipSync(readFileSync(c.sandbox.path("x.gz"))))).toBe(lines(3));
  });

  it("is killed without the grace if it is idle, which run says", async () => {
    const { code, stdout, stderr } = await run("sleep 10000 & echo $!");
    expect([code, isAlive(Number(stdout))]).toEqual([0, false]);
    expect(stderr).toMatch(/succeeded.*what it left running \("sleep"\) was killed for being idle/);
    const failed = await run("sleep 10000 & exit 3");
    expect(failed).toMatchObject({ code: 3, stderr: expect.stringMatching(/exited with code 3.*"sleep"/) });
  });

  it("is told of although it has dropped its variables", async () => {
    expect((await run("env -i sleep 10000 &")).stderr).toContain("killed for being idle");
  });

  it("is killed after the grace if it works on", async () => {
    const { code, stderr } = await run(`${SPIN} &`, "--stop-grace", "1s");
    expect(code).toBe(0);
    expect(stderr).toContain('("bash") was killed while still at work, after the stop grace of 1s');
  });

  it("is told of when a stop cuts its work short", async () => {
    const script = `echo $$ > ${c.sandbox.path("leader")}; ${SPIN} &`;
    const job = await submit(c.admin, { command: ["bash", "-c", script], stopGraceMs: 3_600_000 });
    const leader = await until(() => Number(readFileSync(c.sandbox.path("leader"), "utf8")));
    await until(() => !isAlive(leader));
    // A second task's end shows that the launcher has seen the first one's.
    await run("true");
    await c.admin.cancel(job);
    await outcome(c.admin, job);
    expect((await attemptsOf(c.admin, job))[0]?.message).toContain("was killed because the task was stopped");
  });

  it("is told of for a task of an array", async () => {
    const { code, stderr } = await run("if ((BERTH_TASK_INDEX == 2)); then sleep 10000 & fi", "--array", "1-3");
    expect([code, stderr.match(/task \d+: .*"sleep"/g)]).toEqual([0, [expect.stringContaining("task 2")]]);
  });

  it("is treated alike when a further process leaves it", async () => {
    const job = await running(c.admin, { stopGraceMs: 3_600_000 });
    const worked = await execute(c.admin, job, "", { command: ["bash", "-c", `(${WORK}; echo done) &`] });
    expect(worked).toMatchObject({ exitCode: 0, stdout: "done\n", message: null });
    expect((await execute(c.admin, job, "sleep 10000 &")).message).toContain("killed for being idle");
  });

  it("waits for a reader that is slow", async () => {
    const job = await running(c.admin, { stopGraceMs: 3_600_000 });
    const bytes = 64 * 1024 * 1024;
    const command = ["sh", "-c", `head -c ${bytes} /dev/zero & touch ${c.sandbox.path("started")}`];
    const guest = await c.admin.exec(job, { command });
    guest.stderr.resume();
    await until(() => readFileSync(c.sandbox.path("started")));
    // By the end of these, an idle process would have been killed.
    for (let turn = 0; turn < 3; turn++) await run("sleep 10000 &");
    let read = 0;
    for await (const chunk of guest.stdout) read += chunk.length;
    expect([read, (await guest.exited).message]).toEqual([bytes, null]);
  });
});
