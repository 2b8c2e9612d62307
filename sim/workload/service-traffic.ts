import type { Balancer } from "../../src/server/proxy/balancer.ts";
import type { Process } from "../engine/machine.ts";
import type { World } from "../world/world.ts";

/** One request to a service, by the production `Balancer`. This stands in for HTTP and the tunnel to the node. */
async function request(world: World, server: Process, balancer: Balancer, name: string): Promise<void> {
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
      for (const observer of world.observers) observer.proxied?.(server, attempt, change);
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
  const { random, clock } = world;
  const call = (): void => {
    const { process, balancer } = world.leader ?? {};
    if (process && balancer) process.after(0, () => void request(world, process, balancer, name));
  };
  world.every(random.oneOf(500, 2500), () => {
    for (let calls = random.int(1, 5); calls > 0; calls--) clock.after(random.gap(200), null, call);
  });
}
