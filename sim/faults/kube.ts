import type { BridgeMachine } from "../kube/bridge.ts";
import type { Kubernetes } from "../kube/kubernetes.ts";
import type { World } from "../world/world.ts";

interface Target {
  world: World;
  kubernetes: Kubernetes;
  bridge: BridgeMachine;
  forMs: number;
  untilMs: number;
}

const FAULTS = {
  "the bridge is killed": ({ bridge, forMs }) => bridge.crash(forMs),
  "the bridge loses power": ({ bridge, forMs }) => bridge.crash(forMs, true),
  "the bridge is paused": ({ bridge, forMs }) => bridge.machine.freeze(forMs, false),
  "the bridge loses its connection": ({ bridge, world }) => {
    bridge.connection?.socket.cut(true);
    bridge.connection?.socket.far?.cut(world.random.chance(0.5));
  },
  "the watch of pods falls behind": ({ kubernetes, untilMs }) => {
    for (const watch of kubernetes.watches.pods) watch.stalledUntilMs = untilMs;
  },
  "the watch of nodes falls behind": ({ kubernetes, untilMs }) => {
    for (const watch of kubernetes.watches.nodes) watch.stalledUntilMs = untilMs;
  },
  "the watch of pods expires": ({ kubernetes, forMs }) => {
    for (const watch of kubernetes.watches.pods) watch.expire(forMs);
  },
  "the API server is away": ({ kubernetes, forMs, untilMs }) => {
    const { pods, nodes } = kubernetes.watches;
    kubernetes.awayUntilMs = untilMs;
    for (const watch of [...pods, ...nodes]) watch.expire(forMs);
  },
} satisfies Record<string, (target: Target) => void>;

export type KubeFault = keyof typeof FAULTS;
export const KUBE_FAULTS = Object.keys(FAULTS) as KubeFault[];

export function injectKubeFault(world: World, fault: KubeFault, forMs: number): void {
  const { kubernetes, bridge } = world;
  if (!kubernetes || !bridge) return;
  world.note("fault", `${fault} (${forMs} ms)`);
  FAULTS[fault]({ world, kubernetes, bridge, forMs, untilMs: world.clock.nowMs + forMs });
}

/** Injects a few kinds of fault, chosen by the seed. Some outlast the timeout of the nodes. */
export function injectKubeFaults(world: World): void {
  const { kubernetes, random, plan } = world;
  if (!kubernetes) return;
  const faults = KUBE_FAULTS.filter(() => random.chance(0.5));
  world.every(world.gapScale * random.oneOf(600, 2000), () => {
    const fault = random.pick(faults);
    const longMs = random.chance(0.9) ? random.int(300, 1500) : plan.settings.nodeTimeoutMs + random.int(-500, 1000);
    if (fault) injectKubeFault(world, fault, random.oneOf(random.int(1, 300), longMs));
  });
}
