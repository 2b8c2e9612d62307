import { expect } from "vitest";
import { eventsOf, expectClearError, HOUR_MS, story } from "../support/stories.ts";
import { until } from "../support/until.ts";

/** Faults that recur in other schedulers on unusual times, numbers and ids. */

story(
  "a recurring reservation has one window for each day, over clock changes and restarts (Nomad 5410, Argo 2328)",
  { agents: { n1: {} } },
  async (c) => {
    // In 2060 Berlin's clocks skip 02:30 on 28 March, and show it twice on 31 October.
    const nightly = (name: string, start: string, until: string) => {
      const repeat = { cron: "30 2 * * *", timeZone: "Europe/Berlin", until };
      return c.admin.reserve({ name, start, durationMs: HOUR_MS / 4, nodes: 1, repeat });
    };
    const spring = await nightly("spring", "2060-03-27T12:00:00Z", "2060-03-30T12:00:00Z");
    const autumn = await nightly("autumn", "2060-10-30T12:00:00Z", "2060-11-02T12:00:00Z");
    expect(spring).toMatchObject({ start: "2060-03-28T01:00:00.000Z", windows: 3 });
    expect(autumn).toMatchObject({ start: "2060-10-31T00:30:00.000Z", windows: 3 });
    await c.admin.reserve({ name: "today", start: "now", durationMs: HOUR_MS, nodes: 1 });
    await until(async () => (await eventsOf(c.admin, "reservation.opened")).length > 0);
    const before = await c.admin.reservations();

    await c.server.restart();

    expect(await c.admin.reservations()).toEqual(before);
    expect(await eventsOf(c.admin, "reservation.opened")).toHaveLength(1);
  },
);

story("a huge quota works, or is refused with the reason (Volcano 5844)", { agents: { n1: {} } }, async (c) => {
  const apply = (max: string) => {
    const queue = `{ name: default, submitacl: "*", resources: { max: { vcore: "${max}", memory: "${max}" } } }`;
    const file = c.sandbox.write("queues.yaml", `partitions: [{ name: default, queues: [${queue}] }]`);
    return c.berth("apply", "-f", file);
  };

  expect(await apply(String(2n ** 63n - 1n))).toMatchObject({ code: 0 });
  expect(await c.berth("run", "--cpus", "2", "--memory", "64M", "--", "true")).toMatchObject({ code: 0 });

  expectClearError(await apply(String(2n ** 64n)), 2, /queues\.yaml:1.*does not fit 64 bits/);
  expect(await c.berth("run", "--cpus", "2", "--memory", "64M", "--", "true")).toMatchObject({ code: 0 });
});

story("a dependency on an unknown job, and a cancel of one, are refused (Slurm 22.05)", {}, async (c) => {
  const known = (await c.berth("submit", "--", "true")).stdout.trim();

  expectClearError(await c.berth("submit", "--after", "999", "--", "true"), 1, /999/);
  expectClearError(await c.berth("submit", "--after-any", "999", "--", "true"), 1, /999/);
  expectClearError(await c.berth("cancel", known, "999"), 1, /999/);

  expect(await c.admin.jobs()).toMatchObject([{ id: Number(known), state: "pending" }]);
});
