import type { V1Pod } from "@kubernetes/client-node";
import type { PodFacts } from "../../model/kube/spec.ts";
import type { KubeUpdate } from "../../model/wire/kube-protocol.ts";
import { refOf } from "../host/host.ts";
import type { Mirror } from "./mirror.ts";
import { nodeFacts } from "./node.ts";

export type Difference = Pick<KubeUpdate, "nodes" | "removedNodes" | "pods" | "removedPods">;

/** Notes the facts as sent, and says whether they differ from those before. */
function recordIfChanged(sent: Map<string, string>, key: string, facts: object): boolean {
  const text = JSON.stringify(facts);
  if (sent.get(key) === text) return false;
  sent.set(key, text);
  return true;
}

/** What one connection's server has been told. At first that is nothing, so the first difference is everything. */
export class Snapshot {
  private readonly sentNodes = new Map<string, string>();
  private readonly sentPods = new Map<string, string>();
  readonly staleNodes: Set<string>;
  /** By uid, as last seen. */
  readonly stalePods: Map<string, V1Pod>;

  /** `factsOf` gives null for a pod that is no concern of the server's. */
  constructor(
    private readonly mirror: Mirror,
    private readonly factsOf: (pod: V1Pod) => PodFacts | null,
  ) {
    this.staleNodes = new Set(mirror.all.nodes.keys());
    this.stalePods = new Map(mirror.all.pods);
  }

  takeDifference(): Difference {
    const difference: Difference = { nodes: [], removedNodes: [], pods: [], removedPods: [] };
    for (const name of this.staleNodes) this.compareNode(name, difference);
    for (const pod of this.stalePods.values()) this.comparePod(pod, difference);
    this.staleNodes.clear();
    this.stalePods.clear();
    return difference;
  }

  private compareNode(name: string, { nodes, removedNodes }: Difference): void {
    const node = this.mirror.all.nodes.get(name);
    const facts = node && nodeFacts(node, this.mirror);
    if (facts && recordIfChanged(this.sentNodes, name, facts)) nodes.push(facts);
    if (!facts && this.sentNodes.delete(name)) removedNodes.push(name);
  }

  /** A deleted pod's last state goes with its removal, since it may say how the pod ended. */
  private comparePod(pod: V1Pod, { pods, removedPods }: Difference): void {
    const { uid } = refOf(pod);
    const exists = this.mirror.all.pods.has(uid);
    const facts = exists || this.sentPods.has(uid) ? this.factsOf(pod) : null;
    if (facts && recordIfChanged(this.sentPods, uid, facts)) pods.push(facts);
    if (!(facts && exists) && this.sentPods.delete(uid)) removedPods.push(uid);
  }
}
