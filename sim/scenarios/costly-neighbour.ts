import { FUEL_PER_MS } from "../../src/model/base/fuel.ts";
import type { WorkflowSpec } from "../../src/model/workflow/spec.ts";
import { faultlessPlan, nodePlan, type Plan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import type { World } from "../world/world.ts";
import { accepted, replyTo, sweep } from "./scenario.ts";

const TURNS = 600;

/** A turn is enough for 120 records, and a loop makes 25 steps at once. */
const MOST_STEPS_IN_COMMIT = 150;

const run = { command: commandFor({ runMs: 10 }) };
const loop = { items: Array.from({ length: TURNS }, (_, turn) => `${turn}`) };
const workflow: WorkflowSpec = {
  entry: { template: "main" },
  templates: { main: { stages: [[{ name: "a", template: "nap", loop }]] }, nap: { pause: { duration: "1ms" } } },
};

function plan(servers: number): Plan {
  return faultlessPlan([nodePlan("n1", 2)], { servers, latencyMs: 1 }, { fuelPerMs: FUEL_PER_MS });
}

async function script(world: World): Promise<string> {
  await accepted(world, world.client("bob").submit(run));
  world.observers.push({
    committed({ commit: { steps } }): void {
      if (steps.length > MOST_STEPS_IN_COMMIT) world.fail("P12", `one batch works on ${steps.length} of ann's steps`);
    },
  });
  const heavy = await accepted(world, world.client("ann").submit({ workflow }));
  await replyTo(world, world.client("bob").submit(run));
  const outcome = heavy().endedAtMs === null ? "bob is served meanwhile" : "bob has waited";
  await world.until("the workflow ends", () => heavy().state === "succeeded");
  return outcome;
}

/** While another user is active, a large workflow is worked off in short turns, and still comes to its end. */
export const costlyNeighbour = sweep([1, 2], plan, ["bob is served meanwhile"], script);
