import { faultlessPlan, nodePlan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import { accepted, expect, sweep } from "./scenario.ts";

const STEP = { app: "workflow", command: commandFor({ runMs: 200 }) };

const offsetsMs = [-1600, ...Array.from({ length: 21 }, (_, at) => at - 10)];
const variants = offsetsMs.flatMap((offsetMs) => [
  { offsetMs, latencyMs: 0, restart: false },
  { offsetMs, latencyMs: 2, restart: false },
  { offsetMs, latencyMs: 0, restart: true },
]);

/** Two steps share an application id, and the pause between them is swept across the instant of completion. */
export const reusedApplicationId = sweep(
  variants,
  ({ latencyMs }) => faultlessPlan([nodePlan("n1", 1)], { latencyMs }),
  ["revived with 1 ms to spare", "new generation at the very instant", "new generation later"],
  async (world, { offsetMs, restart }) => {
    const first = await accepted(world, world.client("ann").submit(STEP));
    await world.until("the first step succeeds", () => first().state === "succeeded");
    const completesAtMs = (first().endedAtMs as number) + world.plan.settings.appLingerMs;
    if (restart) world.server("s1").crash(1000);
    // Sent ahead of the server's own timer for that millisecond, so that both meet in one batch.
    await world.run(completesAtMs + offsetMs - world.server("s1").process.wallMs() - 1);
    await world.run(1, () => world.server("s1").process.wallMs() >= completesAtMs + offsetMs);
    const second = await accepted(world, world.client("ann").submit(STEP));
    await world.until("the second step succeeds", () => second().state === "succeeded", 1000);

    const lateMs = second().submittedAtMs - completesAtMs;
    expect(second().app?.generation === (lateMs < 0 ? 1 : 2), `the right generation for work ${lateMs} ms late`);
    if (lateMs < 0) return `revived with ${-lateMs} ms to spare`;
    return lateMs === 0 ? "new generation at the very instant" : "new generation later";
  },
);
