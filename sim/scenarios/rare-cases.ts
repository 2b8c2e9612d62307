import type { JobSpec } from "../../src/model/job/spec.ts";
import { isServing } from "../checks/accounting.ts";
import { faultlessPlan, NO_FAULTS, type NodePlan, nodePlan, type Plan } from "../engine/plan.ts";
import type { Situation } from "../engine/situations.ts";
import { commandFor } from "../nodes/task.ts";
import { ELASTIC_FLEET, elasticSpec } from "../workload/fleets.ts";
import { ADMIN, type World } from "../world/world.ts";
import { accepted, replyTo, reserveHost, type Scenario, sweep } from "./scenario.ts";

/** A short way to situations that few seeds reach. The checks are those of any run. */
interface RareCase {
  reaches: Situation[];
  nodes: NodePlan[];
  plan?: Partial<Plan>;
  /** How many times it is run, if it takes some luck. */
  repeats?: number;
  script(world: World): Promise<unknown>;
}

const SETTINGS = { leaseMs: 1000, nodeTimeoutMs: 3000 };

function rareCase({ reaches, nodes, plan, repeats = 1, script }: RareCase): Scenario {
  const variants = [...Array(repeats).keys()];
  return sweep(variants, () => faultlessPlan(nodes, { latencyMs: 2, ...plan }, SETTINGS), reaches, script);
}

function small(count: number): NodePlan[] {
  return Array.from({ length: count }, (_, at) => nodePlan(`n${at + 1}`, 1));
}

async function start(world: World, runMs: number, more: JobSpec = {}): Promise<void> {
  const job = await accepted(world, world.client("ann").submit({ command: commandFor({ runMs }), ...more }));
  await world.until("it has started", () => job().startedAtMs !== null);
  await world.run(100);
}

function applyFleet(world: World, changes: Parameters<typeof elasticSpec>[0]): Promise<unknown> {
  const spec = elasticSpec(changes);
  return replyTo(world, world.client(ADMIN).send({ type: "applyFleet", name: ELASTIC_FLEET, spec }));
}

function nodeOfAttempt({ tables }: World): string {
  return [...tables.liveAttempts.values()][0]?.node ?? "";
}

