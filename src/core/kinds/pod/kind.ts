import { type Refused, refuse } from "../../../model/base/refusal.ts";
import type { Tries } from "../../../model/base/task-pages.ts";
import type { JobRecord, Verdict } from "../../../model/records/job.ts";
import type { PodReason } from "../../../model/wire/kube-protocol.ts";
import type { WhyView } from "../../../model/wire/views.ts";
import { BaseController } from "../../lifecycle/base-controller.ts";
import type { Attempt } from "../../state/live/attempt.ts";
import type { Finding } from "../../state/live/controller.ts";
import type { Job } from "../../state/live/job.ts";
import { type KindModule, NO_TRAITS } from "../../state/live/kind.ts";
import { manageNode } from "./nodes.ts";
import { orderBinding, orderEviction } from "./orders.ts";
import type { Kube, Pod } from "./pod.ts";

/** Kubernetes runs these jobs. Berth only says where, and keeps the accounts. */
class ExternalController<Stored extends JobRecord> extends BaseController<Stored> {
  constructor(
    protected readonly kube: Kube,
    job: Job<Stored>,
  ) {
    super(kube.state, job);
  }

  override orderStart(attempt: Attempt): void {
    orderBinding(this.kube, attempt);
  }

  override orderStop(attempt: Attempt): void {
    orderEviction(this.kube, attempt);
  }
}

class PodController extends ExternalController<JobRecord<"pod">> {
  private pod!: Pod;

  get withheld(): boolean {
    return this.pod.withheld !== null;
  }

  get spared(): boolean {
    return this.pod.spared;
  }

  get fitKey(): string {
    return this.pod.key;
  }

  activate(): void {
    const { kube, job } = this;
    const gang = job.record.pod.gang ? kube.groupOf(job) : null;
    this.pod = Object.assign(kube.pod(job.record.pod.uid), { job, gang });
    if (gang) gang.formed ||= job.record.startedAtMs !== null;
    gang?.members.add(this.pod);
  }

  retire(): void {
    const { gang } = this.pod;
    Object.assign(this.pod, { job: null, gang: null });
    if (gang?.members.delete(this.pod)) this.kube.changedGroups.add(gang);
  }

  explain(_inside: boolean, explainOther: (job: Job) => Finding): Finding | undefined {
    const { facts, gang, withheld } = this.pod;
    const placeholder = facts?.claim?.blocked ? null : gang?.placeholder;
    if (placeholder?.record.startedAtMs !== null) return withheld ? { code: "pod", reason: withheld } : undefined;
    const finding = explainOther(placeholder);
    return { ...finding, reason: `its gang, job ${placeholder.record.id}, waits: ${finding.reason}` };
  }

  /** A pod is where Kubernetes says that it is, however often Berth loses sight of it. */
  protected override allowed(verdict: Verdict, tries: Tries): Verdict {
    return verdict === "retry-lost" || verdict === "requeue" ? "requeue" : super.allowed(verdict, tries);
  }
}

class PlaceholderController extends ExternalController<JobRecord<"placeholder">> {
  activate(): void {
    this.kube.changedGroups.add(Object.assign(this.kube.groupOf(this.job), { formed: true, placeholder: this.job }));
  }

  retire(): void {
    this.kube.groupOf(this.job).placeholder = null;
  }

  override review(): void {
    this.kube.changedGroups.add(this.kube.groupOf(this.job));
    super.review();
  }
}

/** Whoever may act on a pod is for Kubernetes to say. What a bridge that is gone for good has left waiting can be cleared away. */
function refuseControl(kube: Kube, { id, name, counts }: JobRecord, isCancel: boolean): Refused | undefined {
  if (isCancel && !kube.bridge && counts.running === 0) return undefined;
  return refuse("invalid", `job ${id} stands for ${name} in Kubernetes; use kubectl on its pods`);
}

export function podKinds(kube: Kube): { pod: KindModule<"pod">; placeholder: KindModule<"placeholder"> } {
  return {
    pod: {
      traits: { ...NO_TRAITS, external: true },
      newRecord: (common, { work }) => Object.assign(common, work),
      control: (job) => new PodController(kube, job),
      refuseControl: (record, isCancel) => refuseControl(kube, record, isCancel),
      loaded(): void {
        for (const node of kube.state.nodes.values()) if (node.record.info.kube) manageNode(kube, node);
      },
    },
    placeholder: {
      traits: { ...NO_TRAITS, external: true, together: true },
      newRecord: (common, { work }) => Object.assign(common, work),
      control: (job) => new PlaceholderController(kube, job),
      refuseControl: (record, isCancel) => refuseControl(kube, record, isCancel),
    },
  };
}

/** What the bridge puts in a waiting pod's condition. A pod that no queue admits has no job to ask about. */
export function podReasons(kube: Kube, uids: string[], explain: (job: Job) => WhyView): PodReason[] {
  return uids.flatMap((uid) => {
    const pod = kube.pods.get(uid);
    if (!pod || pod.facts?.node !== null || pod.job?.attempts.size) return [];
    const { code, reason } = pod.job ? explain(pod.job) : { code: "pod", reason: pod.refusal };
    // One that is about to be placed must not be called unschedulable: an autoscaler would act on that.
    return reason === null || code === "next" ? [] : { uid, reason };
  });
}
