import type { WorkflowSpec } from "../../src/model/workflow/spec.ts";
import { faultlessPlan, nodePlan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import { accepted, expect, sweep } from "./scenario.ts";

const LINGER_MS = 3000;

function twoSteps(pauseMs: number): WorkflowSpec {
  const stages = ["work", "nap", "work"].map((template, at) => [{ name: `${template}-${at}`, template }]);
  const work = { run: { command: commandFor({ runMs: 200 }) } };
  return {
    entry: { template: "main" },
    templates: { main: { stages }, work, nap: { pause: { duration: `${pauseMs}ms` } } },
  };
}

const variants = [-1000, -3, -2, -1, 0, 1, 2, 3, 1000].flatMap((offsetMs) => [
  { offsetMs, latencyMs: 0, downMs: 0 },
  { offsetMs, latencyMs: 2, downMs: 0 },
  { offsetMs, latencyMs: 0, downMs: 500 },
  { offsetMs, latencyMs: 0, downMs: 2 * LINGER_MS },
]);

/** A workflow's steps share an application, and the pause between two is swept across the time that it lingers. */
export const lingeringWorkflow = sweep(
  variants,
  ({ latencyMs }) => faultlessPlan([nodePlan("n1", 1)], { latencyMs }, { leaseMs: 1000, appLingerMs: LINGER_MS }),
  ["revived", "new generation"],
  async (world, { offsetMs, downMs }) => {
    const { tables } = world;
    const workflow = await accepted(world, world.client("ann").submit({ workflow: twoSteps(LINGER_MS + offsetMs) }));
    await world.until("the first step succeeds", () => workflow().counts.succeeded > 0);
    if (downMs > 0) world.server("s1").crash(downMs);
    await world.until("the workflow succeeds", () => workflow().state === "succeeded", 20_000);

    const [first, second, third] = [...tables.jobs.values()].filter(({ step }) => step);
    expect(first && second && !third, "each step runs once");
    const lateMs = second.submittedAtMs - (first.endedAtMs as number) - LINGER_MS;
    expect(second.app?.generation === (lateMs < 0 ? 1 : 2), `the right generation for a step ${lateMs} ms late`);
    return lateMs < 0 ? "revived" : "new generation";
  },
);
