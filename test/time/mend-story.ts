import { expect } from "vitest";
import { expectClearError, HOUR_MS, inMs, outcome, reaches, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { clusterWithClock, DAY_MS, expectTime, logs, stateOf } from "./support.ts";

/** A server starts with its clock 40 days ahead, works for a while, and is mended once the clock is right. */
export async function mendStory(database?: string): Promise<void> {
  const { cluster, clock, ended, tomorrows } = await clusterWithClock({ database });
  const { server, admin, sandbox } = cluster;
  const mend = (...flags: string[]) =>
    cluster.berth("mend-time", "--data-dir", server.dataDir, ...(database ? ["--database", database] : []), ...flags);
  const gated = { command: ["sh", "-c", 'until [ -e "$0" ]; do sleep 0.05; done', sandbox.path("gate")] };
  const part = { cpus: 1, durationMs: 3 * DAY_MS };
  const earlier = await admin.job(ended);
  const begunBefore = await submit(admin, gated);
  const cron = [`0 ${(new Date().getUTCHours() + 12) % 24} * * *`];
  const daily = await submit(admin, { name: "daily", command: ["true"], schedule: { cron, timeZone: "UTC" } });
  const { nextAt } = (await admin.job(daily)).schedule!;
  const distant = await submit(admin, { command: ["true"], startAt: inMs(50 * DAY_MS) });
  const booked = await admin.reserve({ name: "booked", start: inMs(39 * DAY_MS), ...part });
  const bound = await submit(admin, { command: ["true"], reservation: "booked" });
  await reaches(admin, begunBefore, "running");

  await server.stop();
  clock.reboot(40 * DAY_MS);
  await server.start();
  // PostgreSQL's clock has not moved, so there the jump has to last.
  if (database) clock.sleep(5 * 60_000);
  for (const job of [tomorrows, bound, "daily-1"]) await until(async () => (await outcome(admin, job)) === "succeeded");
  await admin.reserve({ name: "at-once", start: "now", ...part });
  const begunAfter = await submit(admin, { ...gated, timeLimitMs: HOUR_MS });
  await reaches(admin, begunAfter, "running");
  clock.step(Date.now() - clock.nowMs());
  await logs(server, "berth mend-time");

  expectClearError(await mend(), 1, /in use/);
  await server.stop();
  const foreseen = JSON.parse((await mend("--dry-run", "--json")).stdout);
  expect([foreseen.mended, Math.round(foreseen.aheadMs / DAY_MS)]).toEqual([false, 40]);
  expect((await mend()).stdout).toMatch(/^Set cluster time back by (39d23h|40d)/);
  expect(JSON.parse((await mend("--json")).stdout)).toMatchObject({ mended: false, aheadMs: 0 });
  await server.start();

  await expectTime(cluster);
  expect(await admin.job(ended)).toEqual(earlier);
  const times = (await admin.events({ after: 0, limit: 1000 })).map(({ at }) => Date.parse(at));
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(times.at(-1)).toBeLessThanOrEqual(Date.now());
  expect((await admin.job(daily)).schedule).toMatchObject({ runs: 1, nextAt });
  expect(await stateOf(cluster, distant)).toBe("pending");
  expect(await admin.reservations()).toMatchObject([
    { name: "at-once", state: "active" },
    { name: "booked", state: "waiting", start: booked.start },
  ]);
  sandbox.write("gate", "");
  expect([await outcome(admin, begunBefore), await outcome(admin, begunAfter)]).toEqual(["succeeded", "succeeded"]);
  const [usage] = await admin.usage();
  expect(usage).toMatchObject({ attempts: 6, cpuHours: expect.closeTo(0, 0) });
  expect(await admin.audit()).toMatchObject({ ok: true, violations: [] });

  clock.sleep(DAY_MS);
  await until(async () => (await outcome(admin, "daily-2")) === "succeeded");
  expect(await admin.audit()).toMatchObject({ ok: true, violations: [] });
}
