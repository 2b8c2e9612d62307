import type { PodClaim } from "../../src/model/kube/spec.ts";

/** What the tests that play a bridge's part have in common. */

export const NO_NEWS = {
  nodes: [],
  removedNodes: [],
  pods: [],
  removedPods: [],
  exited: [],
  uploads: [],
  unbound: [],
  spared: [],
};
export const ANYWHERE = { tolerations: [], affinities: [] };
export const asks = (cpus: number) => ({ milliCpus: cpus * 1000, pods: 1 });

export function claimOf(asked: Partial<PodClaim>): PodClaim {
  return {
    ...{ user: "nobody", groups: [], app: "app", queue: null, tags: {}, priority: 0, timeLimitMs: null, graceMs: 0 },
    ...{ mayBePreempted: true, constraints: ANYWHERE, blocked: null, group: null, gang: null, ...asked },
  };
}
