import { restEnded } from "../kinds/pod/refusals.ts";
import { wake } from "../kinds/workflow/steps.ts";
import { lingerEnded } from "../lifecycle/apps.ts";
import { checkSilence } from "../nodes/liveness.ts";
import { windowTimerFired } from "../reservations/windows.ts";
import type { State, Timer } from "./state.ts";

const FEWEST_SWEPT = 1000;

function fire(state: State, timer: Timer): void {
  if (timer.kind === "node-silence") checkSilence(state, timer);
  else if (timer.kind === "app-linger") lingerEnded(state, timer);
  else if (timer.kind === "pod-rest") restEnded(state, timer);
  else if (timer.kind === "reservation") windowTimerFired(state, timer);
  else {
    const job = state.jobs.get(timer.job);
    const step = timer.kind === "step" && job?.workflow?.steps[timer.step];
    if (step) wake(state, step);
    else if (job) state.wakeJob(job);
  }
}

/** False for a timer that a user has set, perhaps for years ahead, and whose subject has moved on. */
function isCurrent(state: State, timer: Timer): boolean {
  if (timer.kind === "reservation") return state.reservations.get(timer.name)?.generation === timer.generation;
  if (timer.kind !== "job" && timer.kind !== "step") return true;
  const job = state.jobs.get(timer.job);
  if (timer.kind === "job") return timer.atMs === job?.alarmAtMs || timer.atMs === job?.record.definition.startAtMs;
  const workflow = job?.workflow;
  return timer.atMs === workflow?.steps[timer.step]?.alarmAtMs || timer.atMs === workflow?.record.deadlineAtMs;
}

/** Fires those that are due. Whenever their number has doubled, it drops those that would do nothing. */
export function fireTimers(state: State): void {
  for (let timer = state.timers.top; timer && timer.atMs <= state.nowMs; timer = state.timers.top) {
    state.timers.pop();
    fire(state, timer);
  }
  if (state.timers.size < Math.max(FEWEST_SWEPT, 2 * state.timersAfterSweep)) return;
  state.timers = state.timers.filter((timer) => isCurrent(state, timer));
  state.timersAfterSweep = state.timers.size;
}
