import { chargeQuotas } from "../../allocation/accounts.ts";
import { finishAttempt } from "../../lifecycle/attempts.ts";
import { settle } from "../../lifecycle/jobs.ts";
import { releaseRoom } from "../../scheduling/nominations.ts";
import type { Attempt } from "../../state/live/job.ts";
import type { State, Timer } from "../../state/state.ts";
import { orderBinding } from "./orders.ts";
import type { Pod } from "./pod.ts";

/** Kubernetes may refuse an order. The pod then rests, for twice as long each time, so that nothing spins. */

const FIRST_REST_MS = 1000;
const LONGEST_REST_MS = 60_000;

function rest(state: State, pod: Pod): void {
  const atMs = state.nowMs + Math.min(LONGEST_REST_MS, FIRST_REST_MS * 2 ** pod.rests++);
  state.timers.push({ kind: "pod-rest", atMs, uid: pod.uid, generation: pod.rests });
}

export function restEnded(state: State, timer: Extract<Timer, { kind: "pod-rest" }>): void {
  const pod = state.kube.pods.get(timer.uid);
  if (pod?.rests !== timer.generation) return;
  Object.assign(pod, { refusal: null, spared: false });
  state.kube.changed(pod);
  state.passDue = true;
}

export function bindingRefused(state: State, attempt: Attempt | undefined, message: string): void {
  const pod = attempt?.job.pod;
  if (!pod || pod.facts?.node !== null) return;
  pod.refusal = `Kubernetes refused to bind it to ${attempt.node.name}: ${message}`;
  rest(state, pod);
  finishAttempt(state, attempt, { ending: "lost", message: pod.refusal });
}

/** The pod runs on as before, and the rooms that counted on its going are given up, so that others are sought. */
export function evictionRefused(state: State, attempt: Attempt | undefined): void {
  const pod = attempt?.job.pod;
  if (!pod || attempt.record.stopCause === null || attempt.record.stopCause === "cancel") return;
  const { record } = attempt;
  chargeQuotas(attempt, -1);
  record.stopCause = null;
  record.state = record.startedAtMs === null ? "starting" : "running";
  chargeQuotas(attempt, 1);
  state.leaving.delete(attempt);
  state.outbox.attempts.add(record);
  pod.spared = true;
  rest(state, pod);
  settle(state, attempt.job);
  // It may have been stopped before its binding was made.
  orderBinding(state, attempt);
  for (const job of [...state.jobsWithRooms]) {
    const spoilt = job.record.rooms.filter(({ victims }) => victims.includes(record.id));
    for (const room of spoilt) releaseRoom(state, job, room);
    if (spoilt.length === 0) continue;
    const { queuedAtMs } = job;
    settle(state, job);
    // It has waited its delay already.
    job.queuedAtMs = queuedAtMs;
  }
}