export const RARE_CASES = {
  "leader-asleep": rareCase({
    reaches: ["a deposed leader's commit is fenced", "another server takes over"],
    nodes: small(1),
    plan: { servers: 2 },
    repeats: 4,
    async script(world): Promise<void> {
      const { inputs } = world;
      world.client("ann").submit({ command: commandFor({ runMs: 10 }) });
      await world.until("the leader has the request", () => world.inputs > inputs);
      world.disturb(3000, "the leader is put to sleep");
      world.leader?.machine.freeze(3000, true);
    },
  }),
  "node-cut-off": rareCase({
    reaches: ["a task runs twice at once, once out of sight", "a lost node returns with stale work"],
    nodes: small(2),
    async script(world): Promise<void> {
      await start(world, 12_000);
      const machine = world.nodes.get(nodeOfAttempt(world))?.machine;
      world.nodesDisturbedUntilMs = world.clock.nowMs + 4000;
      if (machine) machine.isolatedUntilMs = world.nodesDisturbedUntilMs;
    },
  }),
  "window-over-running-work": rareCase({
    reaches: ["work is cleared for a window", "an open window is checked on real processes"],
    nodes: small(1),
    async script(world): Promise<void> {
      await start(world, 12_000, { stopGraceMs: 100 });
      await reserveHost(world, "n1", 2000);
    },
  }),
  "replica-in-the-way": rareCase({
    reaches: ["a replica moves ahead of a drain", "a replica moves ahead of a reservation"],
    nodes: small(2),
    async script(world): Promise<void> {
      await start(world, 10, { name: "web", stopGraceMs: 100, service: { port: "auto" } });
      await world.until("it is ready", () => [...world.tables.liveAttempts.values()].some(isServing));
      const node = nodeOfAttempt(world);
      await replyTo(world, world.client(ADMIN).send({ type: "drainNode", node, force: false }));
      await world.until("it has moved", () => nodeOfAttempt(world) !== node);
      await replyTo(world, world.client(ADMIN).send({ type: "undrainNode", node }));
      await reserveHost(world, nodeOfAttempt(world), 5000);
    },
  }),
  "idle-instance-reserved": rareCase({
    reaches: ["an idle instance is given up"],
    nodes: [],
    async script(world): Promise<void> {
      await applyFleet(world, { target: 1, idleMs: 1000 });
      await world.until("the instance has joined", () => world.tables.nodes.size > 0);
      await reserveHost(world, [...world.nodes.keys()].join(), 500);
    },
  }),
  "instance-gone-dark": rareCase({
    reaches: ["a lost instance is given up"],
    nodes: [],
    async script(world): Promise<void> {
      await applyFleet(world, { min: 1, target: 1 });
      await start(world, 500);
      world.nodes.get(nodeOfAttempt(world))?.powerOff();
      await world.run(SETTINGS.nodeTimeoutMs);
    },
  }),
  "provider-in-trouble": rareCase({
    reaches: ["an instance that nothing claims is destroyed", "a leader is replaced before it has made an instance"],
    nodes: [],
    plan: { faultRates: { ...NO_FAULTS, providerFails: 0.5 } },
    repeats: 12,
    async script(world): Promise<void> {
      await applyFleet(world, { min: 4, target: 4 });
      await world.run(world.random.oneOf(0, 6000));
      world.disturb(100, "the leader is killed");
      world.leader?.crash(100);
    },
  }),
  "liar-under-spot-checks": rareCase({
    reaches: ["unchecked results are reopened", "a lying node is outvoted"],
    nodes: [{ ...nodePlan("liar", 2), lies: 1 }, ...small(2)],
    repeats: 4,
    script: (world) => start(world, 50, { array: "1-24", verify: 2, verifyShare: 0.2 }),
  }),
  "liars-in-concert": rareCase({
    reaches: ["liars outvote an honest node", "a dependant waits for a verified job"],
    nodes: small(3).map((node, at) => ({ ...node, lies: Math.min(at, 1) })),
    repeats: 3,
    async script(world): Promise<void> {
      const command = commandFor({ runMs: 20 });
      const client = world.client("ann");
      for (let round = 0; round < 12; round++) {
        const verified = await accepted(world, client.submit({ command, verify: 2 }));
        await accepted(world, client.submit({ command, after: [verified().id] }));
        await world.until("the votes are in", () => verified().endedAtMs !== null);
      }
    },
  }),
  "workflow-retried": rareCase({
    reaches: ["a retried workflow keeps a finished step"],
    nodes: small(1),
    async script(world): Promise<void> {
      const step = (fails: number): { run: JobSpec } => ({ run: { command: commandFor({ runMs: 10, fails }) } });
      const stages = ["good", "bad"].map((name) => [{ name, template: name }]);
      const workflow = { entry: { template: "main" }, templates: { main: { stages }, good: step(0), bad: step(1) } };
      const job = await accepted(world, world.client("ann").submit({ workflow }));
      await world.until("it has failed", () => job().state === "failed");
      await replyTo(world, world.client("ann").send({ type: "retry", job: job().id, tasks: null }));
    },
  }),
  "schedule-through-an-outage": rareCase({
    reaches: ["an occurrence is missed by too much"],
    nodes: small(1),
    async script(world): Promise<void> {
      const schedule = { cron: ["@every 20s"], catchUpMs: 0 };
      await accepted(
        world,
        world.client("ann").submit({ name: "timed", command: commandFor({ runMs: 10 }), schedule }),
      );
      world.disturb(35_000, "the server is killed");
      world.leader?.crash(35_000);
      await world.run(37_000);
    },
  }),
};
