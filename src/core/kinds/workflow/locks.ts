import { burn, PRICES } from "../../../model/base/fuel.ts";
import { LIMITS } from "../../../model/base/limits.ts";
import { InputError } from "../../../model/base/refusal.ts";
import type { State } from "../../state/state.ts";
import { changeStep, wake } from "./steps.ts";
import { Semaphore, type Step, type Workflow } from "./workflow.ts";

/** A step takes all its locks at once or none, in the order of asking, and is refused one that it could never get. */

function mutexFor({ workflow }: Step, name: string): Semaphore {
  const key = `${workflow.job.record.user} ${name}`;
  const mutex = workflow.all.mutexes.get(key) ?? new Semaphore(1, { key, name });
  workflow.all.mutexes.set(key, mutex);
  return mutex;
}

function runLimiterFor(state: State, { workflow }: Step): Semaphore {
  const { user } = workflow.job.record;
  const limiter =
    workflow.all.runLimiters.get(user) ??
    new Semaphore(Math.min(LIMITS.runsPerUser, state.settings.maxLiveJobsPerUser));
  workflow.all.runLimiters.set(user, limiter);
  return limiter;
}

function locksOf(state: State, step: Step): Semaphore[] {
  const { record, workflow, caller, isHandler } = step;
  burn(PRICES.member * (record.mutexes?.length ?? 0));
  const locks = (record.mutexes ?? []).map((name) => mutexFor(step, name));
  if (record.kind === "run" && step.parent) locks.push(workflow.limiter, runLimiterFor(state, step));
  if (caller?.template.parallelism && record.kind !== "loop" && !isHandler) {
    caller.limiter ??= new Semaphore(caller.template.parallelism);
    locks.push(caller.limiter);
  }
  return locks;
}

function offer(state: State, { all }: Workflow, locks: readonly Semaphore[]): void {
  for (const { next, full, holders, mutex } of locks) {
    if (next && !full) wake(state, next);
    if (mutex && !next && holders.size === 0) all.mutexes.delete(mutex.key);
  }
}

function isWithin(step: Step, top: Step): boolean {
  return step === top || (step.parent !== null && isWithin(step.parent, top));
}

/** A holder keeps its mutex until all below it have ended, so it waits for whatever they wait for. */
function wouldDeadlock(step: Step, mutex: Semaphore): boolean {
  const { mutexWaitersWithin } = step.workflow.all;
  const awaited = new Set([mutex]);
  for (const { holders } of awaited) {
    const [holder] = holders;
    if (!holder || (holder.record.task !== null && !holder.handler)) continue;
    if (isWithin(step, holder)) return true;
    burn(2 * PRICES.look * mutexWaitersWithin.size);
    for (const waiter of mutexWaitersWithin) if (isWithin(waiter, holder)) awaited.add(waiter.waitsAt as Semaphore);
  }
  return false;
}

function holdsMutexAbove({ parent }: Step): boolean {
  return (
    parent !== null && ((parent.record.holdsLocks && parent.record.mutexes !== undefined) || holdsMutexAbove(parent))
  );
}

/** For a step whose record says that it holds its locks. */
export function takeLocks(state: State, step: Step): void {
  for (const lock of locksOf(state, step)) lock.holders.add(step);
}

export function stopWaitingForLock(state: State, step: Step): void {
  const lock = step.waitsAt;
  step.waitsAt = null;
  step.workflow.all.mutexWaitersWithin.delete(step);
  if (lock) offer(state, step.workflow, [lock]);
}

/** If it cannot have them now, the step is woken when it should ask again. */
export function acquireLocks(state: State, step: Step): boolean {
  const { record, waitsAt } = step;
  if (record.holdsLocks) return true;
  if (waitsAt && (waitsAt.full || waitsAt.next !== step)) return false;
  const locks = locksOf(state, step);
  // One that has had its turn at one lock does not go to the back of another that is free, or two could trade places.
  const obstacle = locks.find((lock) => lock.full || (!waitsAt && lock.next));
  if (!obstacle) takeLocks(state, step);
  stopWaitingForLock(state, step);
  offer(state, step.workflow, locks);
  if (!obstacle) {
    changeStep(state, step, { holdsLocks: true });
    return true;
  }
  if (obstacle.mutex && holdsMutexAbove(step)) {
    if (wouldDeadlock(step, obstacle))
      throw new InputError(`it would wait for ever for the mutex ${obstacle.mutex.name}, whose holder waits for it`);
    step.workflow.all.mutexWaitersWithin.add(step);
  }
  step.waitsAt = obstacle;
  obstacle.waiters.push(step);
  return false;
}

export function releaseLocks(state: State, step: Step): void {
  stopWaitingForLock(state, step);
  if (!step.record.holdsLocks) return;
  const locks = locksOf(state, step);
  for (const lock of locks) lock.holders.delete(step);
  offer(state, step.workflow, locks);
  changeStep(state, step, { holdsLocks: false });
}
