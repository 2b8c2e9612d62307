import { ofKind } from "../../src/model/records/job.ts";
import { CLOCK_CHANGES, ZONE } from "../engine/calendar.ts";
import { faultlessPlan, HOUR_MS, nodePlan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import { accepted, expect, sweep } from "./scenario.ts";

const LEAD_MS = 5000;

const variants = Object.values(CLOCK_CHANGES).flatMap((changeMs) =>
  [false, true].map((outage) => ({ changeMs, outage })),
);

/** Two schedules live through three hours around a change of the clocks, with or without a server for most of it. */
export const clockChanges = sweep(
  variants,
  ({ changeMs }) => faultlessPlan([nodePlan("n1", 2)], { servers: 2, beginningMs: changeMs - HOUR_MS - LEAD_MS }),
  [],
  async (world, { changeMs, outage }) => {
    const apply = (name: string, pattern: string): ReturnType<typeof accepted> => {
      const schedule = { cron: [pattern], timeZone: ZONE };
      return accepted(world, world.client("ann").submit({ name, schedule, command: commandFor({ runMs: 10 }) }));
    };
    const [nightly, hourly] = [await apply("nightly", "30 2 * * *"), await apply("hourly", "0 * * * *")];
    // The idle half hours are jumped over, each to just before an occurrence could be.
    for (let halves = 0; halves < 6; halves++) {
      await world.run(2 * LEAD_MS);
      if (outage && halves === 0) for (const server of world.servers) server.crash(8 * LEAD_MS);
      if (!outage && halves % 2 === 1) world.leader?.crash(1000);
      world.skippedMs += HOUR_MS / 2 - 2 * LEAD_MS;
    }
    await world.run(2 * LEAD_MS);

    // One before the outage, one for all of it, and one after. A repeated hour has none.
    const hours = outage || changeMs === CLOCK_CHANGES.backMs ? 3 : 4;
    expect(ofKind(nightly(), "schedule")?.schedule.runs === 1, "a time that is skipped or repeated has one run");
    expect(
      ofKind(hourly(), "schedule")?.schedule.runs === hours,
      `${hours} hourly runs, not ${ofKind(hourly(), "schedule")?.schedule.runs}`,
    );
    return "";
  },
);
