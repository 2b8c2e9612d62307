import { formatDuration } from "../../../model/base/quantities.ts";
import { ok, type Result, refuse } from "../../../model/base/refusal.ts";
import type { Resources } from "../../../model/base/resources.ts";
import type { JobDefinition, Part, Shape } from "../../../model/job/definition.ts";
import { policyOf } from "../../../model/job/policy.ts";
import type { Submission, Work } from "../../../model/job/submission.ts";
import type { NodeConstraints, PodClaim, PodFacts } from "../../../model/kube/spec.ts";
import type { Content } from "../../../model/records/stored-state.ts";
import { toSubmission } from "../../../model/submission/split.ts";
import type { Past } from "../../../model/wire/requests.ts";
import { refuseOverQuota, sorted } from "../../lifecycle/admission.ts";
import { create } from "../../lifecycle/create.ts";
import { chooseQueue } from "../../lifecycle/placement-rules.ts";
import { demandOf } from "../../state/live/demand.ts";
import type { Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";

/** Pods and their gangs come in as jobs that run nothing of Berth's. */

let blank: { submission: Submission; contents: Content[] } | undefined;

function blankJob({ settings }: State): NonNullable<typeof blank> {
  blank ??= toSubmission({ command: ["pod"] }, settings.hash);
  return blank;
}

/** `neverPreempts` is part of the shape so that such a pod has a class of its own, and holds up none that may preempt. */
export function podShape(
  resources: Resources,
  constraints: NodeConstraints & { apart?: true },
  { neverPreempts }: PodClaim,
): Shape {
  const kube = neverPreempts ? { ...constraints, neverPreempts } : constraints;
  return { resources: Object.fromEntries(sorted(resources).filter(([, amount]) => amount > 0)), kube };
}

export function definePods(state: State, parts: Part[], claim: PodClaim): JobDefinition {
  const taskCount = parts.reduce((total, { count }) => total + count, 0);
  // Such work is nobody's victim. A gang could not be evicted whole, since any one eviction may be refused.
  const atMostOnce = !claim.mayBePreempted || claim.gang !== null || claim.group !== null;
  const policy = policyOf({ stopGraceMs: claim.graceMs, timeLimitMs: claim.timeLimitMs, atMostOnce });
  return { ...blankJob(state).submission.definition, parts, indices: [[0, taskCount - 1, 1]], taskCount, policy };
}

export function definePod(state: State, { resources }: PodFacts, claim: PodClaim): JobDefinition {
  return definePods(state, [{ shape: podShape(resources, claim.constraints, claim), count: 1 }], claim);
}

/** Only the kubelet can end a pod in time, so a queue's maximum is a condition of entry. */
export function queueFor(state: State, claim: PodClaim, bound: boolean): Result<string> {
  const { user, groups, tags, timeLimitMs } = claim;
  const queue = state.queues.config ? claim.queue : null;
  const path = chooseQueue(state.queues, { user, groups, admin: false, queue, tags });
  const { maxTimeMs } = path.ok && !bound ? state.queues.preview(path.value).policy : { maxTimeMs: undefined };
  if (!path.ok || maxTimeMs === undefined || (timeLimitMs !== null && timeLimitMs <= maxTimeMs)) return path;
  return refuse("over_limit", `${path.value} needs an activeDeadlineSeconds of ${formatDuration(maxTimeMs)} or less`);
}

export interface Entrant {
  name: string;
  claim: PodClaim;
  queue: string;
  definition: JobDefinition;
  /** What runs already is taken in whatever the quotas say. */
  bound: boolean;
  work: Work;
}

export function admitPods(state: State, entrant: Entrant, past: Past): Result<Job> {
  const { name, claim, queue, definition, bound, work } = entrant;
  const refusal = bound ? undefined : refuseOverQuota(state.queues.preview(queue), claim, demandOf(definition));
  if (refusal) return refusal;
  const { submission, contents } = blankJob(state);
  const admitted = {
    owner: { name: claim.user, groups: claim.groups },
    submission: { ...submission, name, app: claim.app, priority: claim.priority, work },
    queue,
    definition,
    reservation: null,
  };
  const job = create(state, admitted, {}, past);
  state.outbox.keep({ job: job.record.id, contents });
  return ok(job);
}
