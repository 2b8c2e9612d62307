import { faultlessPlan, nodePlan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import type { World } from "../world/world.ts";
import { accepted, expect, sweep } from "./scenario.ts";

const ROUNDS = 200;

function restartSomething(world: World, round: number): void {
  if (round % 40 === 10) world.leader?.crash(100);
  if (round % 40 === 30) world.nodes.get("n1")?.crashAgent(50);
}

/** Jobs of one application are made and cancelled at every stage of their lives, with restarts in the middle. */
export const cancelChurn = sweep(
  [1, 2, 3].flatMap((servers) => [1, 5].map((latencyMs) => ({ servers, latencyMs }))),
  (variant) => faultlessPlan([nodePlan("n1", 2), nodePlan("n2", 2)], variant, { appLingerMs: 20, leaseMs: 1000 }),
  ["cancelled before, during and after its run"],
  async (world) => {
    const client = world.client("ann");
    const stages = new Set<string>();
    for (let round = 0; round < ROUNDS; round++) {
      const job = await accepted(world, client.submit({ app: "churn", cpus: 2, command: commandFor({ runMs: 40 }) }));
      restartSomething(world, round);
      await world.run(world.random.oneOf(0, 0, 3, 30, 100));
      stages.add(job().state);
      client.send({ type: "cancel", jobs: [job().id], tasks: null });
    }
    // It can start only if every cancelled task has given back what it held.
    const everything = await accepted(
      world,
      client.submit({ app: "churn", nodes: 2, cpus: 2, command: commandFor({ runMs: 10 }) }),
    );
    await world.until("a job that needs everything succeeds", () => everything().state === "succeeded", 15_000);
    expect(world.tables.jobs.size === ROUNDS + 1, "each submission made one job");
    return ["pending", "running", "succeeded"].every((stage) => stages.has(stage))
      ? "cancelled before, during and after its run"
      : "";
  },
);
