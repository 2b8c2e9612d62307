import type { Blocks } from "../../src/model/fleet/spec.ts";
import { ofKind } from "../../src/model/records/job.ts";
import { faultlessPlan, HOSTS_FLEET, nodePlan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import { INSTANCE_CPUS } from "../servers/cloud.ts";
import { ELASTIC_FLEET, elasticSpec } from "../workload/fleets.ts";
import { ADMIN, type World } from "../world/world.ts";
import { accepted, expect, sweep } from "./scenario.ts";

interface Variant {
  on: "hosts" | "idle instances";
  blocks: Blocks;
  servers: number;
  /** Whether the leader is killed as it places the replicas. */
  failover: boolean;
}

const REPLICAS = 4;

async function makeIdleInstances(world: World, blocks: Blocks): Promise<void> {
  world.client(ADMIN).send({ type: "applyFleet", name: ELASTIC_FLEET, spec: elasticSpec({ blocks, max: 8 }) });
  const earlier = { nodes: REPLICAS, command: commandFor({ runMs: 100 }) };
  const job = await accepted(world, world.client("bob").submit(earlier));
  await world.until("the instances have been used once", () => job().state === "succeeded");
}

async function script(world: World, { on, blocks, failover }: Variant): Promise<string> {
  if (on === "idle instances") await makeIdleInstances(world, blocks);
  const service = { port: blocks === 1 ? 8000 : ("auto" as const), replicas: { min: REPLICAS, max: REPLICAS } };
  const spec = { name: "web", cpus: on === "hosts" ? 4 : INSTANCE_CPUS, command: commandFor({ runMs: 50 }), service };
  const call = world.client("ann").submit(spec);
  if (failover) {
    await world.until("the replicas are placed", () => world.tables.liveAttempts.size > 0);
    world.disturb(1000, "the leader is killed");
    world.leader?.crash(1000);
  }
  const job = await accepted(world, call);
  await world.until("all the replicas are ready", () => ofKind(job(), "service")?.service.ready === REPLICAS);
  const running = [...world.nodes.values()].map(({ tasks }) => tasks.size).join();
  expect(running === "1,1,1,1", `one replica on each of four machines, not ${running}`);
  return on;
}

const variants = (["hosts", "idle instances"] as const).flatMap((on) =>
  ([1, "auto"] as const).flatMap((blocks) =>
    [1, 2].flatMap((servers) => [false, true].map((failover): Variant => ({ on, blocks, servers, failover }))),
  ),
);

/** Four replicas that each need a whole machine go to four machines, whether listed hosts or reused instances. */
export const piledReplicas = sweep(
  variants,
  ({ on, blocks, servers }) => {
    const hosts = ["a", "b", "c", "d"].map((name) => nodePlan(`host-${name}`, 4, { blocks, fleet: HOSTS_FLEET }));
    return faultlessPlan(on === "hosts" ? hosts : [], { servers, latencyMs: 2 });
  },
  ["hosts", "idle instances"],
  script,
);
