import type { ConnectionId } from "../../../model/base/ids.ts";
import type { Resources } from "../../../model/base/resources.ts";
import type { KubeInfo, PodFacts } from "../../../model/kube/spec.ts";
import type { QueuesConfig } from "../../../model/queue/spec.ts";
import { appKey, type Job, type JobOf } from "../../state/live/job.ts";
import type { Node } from "../../state/live/node.ts";
import type { State } from "../../state/state.ts";
import { Neighbours } from "./neighbours.ts";

/** The live pods of one application that has task groups, and the job that keeps their resources. */
export interface PodGroup {
  readonly key: string;
  readonly members: Set<Pod>;
  placeholder: JobOf<"placeholder"> | null;
  /** It has had its placeholder, or needs none because some of it runs already. */
  formed: boolean;
  /** Why it can have none. */
  refusal: string | null;
}

/** What the bridge last said of a pod. Kubernetes is the record, so only the job is ever stored. */
export class Pod {
  /** Null for one whose job was loaded, until the bridge has spoken. */
  facts: PodFacts | null = null;
  gone = false;
  job: Job | null = null;
  gang: PodGroup | null = null;
  /** The node that it is bound to, and what it takes there beyond what an attempt has booked. */
  host: Node | null = null;
  load: Resources = {};
  /** Equal for pods that the same neighbours would accept. */
  key = "";
  /** Why no queue admits it, or why its last binding was refused. */
  refusal: string | null = null;
  /** Its eviction was refused. Like a refused binding, that is tried again after a rest. */
  spared = false;
  rests = 0;
  /** It has been offered a place of its gang's placeholder, and gets no second. */
  hasHadPlace = false;

  constructor(readonly uid: string) {}

  /** It holds nothing, and never will. The API server binds no pod that is being deleted. */
  get over(): boolean {
    const { phase, deleting, node } = this.facts ?? {};
    return this.gone || phase === "succeeded" || phase === "failed" || (deleting === true && node === null);
  }

  /** Why it may not be placed, whatever is free. */
  get withheld(): string | null {
    const { facts, gang } = this;
    if (!facts) return "berth kube has not reported it since the server started";
    if (this.over) return "it has ended";
    if (facts.node !== null) return `it is bound to ${facts.node}, which is not one of Berth's Kubernetes nodes`;
    const { placeholder } = gang ?? {};
    const awaited =
      placeholder?.record.startedAtMs === null ? `it waits for room for its gang, job ${placeholder.record.id}` : null;
    return facts.claim?.blocked ?? this.refusal ?? gang?.refusal ?? awaited;
  }
}

/** What the core knows of the one Kubernetes cluster. */
export class Kube {
  bridge: ({ connection: ConnectionId; id: string } & Omit<KubeInfo, "taints">) | null = null;
  lastConnection = 0;
  heardAtMs = 0;
  readonly nodes = new Map<string, Node>();
  readonly pods = new Map<string, Pod>();
  readonly groups = new Map<string, PodGroup>();
  readonly neighbours = new Neighbours(this);
  /** Those to be looked at before the next pass. `arrivals` have no job and no node yet, and can wait their turn. */
  readonly changedPods = new Set<Pod>();
  readonly arrivals = new Set<Pod>();
  readonly changedGroups = new Set<PodGroup>();
  /** The queues by which pods were last admitted or refused. */
  config: QueuesConfig | null = null;

  private readonly bound = new WeakMap<Node, Set<Pod>>();

  constructor(readonly state: State) {}

  get busy(): boolean {
    return this.changedPods.size + this.arrivals.size + this.changedGroups.size > 0;
  }

  pod(uid: string): Pod {
    const pod = this.pods.get(uid) ?? new Pod(uid);
    this.pods.set(uid, pod);
    return pod;
  }

  /** The pod that a live job stands for, if it stands for one. */
  podOf(job: Job | undefined): Pod | undefined {
    return job?.record.kind === "pod" ? this.pods.get(job.record.pod.uid) : undefined;
  }

  /** The pods that Kubernetes has on a node, whoever bound them. */
  podsOn(node: Node): Set<Pod> {
    const pods = this.bound.get(node) ?? new Set();
    this.bound.set(node, pods);
    return pods;
  }

  changed(pod: Pod): void {
    if (pod.job || pod.facts?.node) this.changedPods.add(pod);
    else this.arrivals.add(pod);
  }

  groupOf({ record }: Job): PodGroup {
    const key = appKey({ user: record.user, id: record.app?.id ?? "" });
    const gang = this.groups.get(key) ?? { key, members: new Set(), placeholder: null, formed: false, refusal: null };
    this.groups.set(key, gang);
    return gang;
  }
}
