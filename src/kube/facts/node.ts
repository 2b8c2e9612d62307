import type { V1Node } from "@kubernetes/client-node";
import type { KubeNode, Taint } from "../../model/kube/spec.ts";
import { clip } from "./constraints.ts";
import type { Mirror } from "./mirror.ts";
import { resourcesOf } from "./resources.ts";
import { attachable } from "./volumes.ts";

const CORDON: Taint = { key: "node.kubernetes.io/unschedulable", value: "", effect: "NoSchedule" };

export function nodeFacts({ metadata, spec, status }: V1Node, mirror: Mirror): KubeNode {
  const taints = (spec?.taints ?? []).flatMap(({ key, value = "", effect }): Taint | [] =>
    effect === "NoSchedule" || effect === "NoExecute" ? { key, value, effect } : [],
  );
  if (spec?.unschedulable && !taints.some(({ key }) => key === CORDON.key)) taints.push(CORDON);
  const name = metadata?.name ?? "";
  const capacity = Object.entries({ ...resourcesOf(status?.allocatable), ...attachable(name, mirror) }).filter(
    ([, amount]) => amount > 0,
  );
  return {
    name,
    capacity: Object.fromEntries(capacity.map(([resource, amount]) => [clip(resource), amount])),
    labels: metadata?.labels ?? {},
    taints,
    address: clip(status?.addresses?.find(({ type }) => type === "InternalIP")?.address ?? ""),
    version: clip(status?.nodeInfo?.kubeletVersion ?? ""),
  };
}
