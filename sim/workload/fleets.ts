import type { ElasticSpec } from "../../src/model/fleet/spec.ts";
import { GIB, HOSTS_FLEET } from "../engine/plan.ts";
import { INSTANCE_CPUS } from "../servers/cloud.ts";
import { ADMIN, type World } from "../world/world.ts";

export const ELASTIC_FLEET = "cloud";

export function elasticSpec(changes: Partial<ElasticSpec>): ElasticSpec {
  const sizes = { min: 0, target: 0, max: 4, idleMs: null, joinTimeoutMs: 4000 };
  const resources = { cpus: INSTANCE_CPUS, memory: 2 * INSTANCE_CPUS * GIB };
  const labels = { zone: "a" };
  return { kind: "elastic", provider: { type: "local" }, blocks: "shared", labels, resources, ...sizes, ...changes };
}

/** The planned nodes that can join only while their fleet lists them. */
export function hostsOf({ plan }: World): string[] {
  return plan.nodes.filter(({ info }) => info.fleet === HOSTS_FLEET).map(({ name }) => name);
}

export function listHosts(world: World, nodes: string[]): void {
  const spec = { kind: "ssh" as const, hosts: nodes.map((node) => ({ node, hostname: node })) };
  world.client(ADMIN).send({ type: "applyFleet", name: HOSTS_FLEET, spec });
}

function driveElasticFleet(world: World): void {
  const { random } = world;
  const makeUp = {
    blocks: random.oneOf<ElasticSpec["blocks"]>("shared", 1, "auto"),
    ...random.maybe(0.3, { resources: {} }),
  };
  const apply = (): void => {
    const [min, target, max] = [random.oneOf(0, 0, 1), random.int(0, 2), random.int(1, 4)].sort();
    const spec = elasticSpec({ ...makeUp, min, target, max, idleMs: random.oneOf<number | null>(0, 200, 1000, null) });
    world.client(ADMIN).send({ type: "applyFleet", name: ELASTIC_FLEET, spec });
  };
  apply();
  world.every(world.gapScale * 4000, () => {
    if (random.chance(0.7)) apply();
    else world.client(ADMIN).send({ type: "removeFleet", name: ELASTIC_FLEET });
  });
}

/** An administrator who changes the list of hosts, and in some runs keeps an elastic fleet. */
export function driveFleets(world: World): void {
  const { random } = world;
  const hosts = hostsOf(world);
  if (hosts.length > 0) {
    listHosts(world, hosts);
    const someHosts = (): string[] => hosts.filter(() => random.chance(0.75));
    world.every(world.gapScale * 3000, () => listHosts(world, someHosts()));
  }
  if (random.chance(0.4)) driveElasticFleet(world);
}
