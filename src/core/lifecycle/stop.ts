import type { StopCause } from "../../model/base/states.ts";
import { markStopping } from "../allocation/accounts.ts";
import type { Attempt } from "../state/live/attempt.ts";
import type { State } from "../state/state.ts";
import { isWarned } from "./orders.ts";

/** Nothing is left to stop of an attempt that waits for its uploads, but the wait itself if its task is unwanted. */
export function stopWaiting(state: State, attempt: Attempt, cause: StopCause | null): void {
  const { record } = attempt;
  if (cause !== "cancel" && cause !== "moot") return;
  if (record.stopCause !== "cancel") record.stopCause = cause;
  state.retained.cancelledWaits.add(attempt);
}

/** The attempt keeps its capacity until its node says that it has gone. A cancel overrides any earlier cause. */
export function requestStop(state: State, attempt: Attempt, cause: StopCause): void {
  const { record } = attempt;
  if (record.released) {
    stopWaiting(state, attempt, cause);
    return;
  }
  if (record.stopCause !== null && cause !== "cancel") return;
  const isNews = record.stopCause === null || isWarned(attempt);
  record.stopCause = cause;
  record.state = "stopping";
  markStopping(attempt.allocation, true);
  state.index.availability.changed(attempt.node);
  if (isNews) attempt.job.controller.orderStop(attempt);
  if (cause === "preemption") state.attempts.leaving.add(attempt);
  state.attempts.save(record);
  state.passDue = true;
}
