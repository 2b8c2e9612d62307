import type { Work } from "../../../model/job/submission.ts";
import type { PodClaim, PodFacts } from "../../../model/kube/spec.ts";
import { knowsApp } from "../../lifecycle/apps.ts";
import { finishAttempt, markStarted } from "../../lifecycle/attempts.ts";
import { cancelJob } from "../../lifecycle/cancel.ts";
import { redefine, settleIfMoved } from "../../lifecycle/redefine.ts";
import { startAttempts } from "../../lifecycle/start.ts";
import { bookFound } from "../../scheduling/gate.ts";
import type { Attempt, Exit } from "../../state/live/attempt.ts";
import type { Recalled } from "../../state/live/controller.ts";
import type { Job } from "../../state/live/job.ts";
import type { Node } from "../../state/live/node.ts";
import type { State } from "../../state/state.ts";
import { admitPods, definePod, queueFor } from "./admission.ts";
import { reconcileGroup } from "./groups.ts";
import { chargeUnbooked } from "./nodes.ts";
import type { Kube, Pod } from "./pod.ts";

/**
 * Makes each pod's job agree with the pod as it now stands. There are no transitions to get out of order: whatever
 * happened to a pod between two looks, the same function finds the same end.
 */

const MOST_ARRIVALS = 1000;
const BY = "Kubernetes";

/** Records a pod that is found bound to a node. */
function adopt(state: State, job: Job, node: Node): Attempt {
  const [attempt] = startAttempts(state, job, bookFound(state, job, node)) as [Attempt];
  attempt.record.adopted = true;
  return attempt;
}

/** The attempt on the node that the pod is bound to, whoever bound it. */
function follow(kube: Kube, job: Job, name: string | null | undefined): Attempt | undefined {
  const { state } = kube;
  const [attempt] = job.attempts;
  if (!name || attempt?.node.name === name) return attempt;
  if (attempt) finishAttempt(state, attempt, { ending: "lost", message: `its pod was bound to ${name} instead` });
  const node = kube.nodes.get(name);
  return node && state.isLive(job) && !job.record.cancelled ? adopt(state, job, node) : undefined;
}

/** How a pod ended by itself, if it did. */
function exitOf({ phase, failure, deleting }: PodFacts): Exit | undefined {
  if (phase === "succeeded") return { ending: "exited", exitCode: 0 };
  if (phase !== "failed" || deleting) return undefined;
  return { ending: failure?.ending ?? "exited", exitCode: failure?.exitCode || null, message: failure?.message };
}

function conclude(kube: Kube, pod: Pod, job: Job): void {
  const { state } = kube;
  const exit = pod.facts ? exitOf(pod.facts) : undefined;
  const attempt = follow(kube, job, exit && pod.facts?.node);
  const cause = attempt?.record.stopCause ?? null;
  if (pod.job && !exit && cause === null) cancelJob(state, job, BY, "its pod was deleted");
  if (attempt) finishAttempt(state, attempt, exit && cause === null ? exit : { ending: "stopped" });
  if (pod.job) cancelJob(state, job, BY, cause === null ? "its pod has ended" : `its pod was evicted, for a ${cause}`);
}

function admitPod(kube: Kube, pod: Pod, facts: PodFacts, claim: PodClaim, { past }: Recalled): void {
  const { state } = kube;
  const bound = facts.node !== null;
  const queue = queueFor(state, claim, bound);
  const name = `${facts.presence.namespace}/${facts.name}`;
  const work: Work = { kind: "pod", pod: { uid: pod.uid, gang: claim.gang !== null || claim.group !== null } };
  pod.refusal = null;
  pod.key = kube.neighbours.keyOf(facts.presence);
  const definition = definePod(state, facts, claim);
  const job = queue.ok ? admitPods(state, { name, claim, queue: queue.value, definition, bound, work }, past) : queue;
  if (!job.ok) pod.refusal = job.refusal.message;
}

function track(kube: Kube, pod: Pod, job: Job, facts: PodFacts, claim: PodClaim): void {
  const { state } = kube;
  pod.key = kube.neighbours.keyOf(facts.presence);
  if (job.attempts.size === 0) {
    const definition = definePod(state, facts, claim);
    if (JSON.stringify(definition) !== JSON.stringify(job.record.definition)) redefine(state, job, definition);
  }
  const attempt = follow(kube, job, facts.node);
  if (attempt && facts.phase === "running") markStarted(state, attempt, state.nowMs);
  if (pod.job && facts.deleting && !attempt?.record.stopCause) cancelJob(state, job, BY, "its pod was deleted");
  if (facts.node !== null) chargeUnbooked(kube, pod);
  if (pod.gang) kube.changedGroups.add(pod.gang);
  settleIfMoved(state, job);
}

/** False if the store must first be asked about its application. */
function reconcile(kube: Kube, pod: Pod, recalled: Recalled): boolean {
  const { state } = kube;
  const { facts } = pod;
  if (pod.over) {
    if (pod.job) conclude(kube, pod, pod.job);
    if (pod.gone && kube.pods.get(pod.uid) === pod) kube.pods.delete(pod.uid);
    return true;
  }
  const claim = facts?.claim;
  if (!claim) return true;
  if (!pod.job && !facts.deleting) {
    if (!knowsApp(state, claim.user, claim.app, recalled)) return false;
    admitPod(kube, pod, facts, claim, recalled);
  }
  if (pod.job) track(kube, pod, pod.job, facts, claim);
  return true;
}

function reconsiderRefused(kube: Kube): void {
  kube.config = kube.state.queues.config;
  for (const pod of kube.pods.values()) if (pod.refusal && !pod.job) kube.changed(pod);
  for (const gang of kube.groups.values()) if (gang.refusal) kube.changedGroups.add(gang);
}

/** Without a bridge no node of Kubernetes takes work, and the next `sync` has every pod looked at again. */
export function reconcilePods(kube: Kube, recalled: Recalled): void {
  const { state } = kube;
  if (kube.config !== state.queues.config) reconsiderRefused(kube);
  for (const pod of kube.changedPods) if (!kube.bridge || reconcile(kube, pod, recalled)) kube.changedPods.delete(pod);
  let left = MOST_ARRIVALS;
  for (const pod of kube.arrivals) {
    if (kube.bridge && left-- === 0) break;
    if (!kube.bridge || reconcile(kube, pod, recalled)) kube.arrivals.delete(pod);
  }
  for (const gang of kube.changedGroups) {
    reconcileGroup(kube, gang, recalled.past);
    kube.changedGroups.delete(gang);
  }
}
