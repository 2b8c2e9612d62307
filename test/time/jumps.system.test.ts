import { expect, test } from "vitest";
import { eventsOf, HOUR_MS, outcome } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { mendStory } from "./mend-story.ts";
import { clusterWithClock, DAY_MS, expectTime, logs, stateOf } from "./support.ts";

test("nothing is pruned or fired while the clock is ahead, through a restart too, and time is right afterwards", async () => {
  const { cluster, clock, ended, tomorrows } = await clusterWithClock();
  const { server, admin } = cluster;
  const history = await admin.events();
  clock.step(40 * DAY_MS);
  await logs(server, "the clock has jumped forward");
  await expectTime(cluster);
  await server.restart();
  await logs(server, "the clock has jumped forward", 2);
  await expectTime(cluster);
  clock.step(-40 * DAY_MS);
  await logs(server, "the clock has come back");

  await expectTime(cluster);
  expect(server.log()).toContain('"by":"40d"');
  expect([await stateOf(cluster, ended), await stateOf(cluster, tomorrows)]).toEqual(["succeeded", "pending"]);
  expect(await admin.events({ after: 0, limit: history.length })).toEqual(history);
  expect(await admin.audit()).toMatchObject({ ok: true, since: null });
});

test("a sleep counts at once, for what is due and for pruning, and loses no node", async () => {
  const { cluster, clock, ended, tomorrows } = await clusterWithClock();
  cluster.server.pause();
  clock.sleep(40 * DAY_MS);
  cluster.server.resume();

  expect(await outcome(cluster.admin, tomorrows)).toBe("succeeded");
  await expectTime(cluster, clock);
  await until(async () => (await cluster.admin.jobs()).every(({ id }) => id !== ended));
  expect(await eventsOf(cluster.admin, "node.lost")).toEqual([]);
  expect(cluster.server.log()).not.toContain("jump");
});

test("a jump that lasts is followed, and prunes only a day later", async () => {
  const { cluster, clock, ended, tomorrows } = await clusterWithClock();
  clock.step(40 * DAY_MS);
  await logs(cluster.server, "the clock has jumped forward");
  clock.sleep(5 * 60_000);

  expect(await outcome(cluster.admin, tomorrows)).toBe("succeeded");
  await logs(cluster.server, "cluster time follows it");
  await cluster.server.restart();
  clock.sleep(23 * HOUR_MS);
  await expectTime(cluster, clock);
  expect(await stateOf(cluster, ended)).toBe("succeeded");
  clock.sleep(2 * HOUR_MS);
  await until(async () => (await cluster.admin.jobs()).every(({ id }) => id !== ended));
});

test("a SQLite store that is 40 days ahead is mended", () => mendStory());

test("a clock that is wrong at boot, and is then corrected, decides nothing", async () => {
  const { cluster, clock, tomorrows } = await clusterWithClock();
  await cluster.server.kill();
  clock.reboot(40 * DAY_MS, 10_000);
  const started = cluster.server.start();
  await logs(cluster.server, "has just booted");
  const impatient = cluster.client({ patience: { unreachedMs: 0, unavailableMs: 0 } });
  await expect(impatient.submit({ command: ["true"] })).rejects.toThrow("sure of its clock");
  clock.step(-40 * DAY_MS);
  await started;

  await expectTime(cluster);
  expect(await stateOf(cluster, tomorrows)).toBe("pending");
});

test("just after a boot, a long outage is believed once the clock has lasted, and a night at once", async () => {
  const { cluster, clock, tomorrows } = await clusterWithClock();
  await cluster.server.kill();
  clock.reboot(16 * HOUR_MS, 10_000);
  await cluster.server.start();
  await expectTime(cluster, clock);
  expect(cluster.server.log()).not.toContain("has just booted");

  await cluster.server.kill();
  clock.reboot(40 * DAY_MS, 10_000);
  const started = cluster.server.start();
  await logs(cluster.server, "has just booted");
  clock.sleep(30_000);
  await started;
  expect(await outcome(cluster.admin, tomorrows)).toBe("succeeded");
  await expectTime(cluster, clock);
});

test("after an outage with a reboot, what is due runs at once", async () => {
  const { cluster, clock, ended, tomorrows } = await clusterWithClock();
  await cluster.server.kill();
  clock.reboot(40 * DAY_MS);
  await cluster.server.start();

  expect(await outcome(cluster.admin, tomorrows)).toBe("succeeded");
  clock.sleep(HOUR_MS);
  await expectTime(cluster, clock);
  expect(await stateOf(cluster, ended)).toBe("succeeded");
  expect(cluster.server.log()).not.toContain("jump");
});
