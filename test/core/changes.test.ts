import { describe, expect, test } from "vitest";
import { ms, scenario } from "./scenario.ts";

const change = (c, user, job, terms) => c.try(user, { type: "change", job, terms });

describe("a change", () => {
  test("of priority or --max-parallel takes effect at once", () => {
    const c = scenario();
    const [first, second] = [c.submit("ann", { array: 3 }), c.submit("ann", { array: 3, maxParallel: 1 })];
    change(c, "ann", second, { priority: 1 });
    expect(c.join("n1", { cpus: 2 }).runningBy("id")).toEqual({ [first]: 1, [second]: 1 });
    change(c, "ann", second, { maxParallel: null });
    expect(c.exit(first).runningBy("id")).toEqual({ [second]: 2 });
    expect(change(c, "bob", second, { priority: 2 }).refusal.code).toBe("forbidden");
  });

  test("of queue meets that queue's rules, and waits for running tasks", () => {
    const c = scenario().queues([
      { name: "a" },
      { name: "b", maxTimeMs: ms("1h") },
      { name: "c", submit: { users: ["bob"] } },
    ]);
    const id = c.submit("ann", { queue: "a" });
    expect(change(c, "ann", id, { queue: "c" }).refusal.code).toBe("forbidden");
    expect(change(c, "ann", id, { queue: "b" }).value).toMatchObject({ queue: "root.b", timeLimitMs: ms("1h") });
    c.join("n1").restart();
    expect(c.cluster.queues().map(({ jobs, used }) => jobs + used.cpus)).toEqual([2, 0, 2, 0]);
    expect(change(c, "ann", id, { queue: "a" }).refusal.message).toContain("1 task charged to root.b");
  });

  test("of time reaches the launcher, also one that was away, but never into a reservation", () => {
    const c = scenario().join("n1");
    const id = c.submit("ann", { time: "10m" });
    c.reserve("r", { start: "1h" });
    expect(change(c, "admin", id, { timeLimitMs: ms("2h") }).refusal.message).toMatch(
      /reservation r has n1.*fits is 59m/,
    );
    change(c.cut("n1"), "ann", id, { timeLimitMs: ms("50m") });
    expect(c.restart().hello("n1").orders.at(-1)).toMatchObject({ type: "limit", timeLimitMs: ms("50m") });
    expect(c.tryReserve("sooner", { start: "20m", duration: "1m" }).ok).toBe(false);
    expect(change(c.wait("2s"), "ann", id, { timeLimitMs: 1000 }).refusal.message).toContain("has run for 2s");
  });

  test("of time leaves room for the warning, as a queue's default must", () => {
    const c = scenario()
      .queues([{ name: "default", defaultTimeMs: ms("5m") }])
      .join("n1");
    const warning = { signal: "SIGUSR1", leadMs: ms("5m") };
    expect(c.trySubmit("ann", { warning }).refusal.message).toMatch(/5m ahead needs.*root.default gives/);
    const id = c.submit("ann", { warning, time: "1h" });
    expect(change(c, "ann", id, { timeLimitMs: ms("1m") }).refusal.message).toContain("longer than that, not 1m");
    expect(change(c, "ann", id, { queue: "typo" }).refusal.message).toContain("there is no queue root.typo");
  });

  test("of time is no way past a hold", () => {
    const c = scenario().join("n1", { cpus: 2 });
    c.submit("ann", { time: "1h" });
    const large = c.submit("bob", { cpus: 2 });
    const short = c.wait("1s").submit("cy", { time: "10m" });
    expect(change(c, "cy", short, { timeLimitMs: ms("30m") }).ok).toBe(true);
    expect(change(c, "cy", short, { timeLimitMs: ms("2h") }).refusal.message).toContain(`ahead of job ${large}`);
  });
});

test("--max-failures lets running tasks end, starts no more, and a retry brings the rest back", () => {
  const c = scenario().join("n1", { cpus: 2 });
  const id = c.submit("ann", { array: 6, maxFailures: 1 });
  c.exit(c.running()[0], 1);
  expect(c.restart().running()).toHaveLength(1);
  expect(c.exit(id).job(id)).toMatchObject({ state: "failed", counts: { succeeded: 1, failed: 1, cancelled: 4 } });
  expect(c.do("ann", { type: "retry", job: id, tasks: null }).reopened).toBe(5);
  expect(c.exit(id).exit(id).exit(id).state(id)).toBe("succeeded");
});

test("--requeue-on-timeout starts a gang again, and uses no retry", () => {
  const c = scenario().join("n1").join("n2");
  const id = c.submit("ann", { nodes: 2, time: "1m", requeueOnTimeout: true });
  c.exit(id, 143, "timeout").exit(id, 143, "timeout");
  expect(c.running().map(({ restartCount }) => restartCount)).toEqual([2, 2]);
  expect(c.exit(id, 1).state(id)).toBe("failed");
});

test("a preemption comes with its warning, a cancel without; the grace is the queue's", () => {
  const c = scenario()
    .queues([{ name: "default", defaultGraceMs: 5000 }])
    .join("n1");
  const id = c.submit("ann", { preemptible: true, warning: { signal: "SIGUSR1", leadMs: 60_000 } });
  c.submit("bob");
  c.cancel(id);
  const stops = c.orders.filter(({ type }) => type === "stop").map(({ graceMs, warn }) => [graceMs, warn]);
  expect(stops).toEqual([
    [5000, true],
    [5000, undefined],
  ]);
});

test("a requeue that its node never confirms ends as lost, since the task may still be running", () => {
  const c = scenario().join("n1");
  const job = c.submit("ann");
  c.cut("n1").do("ann", { type: "requeue", job, tasks: null });
  expect([c.wait("31s").attempts(job)[0].state, c.state(job)]).toEqual(["lost", "pending"]);
});
