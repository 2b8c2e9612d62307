import type { AttemptId } from "../../../model/base/ids.ts";
import { accumulate, GPUS, type Resources, sum } from "../../../model/base/resources.ts";
import type { KubeNode } from "../../../model/kube/spec.ts";
import type { Gpu, NodeInfo } from "../../../model/node/node.ts";
import { KUBERNETES } from "../../../model/wire/kube-protocol.ts";
import { finishAttempt } from "../../lifecycle/attempts.ts";
import { dropNode } from "../../nodes/admin.ts";
import { disconnect, nodeChanged, watchSilence } from "../../nodes/liveness.ts";
import { findMember } from "../../nodes/membership.ts";
import { register } from "../../nodes/sync.ts";
import type { ConnectionRefusal, Node } from "../../state/live/node.ts";
import type { State } from "../../state/state.ts";
import type { Kube, Pod } from "./pod.ts";

const MOST_GPUS = 4096;

/** The kubelet picks the devices, so these only stand for their number and kind. */
function gpusOf({ capacity, labels }: KubeNode): Gpu[] {
  const memoryBytes = Number(labels["nvidia.com/gpu.memory"]) * 2 ** 20 || null;
  const kind = { model: labels["nvidia.com/gpu.product"] ?? null, vendor: "nvidia", memoryBytes };
  return Array.from({ length: Math.min(MOST_GPUS, capacity[GPUS] ?? 0) }, (_, id) => ({ id: `${id}`, ...kind }));
}

/**
 * Says whether the node is new. A name that an agent holds is passed over: it is probably the same machine, which
 * must not be booked twice.
 */
export function observeNode(kube: Kube, facts: KubeNode): boolean {
  const { state } = kube;
  const { name, capacity, labels, address, version, taints } = facts;
  const known = kube.nodes.get(name);
  if (!kube.bridge || (!known && (state.nodes.has(name) || findMember(state, name)))) return false;
  const { cluster, jobPresence } = kube.bridge;
  const info: NodeInfo = {
    capacity,
    gpus: gpusOf(facts),
    labels,
    address,
    enforcesMemory: true,
    version,
    kube: { cluster, jobPresence, taints },
  };
  const node = register(state, { name, agent: KUBERNETES, info });
  manageNode(kube, node);
  node.session = { connection: kube.bridge.connection, launcher: KUBERNETES };
  watchSilence(state, node);
  nodeChanged(state, node);
  return !known;
}

/** Ends the bridge's connection, which all of Kubernetes' nodes share. */
export function dropBridge(kube: Kube, refusal: ConnectionRefusal | null): void {
  if (kube.bridge && refusal) kube.state.outbox.deliveryTo(kube.bridge.connection).refusal = refusal;
  kube.bridge = null;
  for (const node of kube.nodes.values()) disconnect(kube.state, node, null);
}

export function manageNode(kube: Kube, node: Node): void {
  node.manager ??= {
    get heardAtMs(): number {
      return kube.heardAtMs;
    },
    objection: (job) => kube.neighbours.objection(node, job),
    disconnect: (refusal) => dropBridge(kube, refusal),
    remove: (by) => forgetNode(kube, node, by),
  };
  kube.nodes.set(node.name, node);
  kube.neighbours.nodesChanged();
}

export function forgetNode(kube: Kube, node: Node, by: string): void {
  const { state } = kube;
  // Its connection is the bridge's, which goes on.
  node.session = null;
  kube.nodes.delete(node.name);
  kube.neighbours.nodesChanged();
  for (const pod of [...kube.podsOn(node)]) chargeUnbooked(kube, pod);
  for (const attempt of [...node.attempts]) {
    finishAttempt(state, attempt, { ending: "lost", message: `${node.name} was removed from Kubernetes` });
  }
  dropNode(state, node, by);
}

function bookedFor(state: State, { job, facts }: Pod, node: Node): Resources {
  const [attempt = state.attempts.get(facts?.attempt as AttemptId)] = job?.attempts ?? [];
  return attempt?.node === node ? attempt.record.resources : {};
}

/** Counts against its node whatever a bound pod takes that no attempt has booked: for another scheduler's, all. */
export function chargeUnbooked(kube: Kube, pod: Pod): void {
  const { state } = kube;
  const { facts, host: left } = pod;
  const host = (!pod.over && facts?.node && kube.nodes.get(facts.node)) || null;
  if (left) {
    accumulate(left.free, pod.load);
    kube.podsOn(left).delete(pod);
  }
  const unbooked = host && facts ? sum(facts.resources, bookedFor(state, pod, host), -1) : {};
  pod.load = Object.fromEntries(Object.entries(unbooked).filter(([, amount]) => amount > 0));
  pod.host = host;
  if (host) {
    accumulate(host.free, pod.load, -1);
    kube.podsOn(host).add(pod);
    state.index.useChanged(host);
  }
  if (!left) return;
  state.index.freed(left);
  state.passDue = true;
}
