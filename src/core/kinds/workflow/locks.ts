import { burn, PRICES } from "../../../model/base/fuel.ts";
import { LIMITS } from "../../../model/base/limits.ts";
import { InputError } from "../../../model/base/refusal.ts";
import type { State } from "../../state/state.ts";
import { change, wake } from "./steps.ts";
import { Latch, type Step } from "./workflow.ts";

/** A step takes all its latches at once or none, in the order of asking, and is refused one that it could never get. */

function mutexFor(state: State, { workflow }: Step, name: string): Latch {
  const key = `${workflow.job.record.user} ${name}`;
  const mutex = state.mutexes.get(key) ?? new Latch(1, { key, name });
  state.mutexes.set(key, mutex);
  return mutex;
}

function runLimiterFor(state: State, { workflow }: Step): Latch {
  const { user } = workflow.job.record;
  const limiter =
    state.runLimiters.get(user) ?? new Latch(Math.min(LIMITS.runsPerUser, state.settings.maxLiveJobsPerUser));
  state.runLimiters.set(user, limiter);
  return limiter;
}

function latchesOf(state: State, step: Step): Latch[] {
  const { record, workflow, caller, isHandler } = step;
  burn(PRICES.member * (record.mutexes?.length ?? 0));
  const latches = (record.mutexes ?? []).map((name) => mutexFor(state, step, name));
  if (record.kind === "run" && step.parent) latches.push(workflow.limiter, runLimiterFor(state, step));
  if (caller?.template.parallelism && record.kind !== "loop" && !isHandler) {
    caller.limiter ??= new Latch(caller.template.parallelism);
    latches.push(caller.limiter);
  }
  return latches;
}

function offer(state: State, latches: readonly Latch[]): void {
  for (const { next, full, holders, mutex } of latches) {
    if (next && !full) wake(state, next);
    if (mutex && !next && holders.size === 0) state.mutexes.delete(mutex.key);
  }
}

function isWithin(step: Step, top: Step): boolean {
  return step === top || (step.parent !== null && isWithin(step.parent, top));
}

/** A holder keeps its mutex until all below it have ended, so it waits for whatever they wait for. */
function wouldDeadlock(state: State, step: Step, mutex: Latch): boolean {
  const awaited = new Set([mutex]);
  for (const { holders } of awaited) {
    const [holder] = holders;
    if (!holder || (holder.record.task !== null && !holder.handler)) continue;
    if (isWithin(step, holder)) return true;
    burn(2 * PRICES.look * state.mutexWaitersWithin.size);
    for (const waiter of state.mutexWaitersWithin) if (isWithin(waiter, holder)) awaited.add(waiter.waitsAt as Latch);
  }
  return false;
}

function holdsMutexAbove({ parent }: Step): boolean {
  return parent !== null && ((parent.record.seated && parent.record.mutexes !== undefined) || holdsMutexAbove(parent));
}

/** Seats a step as its record says it is. */
export function hold(state: State, step: Step): void {
  for (const latch of latchesOf(state, step)) latch.holders.add(step);
}

export function stopWaiting(state: State, step: Step): void {
  const latch = step.waitsAt;
  step.waitsAt = null;
  state.mutexWaitersWithin.delete(step);
  if (latch) offer(state, [latch]);
}

/** If it cannot be seated now, the step is woken when it should ask again. */
export function takeSeat(state: State, step: Step): boolean {
  const { record, waitsAt } = step;
  if (record.seated) return true;
  if (waitsAt && (waitsAt.full || waitsAt.next !== step)) return false;
  const latches = latchesOf(state, step);
  // One that has had its turn at one latch does not go to the back of another that has room, or two could trade places.
  const obstacle = latches.find((latch) => latch.full || (!waitsAt && latch.next));
  if (!obstacle) hold(state, step);
  stopWaiting(state, step);
  offer(state, latches);
  if (!obstacle) {
    change(state, step, { seated: true });
    return true;
  }
  if (obstacle.mutex && holdsMutexAbove(step)) {
    if (wouldDeadlock(state, step, obstacle))
      throw new InputError(`it would wait for ever for the mutex ${obstacle.mutex.name}, whose holder waits for it`);
    state.mutexWaitersWithin.add(step);
  }
  step.waitsAt = obstacle;
  obstacle.waiters.push(step);
  return false;
}

export function leaveSeat(state: State, step: Step): void {
  stopWaiting(state, step);
  if (!step.record.seated) return;
  const latches = latchesOf(state, step);
  for (const latch of latches) latch.holders.delete(step);
  offer(state, latches);
  change(state, step, { seated: false });
}
