import type { V1Pod } from "@kubernetes/client-node";
import { LIMITS } from "../../model/base/limits.ts";
import { ANYWHERE } from "../../model/kube/rules.ts";
import { type PodClaim, type PodFacts, podSchema } from "../../model/kube/spec.ts";
import { hasEnded, instantOf, refOf } from "../host/host.ts";
import { clip, constraintsOf, presenceOf, unevaluated } from "./constraints.ts";
import type { Mirror } from "./mirror.ts";
import { effectiveRequest } from "./resources.ts";
import { attached, volumeAffinities } from "./volumes.ts";
import { annotation, appOf, gangOf, ownerOf, queueOf } from "./yunikorn.ts";

/** Which attempt a bridge made a pod for. `attempt` is null if that was for another incarnation of the cluster. */
export interface Origin {
  attempt: number | null;
}

const PHASES: Record<string, PodFacts["phase"]> = { Running: "running", Succeeded: "succeeded", Failed: "failed" };

function millisecondsOf(seconds: number): number {
  return Math.min(Math.max(0, seconds) * 1000, LIMITS.durationMs);
}

export function failureOf({ status }: V1Pod): NonNullable<PodFacts["failure"]> {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const ended = containers.map(({ state }) => state?.terminated).findLast((end) => end?.exitCode);
  const ending =
    status?.reason === "DeadlineExceeded" ? "timeout" : ended?.reason === "OOMKilled" ? "memory" : "exited";
  return { ending, exitCode: ended?.exitCode ?? null, message: clip(status?.message ?? ended?.message ?? "") };
}

/** Deleting a pod that has ended does not change how it ended. The timestamp is that of the grace period's end. */
export function isInterrupted(pod: V1Pod): boolean {
  const deadlineMs = instantOf(pod.metadata?.deletionTimestamp);
  if (deadlineMs === null || !hasEnded(pod)) return deadlineMs !== null;
  const askedAtMs = deadlineMs - 1000 * (pod.metadata?.deletionGracePeriodSeconds ?? 0);
  const ends = pod.status?.containerStatuses?.map(({ state }) => instantOf(state?.terminated?.finishedAt) ?? 0);
  return ends?.some((atMs) => atMs >= askedAtMs) ?? false;
}

function obstacleIn({ spec }: V1Pod): string | undefined {
  const gates = spec?.schedulingGates?.map(({ name }) => name) ?? [];
  if (gates.length > 0) return `it is held by the scheduling gate ${gates.join(" and ")}`;
  const constraint = unevaluated(spec ?? {});
  return constraint && `it has ${constraint}, which Berth does not evaluate`;
}

function claimOf(pod: V1Pod, mirror: Mirror): PodClaim {
  const { metadata, spec } = pod;
  const { namespace } = refOf(pod);
  const parentQueue = annotation(mirror.all.namespaces.get(namespace)?.metadata, "parentqueue");
  const priorityClass = mirror.all.priorityclasses.get(spec?.priorityClassName ?? "")?.metadata;
  const constraints = constraintsOf(spec ?? {});
  const volumes = volumeAffinities(pod, mirror);
  const gang = gangOf(pod);
  if (typeof volumes !== "string") constraints.affinities.push(...volumes);
  const blocked = [obstacleIn(pod), gang, volumes].find((each) => typeof each === "string");
  // A literal that begins with a spread gains each later property by a slow path.
  const { user, groups } = ownerOf(pod);
  return {
    user,
    groups,
    app: appOf(pod),
    queue: queueOf(pod),
    tags: { namespace, ...(parentQueue && { "namespace.parentqueue": parentQueue }) },
    priority: spec?.priority ?? 0,
    timeLimitMs: spec?.activeDeadlineSeconds ? millisecondsOf(spec.activeDeadlineSeconds) : null,
    graceMs: millisecondsOf(spec?.terminationGracePeriodSeconds ?? 30),
    mayBePreempted:
      (annotation(metadata, "allow-preemption") ?? annotation(priorityClass, "allow-preemption")) !== "false",
    ...(spec?.preemptionPolicy === "Never" && { neverPreempts: true }),
    constraints,
    blocked: blocked === undefined ? null : clip(blocked),
    group: annotation(metadata, "task-group-name") ?? null,
    gang: typeof gang === "string" ? null : gang,
  };
}

/** Annotations may hold any text, and one claim that the server refused would take the whole message with it. */
function validated(claim: PodClaim, namespace: string): PodClaim {
  const [issue] = podSchema.shape.claim.safeParse(claim).error?.issues ?? [];
  if (!issue) return claim;
  const blocked = clip(`Berth cannot use its ${issue.path.join(".")}: ${issue.message}`);
  const plain = { user: "nobody", groups: [], app: `unreadable-${namespace}`, queue: null, tags: { namespace } };
  return { ...claim, ...plain, constraints: ANYWHERE, blocked, group: null, gang: null };
}

/** Null for a pod that holds no resources and is not Berth's. */
export function podFacts(pod: V1Pod, mirror: Mirror, schedulerName: string, origin: Origin | null): PodFacts | null {
  const { uid, name, namespace } = refOf(pod);
  const node = pod.spec?.nodeName || null;
  const phase = PHASES[pod.status?.phase ?? ""] ?? "pending";
  const isClaimed = !origin && pod.spec?.schedulerName === schedulerName;
  if (!isClaimed && !origin && (node === null || hasEnded(pod))) return null;
  // Its namespace may decide its queue, and is watched apart from it.
  if (node === null && !mirror.all.namespaces.has(namespace)) return null;
  return {
    uid,
    name,
    node,
    phase,
    failure: phase === "failed" ? failureOf(pod) : null,
    deleting: isInterrupted(pod),
    resources: { ...effectiveRequest(pod), ...attached(pod, mirror) },
    presence: presenceOf(pod),
    claim: isClaimed ? validated(claimOf(pod, mirror), namespace) : null,
    attempt: origin?.attempt ?? null,
  };
}
