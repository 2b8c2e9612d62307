import { describe, expect, test } from "vitest";
import { FairQueue } from "../../src/core/collections/fair-queue.ts";
import { Throttle } from "../../src/core/state/throttle.ts";
import { FUEL_PER_MS } from "../../src/model/base/fuel.ts";
import { scenario } from "./scenario.ts";
import { call, story, workflowOf } from "./workflow-story.ts";

const COSTLY = "{{=len(filter(1..100000, # % 7 == int(item))) < 0}}";

/** A cluster on which `b` is about. */
function shared(settings = {}) {
  return scenario(settings).join("n1", { cpus: 4 }).observe({ type: "present", user: "b" });
}

describe("the throttle", () => {
  const ms = (count) => count * FUEL_PER_MS;

  function withCompany() {
    const throttle = new Throttle();
    for (const user of ["b", "a"]) throttle.notice(user, 0);
    return throttle;
  }

  function restAfter(throttle, workMs, nowMs) {
    throttle.notice("b", nowMs);
    throttle.charge("a", ms(workMs));
    throttle.endBatch(nowMs);
    return throttle.readyAtMs(["a"]) - nowMs - workMs;
  }

  test("gives a user who is alone whole batches and no rest", () => {
    const throttle = new Throttle();
    throttle.notice("a", 0);
    expect(throttle.fuelLeft("a", 0)).toBe(ms(50));
    throttle.charge("a", ms(500));
    throttle.endBatch(0);
    expect(throttle.fuelLeft("a", 0)).toBe(ms(50));
  });

  test("gives short turns in company, until the others have gone", () => {
    const throttle = withCompany();
    expect([throttle.fuelLeft("a", 0), throttle.fuelLeft("a", 300_000)]).toEqual([ms(3), ms(50)]);
    expect(restAfter(throttle, 3, 0)).toBe(6);
    expect([throttle.fuelLeft("a", 5), throttle.fuelLeft("b", 5)]).toEqual([0, ms(3)]);
  });

  test("pardons one overrun in five minutes, and makes the others rare", () => {
    const throttle = withCompany();
    const rests = [
      [30, 0],
      [30, 100],
      [100, 5000],
      [900, 20_000],
      [30, 300_000],
    ].map(([workMs, atMs]) => restAfter(throttle, workMs, atMs));
    expect(rests).toEqual([30, 3000, 10_000, 27_000, 30]);
  });
});

test("a fair queue keeps each user's order, and puts those who have had a turn last", () => {
  const queue = new FairQueue();
  for (const item of ["a1", "a2", "a3", "b1"]) queue.push(item[0], item);
  const [first, second] = queue.take("a", () => queue.sizeOf("a") > 1);
  queue.unshift("a", second);
  queue.rotate(["a"]);
  expect([first, ...queue.users().flatMap((user) => [...queue.take(user, () => true)])]).toEqual([
    "a1",
    "b1",
    "a2",
    "a3",
  ]);
});

describe("a workflow of costly conditions", () => {
  const main = (count) => ({ stages: [[call("a", { loop: { count }, when: COSTLY })]] });
  const skipped = (w) => w.job.workflow.skipped;

  test("lets others' work and its own cancel through, after a restart too", () => {
    const c = shared();
    const w = story(main("2000"), {}, {}, { c });
    for (let turn = 0; turn < 100 && skipped(w) === 0; turn++) c.wait("10ms");
    expect(skipped(w)).toBeLessThan(3);
    expect(c.state(c.submit("b"))).toBe("running");
    c.cancel(w.job.id);
    for (let turn = 0; turn < 200 && w.job.endedAtMs === null; turn++) c.wait("1s");
    expect(w.job.state).toBe("cancelled");
    expect(skipped(w)).toBeLessThan(2001);
  });

  test("ends a batch early even when nobody else is about", () => {
    const c = scenario().user("a");
    c.trySubmit("a", { workflow: workflowOf(main("40")) }, false);
    const perBatch = [];
    do {
      c.cluster.decide(c.past);
      perBatch.push(c.cluster.drain().changes.steps.filter(({ outcome }) => outcome === "Skipped").length);
    } while (perBatch.length < 3);
    expect(Math.min(...perBatch)).toBeGreaterThan(0);
    expect(Math.max(...perBatch)).toBeLessThan(5);
  });

  test("cannot multiply its budget by having many texts in one step", () => {
    const text = "{{=len(filter(1..100000, # % 7 == 0))}}";
    const w = story(
      { stages: [[call("a", { template: "many" })]] },
      { many: { run: { command: Array(1000).fill(text) } } },
    );
    expect(w.outcomes()).toEqual({ a: "Error" });
    expect(JSON.stringify([...w.c.tables.steps.values()])).toContain("expressions together take too much work");
  });
});

