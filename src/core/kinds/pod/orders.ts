import type { PodOrder } from "../../../model/wire/kube-protocol.ts";
import type { Attempt } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";

function targetOf({ job, record }: Attempt): Omit<PodOrder, "type"> | undefined {
  const facts = job.pod?.over ? null : job.pod?.facts;
  if (!facts || facts.deleting) return undefined;
  return { attempt: record.id, uid: facts.uid, namespace: facts.presence.namespace, name: facts.name };
}

/** What starting an attempt means for a pod. One that is bound already needs nothing, nor does a gang's holder. */
export function orderBinding(state: State, attempt: Attempt): void {
  const target = attempt.job.pod?.facts?.node === null && targetOf(attempt);
  if (target) state.order(attempt.node, { type: "bind", node: attempt.node.name, ...target });
}

export function orderEviction(state: State, attempt: Attempt): void {
  const target = targetOf(attempt);
  if (target) state.order(attempt.node, { type: "evict", ...target });
}
