import type { PodClaim, PodFacts } from "../../../model/kube/spec.ts";
import { knowsApp, type Recalled } from "../../lifecycle/apps.ts";
import { finishAttempt, markStarted } from "../../lifecycle/attempts.ts";
import { cancelJob } from "../../lifecycle/cancel.ts";
import type { Exit } from "../../lifecycle/outcomes.ts";
import { redefine, settleIfMoved } from "../../lifecycle/redefine.ts";
import { adopt } from "../../scheduling/gate.ts";
import type { Attempt, Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { admitPods, definePod, queueFor } from "./admission.ts";
import { tendGang } from "./groups.ts";
import { lodge } from "./nodes.ts";
import type { Pod } from "./pod.ts";

/**
 * Makes each pod's job agree with the pod as it now stands. There are no transitions to get out of order: whatever
 * happened to a pod between two looks, the same function finds the same end.
 */

const MOST_ARRIVALS = 1000;
const BY = "Kubernetes";

/** The attempt on the node that the pod is bound to, whoever bound it. */
function follow(state: State, job: Job, name: string | null | undefined): Attempt | undefined {
  const [attempt] = job.attempts;
  if (!name || attempt?.node.name === name) return attempt;
  if (attempt) finishAttempt(state, attempt, { ending: "lost", message: `its pod was bound to ${name} instead` });
  const node = state.kube.nodes.get(name);
  return node && job.pod?.job && !job.record.cancelled ? adopt(state, job, node) : undefined;
}

/** How a pod ended by itself, if it did. */
function exitOf({ phase, failure, deleting }: PodFacts): Exit | undefined {
  if (phase === "succeeded") return { ending: "exited", exitCode: 0 };
  if (phase !== "failed" || deleting) return undefined;
  return { ending: failure?.ending ?? "exited", exitCode: failure?.exitCode || null, message: failure?.message };
}

function conclude(state: State, pod: Pod, job: Job): void {
  const exit = pod.facts ? exitOf(pod.facts) : undefined;
  const attempt = follow(state, job, exit && pod.facts?.node);
  const cause = attempt?.record.stopCause ?? null;
  if (pod.job && !exit && cause === null) cancelJob(state, job, BY, "its pod was deleted");
  if (attempt) finishAttempt(state, attempt, exit && cause === null ? exit : { ending: "stopped" });
  if (pod.job) cancelJob(state, job, BY, cause === null ? "its pod has ended" : `its pod was evicted, for a ${cause}`);
}

function admit(state: State, pod: Pod, facts: PodFacts, claim: PodClaim, { past }: Recalled): void {
  const bound = facts.node !== null;
  const queue = queueFor(state, claim, bound);
  const name = `${facts.presence.namespace}/${facts.name}`;
  const origin = { pod: { uid: pod.uid, gang: claim.gang !== null || claim.group !== null } };
  pod.refusal = null;
  pod.key = state.kube.neighbours.keyOf(facts.presence);
  const definition = definePod(state, facts, claim);
  const job = queue.ok ? admitPods(state, { name, claim, queue: queue.value, definition, bound, origin }, past) : queue;
  if (!job.ok) pod.refusal = job.refusal.message;
}

function track(state: State, pod: Pod, job: Job, facts: PodFacts, claim: PodClaim): void {
  pod.key = state.kube.neighbours.keyOf(facts.presence);
  if (job.attempts.size === 0) {
    const definition = definePod(state, facts, claim);
    if (JSON.stringify(definition) !== JSON.stringify(job.record.definition)) redefine(state, job, definition);
  }
  const attempt = follow(state, job, facts.node);
  if (attempt && facts.phase === "running") markStarted(state, attempt, state.nowMs);
  if (pod.job && facts.deleting && !attempt?.record.stopCause) cancelJob(state, job, BY, "its pod was deleted");
  if (facts.node !== null) lodge(state, pod);
  if (pod.gang) state.kube.changedGangs.add(pod.gang);
  settleIfMoved(state, job);
}

/** False if the store must first be asked about its application. */
function reconcile(state: State, pod: Pod, recalled: Recalled): boolean {
  const { facts } = pod;
  if (pod.over) {
    if (pod.job) conclude(state, pod, pod.job);
    if (pod.gone && state.kube.pods.get(pod.uid) === pod) state.kube.pods.delete(pod.uid);
    return true;
  }
  const claim = facts?.claim;
  if (!claim) return true;
  if (!pod.job && !facts.deleting) {
    if (!knowsApp(state, claim.user, claim.app, recalled)) return false;
    admit(state, pod, facts, claim, recalled);
  }
  if (pod.job) track(state, pod, pod.job, facts, claim);
  return true;
}

function reconsiderRefused({ kube, queues }: State): void {
  kube.config = queues.config;
  for (const pod of kube.pods.values()) if (pod.refusal && !pod.job) kube.changed(pod);
  for (const gang of kube.gangs.values()) if (gang.refusal) kube.changedGangs.add(gang);
}

/** Without a bridge no node of Kubernetes takes work, and the next `sync` has every pod looked at again. */
export function tendPods(state: State, recalled: Recalled): void {
  const { kube } = state;
  if (kube.config !== state.queues.config) reconsiderRefused(state);
  for (const pod of kube.changedPods) if (!kube.bridge || reconcile(state, pod, recalled)) kube.changedPods.delete(pod);
  let left = MOST_ARRIVALS;
  for (const pod of kube.arrivals) {
    if (kube.bridge && left-- === 0) break;
    if (!kube.bridge || reconcile(state, pod, recalled)) kube.arrivals.delete(pod);
  }
  for (const gang of kube.changedGangs) {
    tendGang(state, gang, recalled.past);
    kube.changedGangs.delete(gang);
  }
}