describe("a step keeps nothing that was not held to the limits", () => {
  const large = "{{=repeat('x', 1000000)}}";
  const stored = (w) => JSON.stringify(w.steps());

  test.for([
    ["a loop's format", { loop: { count: "5500", format: "{{=repeat('x', 100000)}}%d" } }, {}, "too much work"],
    ["inputs before one that fails", {}, { inputs: { a: { default: large }, b: { default: "{{=1/0}}" } } }, "by zero"],
    ["a mutex's name", {}, { mutexes: [large] }, "the name of a mutex"],
    ["a message", { loop: { list: "{{=sprig.fail(repeat('x', 9999))}}" } }, {}, "xxx"],
  ])("%s", ([, terms, template, message]) => {
    const w = story({ stages: [[call("a", terms)]] }, { work: { pause: {}, ...template } });
    expect(w.c.restart().state(w.id)).toBe("failed");
    expect(stored(w)).toContain(message);
    expect(stored(w).length).toBeLessThan(10_000);
  });
});

test("a schedule is refused for any one pattern that never matches, as each firing would search it in vain", () => {
  const schedule = { cron: ["@every 1s", "0 0 31 2 *"] };
  expect(() => scenario().submit("a", { name: "s", schedule })).toThrow("0 0 31 2 * never matches");
});

test("a cancel names no more tasks than one job can have, and cancelled tasks count towards a user's memory", () => {
  const c = scenario().user("a");
  const jobs = Array.from({ length: 15 }, () => c.submit("a", { array: 10_000_000 }));
  const cancel = (some) => c.cluster.request("a", { type: "cancel", jobs: some, tasks: [[2, 10_000_000, 1]] }, {});
  expect(cancel(jobs).refusal.message).toContain("too many tasks or ranges");
  expect(jobs.map((job) => cancel([job, job]).refusal?.code).slice(13)).toEqual([undefined, "over_limit"]);
});

test("many schedules that fall due at once take turns with others' work, and all fire", () => {
  const c = shared();
  for (let n = 0; n < 200; n++) c.trySubmit("a", { name: `s${n}`, cpus: 9, schedule: { cron: ["* * * * *"] } }, false);
  const theirs = c.submit("b", { name: "mine", schedule: { cron: ["* * * * *"] } });
  const fired = () => c.events.filter(({ type }) => type === "schedule.fired");
  c.wait("1m");
  expect(fired().length).toBeLessThan(30);
  expect(fired().map(({ job }) => job)).toContain(theirs);
  for (let turn = 0; turn < 40; turn++) c.wait("100ms");
  expect(fired()).toHaveLength(201);
});

test("a pass gives up on a user with thousands of jobs that cannot start, and later finds the one that can", () => {
  const c = shared({ fuelPerMs: 1000 });
  for (let n = 0; n < 1000; n++) c.trySubmit("a", { cpus: 9, timeLimitMs: 1000 + n }, false);
  for (const _pardonedAndNot of [1, 2]) c.wait("1s").exit(c.submit("a", { time: "1h" }));
  const [own, theirs] = [c.submit("a", { time: "2h" }), c.submit("b")];
  expect([c.state(own), c.state(theirs)]).toEqual(["pending", "running"]);
  expect(c.cluster.wakeAtMs).toBeLessThanOrEqual(c.nowMs + 61_000);
  expect(c.wait("61s").state(own)).toBe("running");
});

