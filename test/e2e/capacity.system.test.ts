import { describe, expect } from "vitest";
import { peak } from "../support/evidence.ts";
import { needsRoot } from "../support/needs.ts";
import { attemptsOf, expectIdle, outcome, range, story, submit } from "../support/stories.ts";

story("30 clients at once never overbook a node", { agents: { n1: { cpus: 4 }, n2: { cpus: 3 } } }, async (c) => {
  const command = c.evidence.command("wait_for crowd; sleep 0.05");
  const clients = range(1, 30).map((n) =>
    c.berth("run", "--cpus", String(1 + (n % 3)), "--array", "1-3", "--", ...command),
  );
  // The first tasks stay until the nodes have been offered far more than they can take.
  await expect.poll(async () => (await c.admin.jobs()).length, { timeout: 120_000 }).toBeGreaterThanOrEqual(10);
  c.evidence.open("crowd");

  expect((await Promise.all(clients)).filter(({ code }) => code !== 0)).toEqual([]);
  const runs = c.evidence.runs();
  expect(runs).toHaveLength(90);
  expect(new Set(runs.map((run) => `${run.job}/${run.index}`)).size).toBe(90);
  expect(peak(runs.filter((run) => run.node === "n1"))).toBeOneOf([3, 4]);
  expect(peak(runs.filter((run) => run.node === "n2"))).toBe(3);
  await expectIdle(c);
});

story("tasks that run side by side get distinct GPUs", { agents: { n1: { cpus: 8, gpus: 4 } } }, async (c) => {
  const command = c.evidence.command("wait_for full; sleep 0.02");
  const singles = await submit(c.admin, { command, gpus: 1, array: "1-12", maxParallel: 2 });
  const pairs = await submit(c.admin, { command, gpus: 2, array: "1-6" });
  await c.evidence.started(singles, 2);
  await c.evidence.started(pairs);
  const none = await submit(c.admin, { command, env: { CUDA_VISIBLE_DEVICES: "0,1" } });
  c.evidence.open("full");
  for (const job of [singles, pairs, none]) expect(await outcome(c.admin, job)).toBe("succeeded");

  const devicesOf = (job: number) => c.evidence.runs(job).map((run) => new Set(run.gpus).size);
  expect(devicesOf(singles)).toEqual(Array(12).fill(1));
  expect(devicesOf(pairs)).toEqual(Array(6).fill(2));
  expect(devicesOf(none)).toEqual([0]);
  const runs = c.evidence.runs();
  const devices = [...new Set(runs.flatMap((run) => run.gpus))];
  expect(devices.map((device) => peak(runs, (run) => Number(run.gpus.includes(device))))).toEqual([1, 1, 1, 1]);
});

describe.runIf(needsRoot("to create cgroups"))("memory", () => {
  story("a task that passes its limit is killed, and its neighbour is not", { agents: { n1: {} } }, async (c) => {
    expect(await c.node("n1")).toMatchObject({ enforcesMemory: true });
    const memory = 64 * 2 ** 20;
    const neighbour = await submit(c.admin, { command: c.evidence.held(), memory });
    await c.evidence.started(neighbour);

    // tail keeps the whole of an unfinished line in memory.
    const hog = await submit(c.admin, { command: ["sh", "-c", "head -c 500M /dev/zero | tail >/dev/null"], memory });
    expect(await c.admin.wait(hog)).toMatchObject({ state: "failed", reason: "memory" });
    expect(await attemptsOf(c.admin, hog)).toMatchObject([{ state: "failed", reason: "memory" }]);

    c.evidence.open();
    expect(await outcome(c.admin, neighbour)).toBe("succeeded");
  });
});
