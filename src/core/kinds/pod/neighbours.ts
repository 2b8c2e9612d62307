import { labelOf, repulsions, sharedHostPort } from "../../../model/kube/rules.ts";
import type { Presence } from "../../../model/kube/spec.ts";
import type { Job } from "../../state/live/job.ts";
import type { Node } from "../../state/live/node.ts";
import type { Kube } from "./pod.ts";

/** The pods that are on a node, and those that are on their way there. */
function* presentOn(kube: Kube, node: Node): Generator<Presence> {
  for (const { facts } of kube.podsOn(node)) if (facts) yield facts.presence;
  for (const { job } of node.attempts) {
    const presence = !kube.podOf(job)?.host && presenceOf(kube, job, node);
    if (presence) yield presence;
  }
}

/** How a job's task appears to the pods around it. A placeholder's does not. */
function presenceOf(kube: Kube, job: Job, { record }: Node): Presence | null | undefined {
  return job.traits.external ? kube.podOf(job)?.facts?.presence : record.info.kube?.jobPresence;
}

/** Host ports and anti-affinity: the constraints that depend on what else is there. */
export class Neighbours {
  /** The labels of pods and of nodes that some anti-affinity has named. */
  private readonly labelKeys = new Set<string>();
  private readonly topologyKeys = new Set<string>();
  private readonly domains = new Map<string, Map<string | undefined, Node[]>>();

  constructor(private readonly kube: Kube) {}

  /** Says whether pods that were alike until now may differ. */
  note({ repels }: Presence): boolean {
    const known = this.labelKeys.size + this.topologyKeys.size;
    for (const { topologyKey, labels } of repels) {
      this.topologyKeys.add(topologyKey);
      for (const { key } of labels) this.labelKeys.add(key);
    }
    return this.labelKeys.size + this.topologyKeys.size > known;
  }

  nodesChanged(): void {
    this.domains.clear();
  }

  /** Labels that nothing selects by are left out, or each pod of a StatefulSet would wait in a class of its own. */
  keyOf({ namespace, labels, hostPorts, repels }: Presence): string {
    if (this.topologyKeys.size === 0) return JSON.stringify(hostPorts);
    const telling = Object.entries(labels).filter(([key]) => this.labelKeys.has(key));
    return JSON.stringify([hostPorts, namespace, telling.sort(), repels]);
  }

  objection(node: Node, job: Job): string | undefined {
    const presence = presenceOf(this.kube, job, node);
    if (!presence) return undefined;
    for (const other of presence.hostPorts.length > 0 ? presentOn(this.kube, node) : []) {
      const port = sharedHostPort(presence, other);
      if (port !== undefined) return `host port ${port} is taken`;
    }
    for (const key of this.topologyKeys) {
      for (const near of this.domainOf(node, key)) {
        for (const other of presentOn(this.kube, near)) {
          if (repulsions(presence, other).includes(key)) return `anti-affinity over ${key} keeps it from another pod`;
        }
      }
    }
    return undefined;
  }

  private domainOf(node: Node, key: string): readonly Node[] {
    const valueOn = ({ record }: Node): string | undefined => labelOf(record.info.labels, key);
    let byValue = this.domains.get(key);
    if (!byValue) {
      byValue = new Map();
      for (const each of this.kube.nodes.values())
        if (!byValue.get(valueOn(each))?.push(each)) byValue.set(valueOn(each), [each]);
      // A node without the label is in no domain.
      byValue.delete(undefined);
      this.domains.set(key, byValue);
    }
    return byValue.get(valueOn(node)) ?? [];
  }
}