describe("all of a user's workflows together", () => {
  test("have no more runs going than the user may have jobs, and the rest wait", () => {
    const c = scenario({ maxLiveJobsPerUser: 6 }).join("n1", { cpus: 16 });
    const main = { stages: [[call("a", { loop: { count: "6" } })]] };
    const [first, second] = [1, 2].map(() => story(main, {}, {}, { c, suspended: true }));
    for (const { id } of [first, second]) c.do("a", { type: "resume", job: id });
    expect(c.restart().running()).toHaveLength(6);
    expect(c.why(second.job.id).reason).toContain("as many runs going as a user may");
    for (const _round of [1, 2]) c.exit(c.running(), 0, undefined, { outputs: { result: "" } });
    expect([first.job.state, second.job.state]).toEqual(["succeeded", "succeeded"]);
  });

  test("have about a million steps at most", () => {
    const c = shared();
    const main = { stages: [[call("a", { loop: { count: "240000" } })]] };
    const stories = [1, 2, 3, 4, 5].map(() => story(main, {}, {}, { c }));
    for (let turn = 0; turn < 20; turn++) c.wait("10s");
    expect(stories.map(({ job }) => job.state)).toEqual(["pending", "pending", "pending", "pending", "failed"]);
    expect(stories[4].job.reason).toContain("the live workflows of a would take more than");
  });
});

test("the waiting runs of a cancelled workflow are cancelled in turns, and none starts meanwhile", () => {
  const c = scenario();
  const w = story({ stages: [[call("a", { loop: { count: "600" } })]] }, {}, {}, { c });
  c.observe({ type: "present", user: "b" }).cancel(w.id);
  expect(w.job.counts.cancelled).toBeLessThan(100);
  c.join("n1", { cpus: 4 }).restart();
  expect(c.orders).toEqual([]);
  expect(w.job).toMatchObject({ state: "cancelled", counts: { cancelled: 600 } });
});

test("a task's own grace does not keep others from the room for more than an hour", () => {
  const c = scenario().join("n1", { cpus: 2 });
  const [own, volunteer] = [false, true].map((preemptible) => c.submit("a", { preemptible, stopGraceMs: 1e10 }));
  c.submit("b");
  c.cancel(own);
  const graceOf = (job) =>
    c.orders.find(({ type, attempt }) => type === "stop" && attempt === c.attempts(job)[0].id).graceMs;
  expect([graceOf(volunteer), graceOf(own)]).toEqual([3_600_000, 1e10]);
});

test("a user's reservations have a limited number of windows", () => {
  const c = scenario().join("n1", { cpus: 8 });
  c.user("a", { allowance: { nodes: 1, nodeTimeMs: 1e12 } });
  const reserve = (hour) => {
    const openings = Array.from({ length: 1000 }, (_, day) => c.nowMs + (day * 24 + hour) * 3_600_000);
    return c.tryReserve(`r${hour}`, { start: "now", by: "a", part: { cpus: 1 }, openings }).refusal?.message;
  };
  expect([1, 2, 3, 4, 5, 6].map(reserve).slice(4)).toEqual([undefined, expect.stringContaining("5000 windows")]);
});

test("millions of tasks are cancelled and retried by range", () => {
  const c = scenario();
  const job = c.submit("a", { array: "3-30000000:3" });
  c.cancel(job, [[10, 6_000_000, 2]]);
  expect(c.restart().job(job).counts).toMatchObject({ cancelled: 999_999, pending: 9_000_001 });
  expect(c.do("a", { type: "retry", job, tasks: [[0, 1200, 4]] }).reopened).toBe(100);
});

test("timers that outlive their jobs do not pile up", () => {
  const c = scenario().user("a");
  const startAt = "2090-01-01T00:00:00Z";
  const kept = c.submit("a", { startAt: "2030-01-02T00:00:00Z" });
  const jobs = Array.from({ length: 1500 }, () => c.trySubmit("a", { startAt }, false).value.job.id);
  c.do("a", { type: "cancel", jobs, tasks: null });
  expect(c.cluster.state.timers.heap.size).toBe(1);
  expect(c.join("n1").wait("1d").state(kept)).toBe("running");
});
