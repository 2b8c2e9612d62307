import type { JobRecord } from "../../src/model/records/job.ts";
import type { WorkflowSpec } from "../../src/model/workflow/spec.ts";
import { faultlessPlan, nodePlan, type Plan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import { ADMIN, type World } from "../world/world.ts";
import { accepted, replyTo, sweep } from "./scenario.ts";

const JOBS = 30;

/** A turn is enough for a handful of jobs. */
const FUEL_PER_MS = 4000;

const run = { command: commandFor({ runMs: 40 }) };
const workflow: WorkflowSpec = {
  entry: { template: "main" },
  templates: { main: { stages: [[{ name: "a", template: "work", loop: { count: `${JOBS}` } }]] }, work: { run } },
};

const jobsOfAnn = ({ tables }: World): JobRecord[] =>
  [...tables.liveJobs.values()].filter(({ user }) => user === "ann");

async function submitMany(world: World, more: { after?: number[] } = {}): Promise<void> {
  for (let n = 0; n < JOBS; n++) await accepted(world, world.client("ann").submit({ ...run, ...more }));
}

/** Each makes a change that many jobs must follow, and returns what undoes it, if anything need. */
const CAUSES = {
  async end(world: World): Promise<undefined> {
    const first = await accepted(world, world.client("ann").submit({ ...run, suspended: true }));
    await submitMany(world, { after: [first().id] });
    await replyTo(world, world.client("ann").send({ type: "cancel", jobs: [first().id], tasks: null }));
  },
  async suspension(world: World): Promise<() => unknown> {
    const { id: job } = (await accepted(world, world.client("ann").submit({ workflow })))();
    await world.until("the runs are made", () => jobsOfAnn(world).length > JOBS / 2);
    await replyTo(world, world.client("ann").send({ type: "suspend", job }));
    return () => world.client("ann").send({ type: "resume", job });
  },
  async disabling(world: World): Promise<() => unknown> {
    await submitMany(world);
    const change = (disabled: boolean) => ({ type: "changeUser", name: "ann", settings: { disabled } }) as const;
    await replyTo(world, world.client(ADMIN).send<"changeUser">(change(true)));
    return () => world.client(ADMIN).send<"changeUser">(change(false));
  },
};

const plan = (): Plan =>
  faultlessPlan([nodePlan("n1", 1)], { servers: 2, latencyMs: 1 }, { fuelPerMs: FUEL_PER_MS, leaseMs: 1000 });
const causes = Object.keys(CAUSES) as (keyof typeof CAUSES)[];
const variants = causes.flatMap((cause) => [null, 0, 5, 20].map((crashAfterMs) => ({ cause, crashAfterMs })));
const outcomes = causes.map((cause) => `some are behind after the ${cause}`);

/** Jobs that follow another's end, a workflow's suspension or their owner's disabling do so in turns, across a crash too. */
export const catchingUp = sweep(variants, plan, outcomes, async (world, { cause, crashAfterMs }) => {
  await accepted(world, world.client("bob").submit(run));
  const undo = await CAUSES[cause](world);
  const haveFollowed = (): boolean => jobsOfAnn(world).every(({ suspended }) => suspended);
  const outcome = !haveFollowed() && `some are behind after the ${cause}`;
  if (crashAfterMs !== null) {
    await world.run(crashAfterMs);
    world.leader?.crash(100);
  }
  await world.until("all have followed", haveFollowed);
  undo?.();
  await world.until("all have ended", () => jobsOfAnn(world).length === 0);
  return outcome;
});
