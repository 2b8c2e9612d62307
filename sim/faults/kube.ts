import type { Kubernetes } from "../kube/kubernetes.ts";
import { every } from "../workload/every.ts";
import type { World } from "../world/world.ts";

interface Strike {
  kubernetes: Kubernetes;
  forMs: number;
  untilMs: number;
}

const FAULTS = {
  "the bridge is killed": ({ kubernetes, forMs }) => kubernetes.bridge.crash(forMs),
  "the bridge loses power": ({ kubernetes, forMs }) => kubernetes.bridge.crash(forMs, true),
  "the bridge is paused": ({ kubernetes, forMs }) => kubernetes.bridge.machine.freeze(forMs, false),
  "the bridge loses its connection": ({ kubernetes: { bridge, world } }) => {
    bridge.socket?.sever(true);
    bridge.socket?.far?.sever(world.random.chance(0.5));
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
} satisfies Record<string, (strike: Strike) => void>;

export type KubeFault = keyof typeof FAULTS;
export const KUBE_FAULTS = Object.keys(FAULTS) as KubeFault[];

export function strikeKubernetes(kubernetes: Kubernetes, fault: KubeFault, forMs: number): void {
  const { world } = kubernetes;
  world.note("fault", `${fault} (${forMs} ms)`);
  FAULTS[fault]({ kubernetes, forMs, untilMs: world.agenda.nowMs + forMs });
}

/** Strikes with a few kinds of fault, chosen by the seed. Some outlast the timeout of the nodes. */
export function injectKubeFaults(world: World): void {
  const { kubernetes, random, plan } = world;
  if (!kubernetes) return;
  const faults = KUBE_FAULTS.filter(() => random.chance(0.5));
  every(world, world.rarity * random.oneOf(600, 2000), () => {
    const fault = random.pick(faults);
    const longMs = random.chance(0.9) ? random.int(300, 1500) : plan.settings.nodeTimeoutMs + random.int(-500, 1000);
    if (fault) strikeKubernetes(kubernetes, fault, random.oneOf(random.int(1, 300), longMs));
  });
}
