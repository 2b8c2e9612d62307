import type { Attempt } from "../../state/live/attempt.ts";
import type { Kube } from "./pod.ts";

function orderFor(
  kube: Kube,
  { job, node, record }: Attempt,
  order: { type: "bind"; node: string } | { type: "evict" },
): void {
  const pod = kube.podOf(job);
  if (!pod?.facts || pod.over || pod.facts.deleting) return;
  const { uid, name, presence } = pod.facts;
  kube.state.order(node, { ...order, attempt: record.id, uid, namespace: presence.namespace, name });
}

/** What starting an attempt means for a pod. One that is bound already needs nothing, nor does a placeholder. */
export function orderBinding(kube: Kube, attempt: Attempt): void {
  if (kube.podOf(attempt.job)?.facts?.node === null) orderFor(kube, attempt, { type: "bind", node: attempt.node.name });
}

export function orderEviction(kube: Kube, attempt: Attempt): void {
  orderFor(kube, attempt, { type: "evict" });
}
