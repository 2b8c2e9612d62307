import { DAY_MS, faultlessPlan, nodePlan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import type { Server } from "../servers/server.ts";
import type { World } from "../world/world.ts";
import { accepted, expect, sweep } from "./scenario.ts";

const JUMP_MS = 40 * DAY_MS;

/** Long enough for the production probation to end, and for pruning to have its turn after that. */
const AFTERMATH_MS = 400_000;

function jumpBriefly({ servers }: World, forMs: number): void {
  for (const { machine } of servers) machine.jumpBriefly(JUMP_MS, forMs);
}

/** What happens to the clocks. Each says whether tomorrow has come by the end. */
const CLOCK_FAULTS = {
  async "a brief jump"(world): Promise<boolean> {
    jumpBriefly(world, 5000);
    return false;
  },
  async "brief jumps that add up to more than the probation"(world): Promise<boolean> {
    for (let jumps = 0; jumps < 4; jumps++) {
      jumpBriefly(world, 100_000);
      await world.run(102_000);
    }
    return false;
  },
  async "a restart during a brief jump"(world): Promise<boolean> {
    jumpBriefly(world, 20_000);
    for (const server of world.servers) server.crash(1000);
    return false;
  },
  async "a takeover during a brief jump of every clock"(world): Promise<boolean> {
    jumpBriefly(world, 100_000);
    world.database.skewMs += JUMP_MS;
    (world.leader as Server).crash(110_000);
    await world.run(100_000);
    world.database.skewMs -= JUMP_MS;
    return false;
  },
  async "a boot with a clock that is briefly wrong, and none in the database"(world): Promise<boolean> {
    world.database.hasClock = false;
    for (const server of world.servers) server.crash(1000, true);
    jumpBriefly(world, 20_000);
    return false;
  },
  async "a boot after a long outage, with no clock in the database"(world): Promise<boolean> {
    world.database.hasClock = false;
    for (const server of world.servers) server.crash(1000, true);
    world.jumpForGood(JUMP_MS);
    return true;
  },
  async "a lasting jump"(world): Promise<boolean> {
    world.jumpForGood(JUMP_MS);
    return true;
  },
  async "a lasting jump, and then a reboot"(world): Promise<boolean> {
    world.jumpForGood(JUMP_MS);
    await world.run(AFTERMATH_MS);
    for (const server of world.servers) server.crash(1000, true);
    return true;
  },
} satisfies Record<string, (world: World) => Promise<boolean>>;

/** A job has ended and another is to start tomorrow, when the servers' clocks go 40 days ahead. */
export const clockJumps = sweep(
  Object.keys(CLOCK_FAULTS) as (keyof typeof CLOCK_FAULTS)[],
  () => faultlessPlan([nodePlan("n1", 2)], { servers: 2 }),
  [],
  async (world, fault) => {
    const command = commandFor({ runMs: 10 });
    const startAt = new Date(world.trueTimeMs + DAY_MS).toISOString();
    const ended = await accepted(world, world.client("ann").submit({ command }));
    const tomorrows = await accepted(world, world.client("ann").submit({ command, startAt }));
    await world.run(1000);

    const isTomorrow = await CLOCK_FAULTS[fault](world);
    await world.run(AFTERMATH_MS);
    expect(ended() !== undefined, "the history is kept");
    expect((tomorrows().state === "succeeded") === isTomorrow, `tomorrow's job is not ${tomorrows().state}`);
    const { loop, process } = world.leader as Server;
    expect(loop?.nowMs() === process.wallMs(), "cluster time is the clock's");
    if (!isTomorrow) world.client("ann").send({ type: "cancel", jobs: [tomorrows().id], tasks: null });
  },
);
