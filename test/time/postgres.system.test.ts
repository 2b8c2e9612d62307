import { describe, expect, test } from "vitest";
import { FakeClock } from "../support/fake-clock.ts";
import { expectClearError, needsPostgres, usePostgres } from "../support/stories.ts";
import { mendStory } from "./mend-story.ts";
import { clusterWithClock, DAY_MS, expectTime, logs, stateOf } from "./support.ts";

describe.runIf(needsPostgres())("time, with PostgreSQL", () => {
  const postgres = usePostgres();

  test("a store that is 40 days ahead is mended", async () => mendStory(await postgres().createDatabase()));

  test("a standby on another machine, whose clock has always been ahead, takes over at the database's time", async () => {
    const database = await postgres().createDatabase();
    const { cluster, tomorrows } = await clusterWithClock({ database });
    const clock = new FakeClock(cluster.sandbox, "other-clock");
    clock.reboot(40 * DAY_MS);
    const standby = await cluster.addServer({ env: clock.env });
    await cluster.server.stop();
    await logs(standby, "the clock has jumped forward");
    await cluster.server.start();

    await expectTime(cluster);
    expect(await stateOf(cluster, tomorrows)).toBe("pending");
    const mend = await cluster.berth("mend-time", "--data-dir", "elsewhere", "--database", database);
    expectClearError(mend, 1, /stop all of its servers/);
  });

  test("a lease that was renewed while the database's clock was ahead does not keep a server out", async () => {
    const database = await postgres().createDatabase();
    const { cluster } = await clusterWithClock({ database });
    await cluster.server.kill();
    await postgres().query(`UPDATE berth.lease SET expires_ms = expires_ms + ${40 * DAY_MS}`, database);
    await cluster.server.start();
    expect(await cluster.server.role()).toBe("leader");
  });
});
