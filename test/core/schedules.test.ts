import { expect, test } from "vitest";
import { scenario, T0 } from "./scenario.ts";

function scheduled(schedule, rest = {}) {
  const c = scenario();
  const id = c.submit("a", { name: "s", schedule, ...rest });
  const fired = () =>
    c.events.flatMap(({ type, dueAtMs }) =>
      type === "schedule.fired" ? new Date(dueAtMs).toISOString().slice(5, 16) : [],
    );
  return { c, id, fired };
}

test("one run catches up for a whole outage, and a restart repeats none", () => {
  const { c, fired } = scheduled({ cron: ["* * * * *"], overlap: "allow" });
  c.wait("1m").restart().skip("300d").restart().restart();
  expect(fired()).toEqual(["01-01T00:01", "10-28T00:01"]);
});

test("a run that would be too late is not made", () => {
  const { c, id, fired } = scheduled({ cron: ["@hourly"], catchUpMs: 60_000 });
  c.wait("1h2m");
  expect([fired(), c.why(id).details]).toEqual([[], ["the last occurrence made no run: it was missed by 2m"]]);
});

test.each([
  ["skip", ["pending"]],
  ["allow", ["pending", "pending"]],
  ["replace", ["cancelled", "pending"]],
])("an overlap under %s", (overlap, states) => {
  const { c, id } = scheduled({ cron: ["@hourly"], overlap });
  c.wait("1h").restart().wait("1h");
  expect(c.past.jobs.flatMap(({ parent, state }) => (parent === id ? state : []))).toEqual(states);
});

test.each([
  ["skipped", "2030-03-30T12:00Z", ["03-31T01:00", "04-01T00:30"]],
  ["repeated", "2030-10-26T12:00Z", ["10-27T00:30", "10-28T01:30"]],
])("a local time that is %s runs once", (_, from, expected) => {
  const c = scenario().wait(`${Date.parse(from) - T0}ms`);
  c.submit("a", { name: "s", schedule: { cron: ["30 2 * * *"], timeZone: "Europe/Stockholm", overlap: "allow" } });
  for (let step = 0; step < 96; step++) c.wait("30m");
  expect(
    c.events.flatMap(({ type, atMs }) => (type === "schedule.fired" ? new Date(atMs).toISOString().slice(5, 16) : [])),
  ).toEqual(expected);
});

test("applying it again changes it in place, and loses no run that is due", () => {
  const { c, id, fired } = scheduled({ cron: ["@hourly"] });
  const again = (command) => c.trySubmit("a", { name: "s", schedule: { cron: ["@hourly"] }, command }).value;
  expect(again(["true"]).change).toBe("none");
  c.skip("1h");
  expect(again(["false"])).toMatchObject({ change: "settings", job: { id } });
  expect(fired()).toHaveLength(1);
  expect(c.content(c.job(id + 1).definition.payload).commands).toEqual([["false"]]);
});

test("a suspended schedule makes no run, and none when it is resumed", () => {
  const { c, id, fired } = scheduled({ cron: ["@hourly"] }, { suspended: true });
  c.wait("90m").do("a", { type: "resume", job: id });
  c.wait("30m");
  expect(fired()).toEqual(["01-01T02:00"]);
});

test("its runs share an application id by generation", () => {
  const { c } = scheduled({ cron: ["@hourly"] }, { app: "x" });
  c.join("n1").wait("1h");
  c.exit(c.running()).wait("30m").restart().wait("30m");
  expect(c.apps()).toEqual(["a/x#1 completed", "a/x#2 running"]);
});

test("its condition sees the last run, and its end condition ends it", () => {
  const when =
    "{{= cronworkflow.lastScheduledTime == nil || (now() - cronworkflow.lastScheduledTime).Seconds() > 150 }}";
  const { c, id, fired } = scheduled({ cron: ["* * * * *"], when, until: "{{=cronworkflow.succeeded >= 2}}" });
  c.join("n1");
  for (let minute = 0; minute < 10; minute++) c.wait("1m").exit(c.running());
  expect([fired(), c.state(id)]).toEqual([["01-01T00:01", "01-01T00:04"], "succeeded"]);
});
