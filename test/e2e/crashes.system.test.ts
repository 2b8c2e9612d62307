import { expect } from "vitest";
import type { TestCluster } from "../support/cluster.ts";
import { peak } from "../support/evidence.ts";
import { isAlive } from "../support/pids.ts";
import { attemptStates, expectIdle, nodeReaches, outcome, outputOf, range, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

const victims = {
  "the server": (c: TestCluster) => [c.server],
  "the agent": (c: TestCluster) => [c.agent("n1")],
  "both server and agent": (c: TestCluster) => [c.server, c.agent("n1")],
};

for (const [who, daemonsOf] of Object.entries(victims)) {
  story(`SIGKILL of ${who} in mid-array runs each of 2,000 tasks once`, { agents: { n1: { cpus: 8 } } }, async (c) => {
    // Task 7 is sure to end during the outage, and the last hundred are sure to end after the kill.
    const command = c.evidence.command(`i=$BERTH_TASK_INDEX
      if (( i == 7 || i > 1900 )); then wait_for outage; fi
      echo "out $i"; echo "err $i" >&2; exit $(( i % 7 ? 0 : 1 + i % 100 ))`);
    const job = await submit(c.admin, { command, array: "1-2000" });
    await c.evidence.started(job, 700);

    await Promise.all(daemonsOf(c).map((daemon) => daemon.kill()));
    c.evidence.open("outage");
    await until(() => c.evidence.runs().find((run) => run.index === 7)?.endMs);
    expect(c.evidence.runs().length).toBeLessThan(2000);
    await Promise.all(daemonsOf(c).map((daemon) => daemon.start()));
    expect(await outcome(c.admin, job)).toBe("failed");

    const indices = range(1, 2000);
    const runs = c.evidence.runs();
    expect(runs.map((run) => run.index).sort((a, b) => a - b)).toEqual(indices);
    expect(peak(runs)).toBeLessThanOrEqual(8);
    const { tasks } = await c.admin.job(job, { tasks: 2000 });
    const exitCodes = tasks.map((task) => task.attempts.map((attempt) => attempt.exitCode));
    expect(exitCodes).toEqual(indices.map((i) => [i % 7 ? 0 : 1 + (i % 100)]));
    const output = await outputOf(c.admin, job);
    expect(indices.map((i) => output.get(i))).toEqual(
      indices.map((i) => ({ stdout: `out ${i}\n`, stderr: `err ${i}\n` })),
    );
    await expectIdle(c);
  });
}

story("submissions that a crash interrupts each take effect once", { agents: { n1: { cpus: 8 } } }, async (c) => {
  const acknowledged: number[] = [];
  let submitting = true;
  const submitters = range(1, 8).map(async () => {
    while (submitting) acknowledged.push(await submit(c.admin, { command: c.evidence.command() }));
  });
  for (const _ of range(1, 3)) {
    const before = acknowledged.length;
    await until(() => acknowledged.length > before + 20);
    await c.server.restart();
  }
  submitting = false;
  await Promise.all(submitters);
  await until(async () => (await c.admin.jobs({ live: true })).length === 0);

  const sorted = (ids: number[]) => ids.toSorted((a, b) => a - b);
  const succeeded = await c.admin.jobs({ state: ["succeeded"], limit: 10_000 });
  expect(sorted(succeeded.map((job) => job.id))).toEqual(sorted(acknowledged));
  expect(sorted(c.evidence.runs().map((run) => run.job))).toEqual(sorted(acknowledged));
});

story("a killed launcher's tasks are cleaned up before they run again", { agents: { n1: {} } }, async (c) => {
  const pidFile = c.sandbox.path("first.pid");
  const command = c.evidence.command(`
    if (( BERTH_RESTART_COUNT == 0 )); then echo $$ > ${pidFile}; open ready; wait_for ever; fi
    gone $(< ${pidFile})`);
  const job = await submit(c.admin, { command });
  const once = await submit(c.admin, { command: c.evidence.held(), atMostOnce: true });
  await c.evidence.opened("ready");
  const [onlyRun] = await c.evidence.started(once);

  await c.agent("n1").killLauncher();

  expect(await outcome(c.admin, job)).toBe("succeeded");
  expect(await attemptStates(c.admin, job)).toEqual(["lost", "succeeded"]);
  expect(await c.admin.wait(once)).toMatchObject({ state: "failed", reason: "lost" });
  expect(isAlive(onlyRun.pid)).toBe(false);
  expect(c.evidence.runs(once)).toHaveLength(1);
  await expectIdle(c);
});

story("a lost node's work moves, and the node returns clean", { nodeTimeout: "5s" }, async (c) => {
  const link = await c.relay();
  await c.addAgent("far", { server: link.url, label: ["site=far"] });
  const moving = await submit(c.admin, { command: c.evidence.command("[ $BERTH_NODE = near ] || wait_for ever") });
  const once = await submit(c.admin, { command: c.evidence.held("ever"), atMostOnce: true });
  const stale = [...(await c.evidence.started(moving)), ...(await c.evidence.started(once))].map((run) => run.pid);
  await c.addAgent("near");

  link.stall();
  await nodeReaches(c, "far", "lost");
  expect(await outcome(c.admin, moving)).toBe("succeeded");
  expect(await attemptStates(c.admin, moving)).toEqual(["lost", "succeeded"]);
  expect(await c.admin.wait(once)).toMatchObject({ state: "failed", reason: "lost" });
  expect(stale.filter(isAlive)).toEqual(stale);

  const next = await submit(c.admin, { command: c.evidence.command(`gone ${stale.join(" ")}`), on: { site: "far" } });
  link.mend();
  expect(await outcome(c.admin, next)).toBe("succeeded");
  expect(c.evidence.runs(moving).map((run) => run.node)).toEqual(["far", "near"]);
  expect(c.evidence.runs(once)).toHaveLength(1);
  await expectIdle(c);
});

story("a time limit holds while server and agent are both away", { agents: { n1: {} } }, async (c) => {
  const job = await submit(c.admin, { command: c.evidence.held("ever"), timeLimitMs: 2000 });
  const [run] = await c.evidence.started(job);

  await Promise.all([c.server.kill(), c.agent("n1").kill()]);
  await until(() => !isAlive(run.pid));
  await Promise.all([c.server.start(), c.agent("n1").start()]);

  expect(await c.admin.wait(job)).toMatchObject({ state: "failed", reason: "timeout" });
});
