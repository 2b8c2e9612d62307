import { faultlessPlan, nodePlan } from "../engine/plan.ts";
import type { Situation } from "../engine/situations.ts";
import { commandFor } from "../nodes/task.ts";
import type { World } from "../world/world.ts";
import { accepted, expect, reserveHost, sweep } from "./scenario.ts";

interface Variant {
  limitMs: number;
  /** What is out of order as the job is changed. */
  away: "nothing" | "the agent" | "the leader";
}

const FIRST_LIMIT_MS = 5000;
const WINDOW_AFTER_MS = 10_000;

const REACHES: Situation[] = [
  "a running job is extended",
  "an extension is refused for a reservation",
  "a task is warned of its time limit",
];

async function script(world: World, { limitMs, away }: Variant): Promise<void> {
  const client = world.client("ann");
  await reserveHost(world, "n1", WINDOW_AFTER_MS);
  const warning = { signal: "SIGUSR1", leadMs: 500 } as const;
  const spec = { timeLimitMs: FIRST_LIMIT_MS, warning, command: commandFor({ runMs: 60_000 }) };
  const job = await accepted(world, client.submit(spec));
  await world.run(100);
  if (away === "the agent") world.nodes.get("n1")?.crashAgent(300);
  if (away === "the leader") world.leader?.crash(300);
  const call = client.send({ type: "change", job: job().id, terms: { timeLimitMs: limitMs } });
  await world.until("the job reaches its limit", () => job().reason === "timeout");
  expect(call.outcome?.ok === limitMs < WINDOW_AFTER_MS, "only a limit that ends before the window is granted");
}

const variants = [FIRST_LIMIT_MS, 4000, 8000, 12_000].flatMap((limitMs) =>
  (["nothing", "the agent", "the leader"] as const).map((away): Variant => ({ limitMs, away })),
);
const plan = faultlessPlan([nodePlan("n1", 1)], { latencyMs: 2 }, { leaseMs: 1000 });

/** A running job's limit is kept, shortened or extended on a node that is reserved, while someone is away. */
export const extension = sweep(variants, () => plan, REACHES, script);
