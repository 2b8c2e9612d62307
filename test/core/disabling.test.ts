import { describe, expect, test } from "vitest";
import { scenario } from "./scenario.ts";
import { call, story } from "./workflow-story.ts";

const setDisabled = (c, name, disabled) => c.do("admin", { type: "changeUser", name, settings: { disabled } });

describe("disabling a user", () => {
  test("stops their tasks with a short grace, starts none, and refuses their requests", () => {
    const c = scenario().join("n1", { cpus: 2 });
    const job = c.submit("a", { array: 5, stopGraceMs: 3_600_000 });
    const other = c.submit("b");
    setDisabled(c, "a", true);
    expect(c.orders.filter(({ type }) => type === "stop").map(({ graceMs }) => graceMs)).toEqual([3000, 3000]);
    expect(c.obey().restart().runningBy("user")).toEqual({ b: 1 });
    expect(c.exit(other).running()).toEqual([]);
    expect(c.why(job).reason).toBe("its owner, a, is disabled");
    expect(c.trySubmit("a").refusal.code).toBe("unauthenticated");
    expect(c.try("admin", { type: "resume", job }).refusal.message).toContain("disabled");
  });

  test("loses nothing: enabling resumes their work, but not what they had suspended themselves", () => {
    const c = scenario().join("n1", { cpus: 1 });
    const [running, paused] = [c.submit("a"), c.submit("a")];
    c.do("a", { type: "suspend", job: paused });
    setDisabled(c, "a", true);
    c.obey().restart();
    setDisabled(c, "a", false);
    c.exit(running);
    expect([c.state(running), c.state(paused)]).toEqual(["succeeded", "suspended"]);
  });

  test("stops their schedules and workflows", () => {
    const c = scenario().join("n1", { cpus: 4 });
    const w = story({ stages: [[call("one")], [call("two")]] }, {}, {}, { c });
    c.submit("a", { name: "often", schedule: { cron: ["* * * * *"] } });
    setDisabled(c, "a", true);
    const jobs = c.events.filter(({ type }) => type === "job.submitted").length;
    expect(c.obey().wait("5m").running()).toEqual([]);
    expect(c.events.filter(({ type }) => type === "job.submitted")).toHaveLength(jobs);
    setDisabled(c, "a", false);
    expect(w.end("one").end("two").job.state).toBe("succeeded");
  });

  test("the last administrator who is enabled cannot be disabled", () => {
    const c = scenario().user("second", { admin: true });
    setDisabled(c, "second", true);
    expect(c.try("admin", { type: "changeUser", name: "admin", settings: { disabled: true } }).ok).toBe(false);
  });
});

test("someone who is given a removed user's name owns nothing of theirs", () => {
  const c = scenario().join("n1", { cpus: 1 });
  const old = c.submit("a");
  c.do("a", { type: "setSecret", name: "KEY", sealed: "x" });
  c.exit(old, 1).do("admin", { type: "removeUser", name: "a" });
  c.user("a").restart();
  expect(c.cluster.secrets("a")).toEqual([]);
  expect(c.try("a", { type: "retry", job: old, tasks: null }).refusal.code).toBe("forbidden");
  expect(c.try("admin", { type: "retry", job: old, tasks: null }).refusal.message).toContain("removed");
  const own = c.submit("a");
  expect(c.exit(own, 1).try("a", { type: "retry", job: own, tasks: null }).ok).toBe(true);
});
