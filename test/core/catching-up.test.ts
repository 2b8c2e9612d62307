import { describe, expect, test } from "vitest";
import { scenario } from "./scenario.ts";
import { call, story } from "./workflow-story.ts";

const MANY = 600;

const many = (c, spec = {}) => {
  const ids = Array.from({ length: MANY }, () => c.trySubmit("a", spec, false).value.job.id);
  c.commit();
  return ids;
};
const inState = (c, ids, state) => ids.filter((id) => c.state(id) === state).length;
const withCompany = (c) => c.observe({ type: "present", user: "b" });
const setDisabled = (c, disabled) => c.do("admin", { type: "changeUser", name: "a", settings: { disabled } });

function inTurns(c) {
  for (let turn = 0; turn < 40; turn++) c.wait("50ms");
}

describe.each([
  ["in turns", inTurns],
  ["after a restart", (c) => c.restart()],
])("the rest follow %s", (_how, goOn) => {
  test("when a job with many dependants fails", () => {
    const c = scenario().join("n1", { cpus: 1 });
    const first = c.submit("a");
    const [after, afterAny] = [many(c, { after: [first] }), many(c, { afterAny: [first], cpus: 9 })];
    withCompany(c).exit(first, 1);
    expect(inState(c, after, "cancelled")).toBeLessThan(MANY / 3);
    expect(c.cluster.needsPastSinceMs).toBe(c.job(first).endedAtMs);
    // Half of them would be cancelled, and half would wait for its second run.
    expect(c.try("a", { type: "retry", job: first, tasks: null }).refusal.code).toBe("unavailable");
    goOn(c);
    expect(inState(c, after, "cancelled")).toBe(MANY);
    expect(c.job(after.at(-1)).reason).toBe(`job ${first}, which it waits for, failed`);
    expect(afterAny.flatMap((id) => c.job(id).waitsFor)).toEqual([]);
    expect(c.cluster.needsPastSinceMs).toBe(Number.POSITIVE_INFINITY);
    expect(c.do("a", { type: "retry", job: first, tasks: null }).reopened).toBe(1);
  });

  test("when the head of a long chain is cancelled", () => {
    const c = scenario();
    const chain = [c.submit("a")];
    while (chain.length < MANY) chain.push(c.trySubmit("a", { after: [chain.at(-1)] }, false).value.job.id);
    withCompany(c).cancel(chain[0]);
    expect(inState(c, chain, "cancelled")).toBeLessThan(MANY / 3);
    goOn(c);
    expect(inState(c, chain, "cancelled")).toBe(MANY);
  });

  test("when a large workflow is suspended and resumed, and none starts meanwhile", () => {
    const c = scenario();
    const w = story({ stages: [[call("a", { loop: { count: `${MANY}` } })]] }, {}, {}, { c });
    const runs = c.past.jobs.filter(({ step }) => step).map(({ id }) => id);
    withCompany(c).do("a", { type: "suspend", job: w.id });
    expect(inState(c, runs, "suspended")).toBeLessThan(MANY / 3);
    expect(c.why(runs.at(-1)).code).toBe("suspended");
    goOn(c.join("n1", { cpus: 4 }));
    expect([inState(c, runs, "suspended"), c.orders]).toEqual([MANY, []]);

    withCompany(c).do("a", { type: "resume", job: w.id });
    c.do("a", { type: "suspend", job: runs.at(-1) });
    expect(inState(c, runs, "suspended")).toBeGreaterThan(MANY / 3);
    goOn(c);
    expect(runs.filter((id) => c.state(id) === "suspended")).toEqual([runs.at(-1)]);
    expect(c.running()).toHaveLength(4);
  });

  test("when a user with many jobs is disabled and enabled, and none starts meanwhile", () => {
    const c = scenario().join("n1", { cpus: 1 });
    const jobs = many(c);
    const held = c.submit("a", { suspended: true });
    setDisabled(withCompany(c), true);
    expect(c.running().map(({ stopped }) => stopped)).toEqual([true]);
    expect(inState(c, jobs, "suspended")).toBeLessThan(MANY / 3);
    goOn(c.obey());
    expect([inState(c, jobs, "suspended"), c.running()]).toEqual([MANY, []]);

    setDisabled(withCompany(c), false);
    c.do("a", { type: "suspend", job: jobs.at(-1) });
    goOn(c);
    expect([...jobs, held].filter((id) => c.state(id) === "suspended")).toEqual([jobs.at(-1), held]);
    expect(c.running()).toHaveLength(1);
  });

  test("when they are enabled before all their jobs were suspended", () => {
    const c = scenario();
    const jobs = many(c);
    for (const disabled of [true, false]) setDisabled(withCompany(c), disabled);
    expect(c.why(jobs.at(-1)).code).not.toBe("suspended");
    goOn(c);
    expect(c.join("n1", { cpus: MANY }).running()).toHaveLength(jobs.length);
  });
});

test("a disabled user's workflow that has not had its turn makes no run, and one cancel ends it", () => {
  const c = scenario();
  many(c);
  const main = { stages: [[{ name: "nap", template: "nap" }], [call("a")]] };
  const [first, second] = [1, 2].map(() => story(main, { nap: { pause: { duration: "1s" } } }, {}, { c }));
  setDisabled(withCompany(c), true);
  c.do("admin", { type: "cancel", jobs: [second.id], tasks: null });
  inTurns(c);
  expect([first.job.state, second.job.state]).toEqual(["suspended", "cancelled"]);
  expect(c.past.jobs.filter(({ step }) => step)).toEqual([]);
});

test("a run that was resumed in a suspended workflow stops and goes on with its owner", () => {
  const w = story({ stages: [[call("a")]] }, {}, {}, { c: scenario() });
  const [{ id: run }] = w.c.past.jobs.filter(({ step }) => step);
  w.c.do("a", { type: "suspend", job: w.id });
  w.c.do("a", { type: "resume", job: run });
  const states = [true, false].map((disabled) => setDisabled(w.c, disabled) && [w.job.state, w.c.state(run)]);
  expect(states).toEqual([
    ["suspended", "suspended"],
    ["suspended", "pending"],
  ]);
});
