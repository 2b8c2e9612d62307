import { faultlessPlan, nodePlan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import type { World } from "../world/world.ts";
import { accepted, expect, replyTo, sweep } from "./scenario.ts";

const command = commandFor({ runMs: 20_000 });

/** Lets a node join, and says whose tasks really run on it once it is full. */
async function usersOnNewNode(world: World, name: string, slots: number): Promise<string> {
  world.join(nodePlan(name, slots));
  const tasks = world.nodes.get(name)?.tasks ?? new Set();
  await world.until(`${name} is full`, () => tasks.size === slots, 1000);
  return [...tasks]
    .map(({ order }) => world.tables.jobs.get(order.job)?.user)
    .sort()
    .join(" ");
}

/** An older, larger job must not shut a later submitter out. */
export const oneClientTakesEverySlot = sweep(
  [1, 3],
  (servers) => faultlessPlan([], { servers, latencyMs: 2 }),
  ["shared"],
  async (world) => {
    await accepted(world, world.client("ann").submit({ command, array: "1-6" }));
    const later = await accepted(world, world.client("bob").submit({ command, array: "1-4" }));
    expect((await usersOnNewNode(world, "n1", 2)) === "ann bob", "two slots go to one task of each");

    await replyTo(world, world.client("bob").send({ type: "cancel", jobs: [later().id], tasks: null }));
    expect((await usersOnNewNode(world, "n2", 3)) === "ann ann ann", "a lone submitter gets all three slots");
    return "shared";
  },
);
