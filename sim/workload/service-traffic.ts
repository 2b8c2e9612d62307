import type { Balancer } from "../../src/server/proxy/balancer.ts";
import type { Program } from "../engine/machine.ts";
import type { World } from "../world/world.ts";
import { every } from "./every.ts";

/** One request to a service, by the production `Balancer`. This stands in for HTTP and the tunnel to the node. */
async function request(world: World, server: Program, balancer: Balancer, name: string): Promise<void> {
  const route = await balancer.find(name);
  const admitted = route.ok ? balancer.admit(route.value, route.value.owner) : route;
  if (!admitted.ok) return;
  const visit = admitted.value;
  let leave = (): void => {};
  // It lasts this long, whether it is being answered or still waits for a replica.
  server.after(world.random.int(200, 2000), () => {
    leave();
    visit.end();
  });
  for (let target = await visit.next(); target.ok; target = await visit.next("connection refused")) {
    const { attempt, node, port } = target.value;
    const tell = (change: 1 | -1): void => {
      for (const check of world.checks) check.visited?.(server, attempt, change);
    };
    tell(1);
    if (world.nodes.get(node)?.listenerOn(port)) {
      leave = (): void => tell(-1);
      return;
    }
    tell(-1);
  }
}

/** Calls a service through the leader, in bursts with silences between them. */
export function callService(world: World, name: string): void {
  const { random, agenda } = world;
  const call = (): void => {
    const { program, balancer } = world.leader ?? {};
    if (program && balancer) program.after(0, () => void request(world, program, balancer, name));
  };
  every(world, random.oneOf(500, 2500), () => {
    for (let calls = random.int(1, 5); calls > 0; calls--) agenda.after(random.gap(200), null, call);
  });
}
