import { markStopping } from "../../allocation/accounts.ts";
import { finishAttempt } from "../../lifecycle/attempts.ts";
import { settle } from "../../lifecycle/jobs.ts";
import { dropNomination } from "../../scheduling/nominations.ts";
import type { Attempt } from "../../state/live/attempt.ts";
import type { Kube, Pod } from "./pod.ts";

/** Kubernetes may refuse an order. The pod then rests, for twice as long each time, so that nothing spins. */

const FIRST_REST_MS = 1000;
const LONGEST_REST_MS = 60_000;

function rest(kube: Kube, pod: Pod): void {
  const { state } = kube;
  const atMs = state.nowMs + Math.min(LONGEST_REST_MS, FIRST_REST_MS * 2 ** pod.rests);
  const rests = ++pod.rests;
  state.timers.set({
    atMs,
    isCurrent: () => kube.pods.get(pod.uid)?.rests === rests,
    fire(): void {
      kube.changed(Object.assign(kube.pod(pod.uid), { refusal: null, spared: false }));
      state.passDue = true;
    },
  });
}

export function bindingRefused(kube: Kube, attempt: Attempt | undefined, message: string): void {
  const { state } = kube;
  const pod = kube.podOf(attempt?.job);
  if (!attempt || !pod || pod.facts?.node !== null) return;
  pod.refusal = `Kubernetes refused to bind it to ${attempt.node.name}: ${message}`;
  rest(kube, pod);
  finishAttempt(state, attempt, { ending: "lost", message: pod.refusal });
}

/** The pod runs on as before, and the nominations that counted on its going are given up, so that others are sought. */
export function evictionRefused(kube: Kube, attempt: Attempt | undefined): void {
  const { state } = kube;
  const pod = kube.podOf(attempt?.job);
  if (!attempt || !pod || attempt.record.stopCause === null || attempt.record.stopCause === "cancel") return;
  const { record } = attempt;

  record.stopCause = null;
  record.state = record.startedAtMs === null ? "starting" : "running";
  markStopping(attempt.allocation, false);
  state.attempts.leaving.delete(attempt);
  state.attempts.save(record);
  pod.spared = true;
  rest(kube, pod);
  settle(state, attempt.job);
  // It may have been stopped before its binding was made.
  orderBinding(kube, attempt);
  for (const job of [...state.jobs.nominated]) {
    const spoilt = job.record.nominations.filter(({ victims }) => victims.includes(record.id));
    for (const nomination of spoilt) dropNomination(state, job, nomination);
    if (spoilt.length === 0) continue;
    const { queuedAtMs } = job;
    settle(state, job);
    // It has waited its delay already.
    job.queuedAtMs = queuedAtMs;
  }
}

function orderFor(
  kube: Kube,
  { job, node, record }: Attempt,
  order: { type: "bind"; node: string } | { type: "evict" },
): void {
  const pod = kube.podOf(job);
  if (!pod?.facts || pod.over || pod.facts.deleting) return;
  const { uid, name, presence } = pod.facts;
  kube.state.order(node, { ...order, attempt: record.id, uid, namespace: presence.namespace, name });
}

/** What starting an attempt means for a pod. One that is bound already needs nothing, nor does a placeholder. */
export function orderBinding(kube: Kube, attempt: Attempt): void {
  if (kube.podOf(attempt.job)?.facts?.node === null) orderFor(kube, attempt, { type: "bind", node: attempt.node.name });
}

export function orderEviction(kube: Kube, attempt: Attempt): void {
  orderFor(kube, attempt, { type: "evict" });
}
