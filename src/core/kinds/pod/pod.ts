import type { ConnectionId } from "../../../model/base/ids.ts";
import type { Resources } from "../../../model/base/resources.ts";
import type { KubeInfo, PodFacts } from "../../../model/kube/spec.ts";
import type { QueuesConfig } from "../../../model/queue/spec.ts";
import { appKey } from "../../lifecycle/apps.ts";
import type { Job } from "../../state/live/job.ts";
import type { Node } from "../../state/live/node.ts";
import { Neighbours } from "./neighbours.ts";

/** The live pods of one application that has task groups, and the job that holds their room. */
export interface Gang {
  readonly key: string;
  readonly members: Set<Pod>;
  holder: Job | null;
  /** It has had its holder, or needs none because some of it runs already. */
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
  gang: Gang | null = null;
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
  /** It has been offered a place of its gang's holder, and gets no second. */
  hasHadPlace = false;

  constructor(readonly uid: string) {}

  /** It holds nothing, and never will. The API server binds no pod that is being deleted. */
  get over(): boolean {
    const { phase, deleting, node } = this.facts ?? {};
    return this.gone || phase === "succeeded" || phase === "failed" || (deleting === true && node === null);
  }

  /** Why it may not be placed, whatever room there is. */
  get withheld(): string | null {
    const { facts, gang } = this;
    if (!facts) return "berth kube has not reported it since the server started";
    if (this.over) return "it has ended";
    if (facts.node !== null) return `it is bound to ${facts.node}, which is not one of Berth's Kubernetes nodes`;
    const { holder } = gang ?? {};
    const awaited =
      holder?.record.startedAtMs === null ? `it waits for room for its gang, job ${holder.record.id}` : null;
    return facts.claim?.blocked ?? this.refusal ?? gang?.refusal ?? awaited;
  }
}

/** The core's picture of the one Kubernetes cluster. */
export class Kube {
  bridge: ({ connection: ConnectionId; id: string } & Omit<KubeInfo, "taints">) | null = null;
  lastConnection = 0;
  heardAtMs = 0;
  readonly nodes = new Map<string, Node>();
  readonly pods = new Map<string, Pod>();
  readonly gangs = new Map<string, Gang>();
  readonly neighbours = new Neighbours(this.nodes);
  /** Those to be looked at before the next pass. `arrivals` have no job and no node yet, and can wait their turn. */
  readonly changedPods = new Set<Pod>();
  readonly arrivals = new Set<Pod>();
  readonly changedGangs = new Set<Gang>();
  /** The queues by which pods were last admitted or refused. */
  config: QueuesConfig | null = null;

  get busy(): boolean {
    return this.changedPods.size + this.arrivals.size + this.changedGangs.size > 0;
  }

  pod(uid: string): Pod {
    const pod = this.pods.get(uid) ?? new Pod(uid);
    this.pods.set(uid, pod);
    return pod;
  }

  changed(pod: Pod): void {
    if (pod.job || pod.facts?.node) this.changedPods.add(pod);
    else this.arrivals.add(pod);
  }

  gangOf({ record }: Job): Gang {
    const key = appKey({ user: record.user, id: record.app?.id ?? "" });
    const gang = this.gangs.get(key) ?? { key, members: new Set(), holder: null, formed: false, refusal: null };
    this.gangs.set(key, gang);
    return gang;
  }

  /** Links a job of the kind `pod` as it becomes live. */
  enrol(job: Job): void {
    const { pod: record, holder, startedAtMs } = job.record;
    const gang = holder || record?.gang ? this.gangOf(job) : null;
    if (gang) gang.formed ||= holder !== undefined || startedAtMs !== null;
    if (gang && holder) gang.holder = job;
    if (!record) return;
    job.pod = Object.assign(this.pod(record.uid), { job, gang });
    gang?.members.add(job.pod);
  }

  retire(job: Job): void {
    const gang = job.record.holder ? this.gangOf(job) : job.pod?.gang;
    if (job.pod) Object.assign(job.pod, { job: null, gang: null });
    if (!gang) return;
    if (job.pod) gang.members.delete(job.pod);
    else gang.holder = null;
    this.changedGangs.add(gang);
  }
}
