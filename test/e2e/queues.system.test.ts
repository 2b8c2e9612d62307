import { expect } from "vitest";
import type { QueuesConfig } from "../../src/client/index.ts";
import { peak } from "../support/evidence.ts";
import {
  attemptStates,
  attemptsOf,
  expectClearError,
  expectIdle,
  HOUR_MS,
  outcome,
  range,
  story,
  submit,
} from "../support/stories.ts";
import { until } from "../support/until.ts";

story("work passes a held job only where it cannot delay it", { agents: { n1: { cpus: 4 } } }, async (c) => {
  const first = await submit(c.admin, { command: c.evidence.held(), cpus: 2, timeLimitMs: HOUR_MS });
  await c.evidence.started(first);
  const large = await submit(c.admin, { command: c.evidence.command(), cpus: 4, timeLimitMs: HOUR_MS });
  const long = await submit(c.admin, { command: c.evidence.command(), timeLimitMs: 2 * HOUR_MS });
  const short = await submit(c.admin, { command: c.evidence.command(), timeLimitMs: HOUR_MS / 2 });

  expect(await outcome(c.admin, short)).toBe("succeeded");
  const held = await c.admin.why(large);
  expect(held.hold).toEqual(["n1"]);
  expect(Date.parse(held.expectedStart!) - c.evidence.runs(first)[0]!.startMs).toBeCloseTo(HOUR_MS, -5);
  expect(await c.admin.why(long)).toMatchObject({ code: "behind", reason: expect.stringContaining(`${large}`) });

  c.evidence.open();
  expect(await outcome(c.admin, long)).toBe("succeeded");
  expect(c.evidence.runs().map((run) => run.job)).toEqual([first, short, large, long]);
});

story("preemptible work yields, with its grace and without using a retry", { agents: { n1: {} } }, async (c) => {
  const command = c.evidence.command(`(( BERTH_RESTART_COUNT == 0 )) || exit 0
    trap 'open warned; wait_for saved; exit 0' TERM; open ready; wait_for ever`);
  const filler = await submit(c.admin, { command, cpus: 2, preemptible: true, stopGraceMs: HOUR_MS });
  await c.evidence.opened("ready");

  const urgent = await submit(c.admin, { command: c.evidence.command(), cpus: 2 });
  await c.evidence.opened("warned");
  expect(await c.admin.why(urgent)).toMatchObject({ code: "preempting" });
  c.evidence.open("saved");

  expect(await outcome(c.admin, filler)).toBe("succeeded");
  expect(await attemptStates(c.admin, filler)).toEqual(["preempted", "succeeded"]);
  expect(c.evidence.runs().map((run) => run.job)).toEqual([filler, urgent, filler]);
  expect(peak(c.evidence.runs())).toBe(2);
});

function tree(maxCpus: Record<string, number>): QueuesConfig {
  const queues = Object.entries(maxCpus).map(([name, cpus]) => ({ name, max: { cpus } }));
  return { root: { name: "root", queues } };
}

story("queues can be changed under load", { agents: { n1: { cpus: 8 } } }, async (c) => {
  await c.admin.applyQueues(tree({ a: 2, b: 3, old: 1 }));
  const command = c.evidence.command("(( BERTH_TASK_INDEX % 100 )) || wait_for changed; sleep 0.01");
  const a = await submit(c.admin, { command, array: "1-100", queue: "root.a" });
  const b = await submit(c.admin, { command, array: "1-100", queue: "root.b" });
  const old = await submit(c.admin, { command, array: "99-101", queue: "root.old" });
  await c.evidence.started(old, 2);

  for (const step of range(1, 20)) {
    await c.evidence.started(b, step * 4);
    await c.admin.applyQueues(tree({ a: 1 + (step % 2), b: 3 - (step % 2) }));
  }
  const bad = c.sandbox.write(
    "bad.yaml",
    "partitions:\n  - name: default\n    queues:\n      - name: a\n        resources: { max: { vcore: many } }\n",
  );
  expectClearError(await c.berth("apply", "-f", bad), 2, /bad\.yaml:5/);
  expect(await c.admin.queues()).toMatchObject([
    { name: "root" },
    { name: "root.a", max: { cpus: 1 } },
    { name: "root.b", max: { cpus: 3 } },
    { name: "root.old", state: "draining" },
  ]);
  await expect(c.admin.submit({ command, queue: "root.old" })).rejects.toThrow(/root\.old/);

  c.evidence.open("changed");
  for (const job of [a, b, old]) expect(await outcome(c.admin, job)).toBe("succeeded");
  expect([a, b, old].map((job) => c.evidence.runs(job).length)).toEqual([100, 100, 3]);
  expect(peak(c.evidence.runs(a))).toBeLessThanOrEqual(2);
  expect(peak(c.evidence.runs(b))).toBeLessThanOrEqual(3);
  expect(peak(c.evidence.runs(old))).toBe(1);
  await until(async () => (await c.admin.queues()).every((queue) => queue.name !== "root.old"));
  await expectIdle(c);
});

story(
  "a quota holds across a restart, and raising it starts what waited",
  { agents: { n1: { cpus: 4 } } },
  async (c) => {
    await c.admin.applyQueues(tree({ team: 2 }));
    const job = await submit(c.admin, { command: c.evidence.held(), array: "1-4", queue: "root.team" });
    await c.evidence.started(job, 2);

    await c.server.restart();
    await until(async () => (await c.node("n1"))?.state === "ready");
    expect(await c.admin.why(job)).toMatchObject({ code: "quota", reason: expect.stringContaining("root.team") });
    expect(await attemptsOf(c.admin, job)).toHaveLength(2);

    await c.admin.applyQueues(tree({ team: 4 }));
    await c.evidence.started(job, 4);
  },
);
