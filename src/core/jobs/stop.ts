import type { Verdict } from "../../model/records.ts";
import type { StopCause } from "../../model/states.ts";
import { chargeQuotas } from "../scheduling/accounts.ts";
import type { State } from "../state.ts";
import { FATES, withinAllowance } from "./fates.ts";
import type { Attempt, Job } from "./job.ts";

export function orderStop(state: State, { demand, node, record }: Attempt): void {
  state.order(node, { type: "stop", attempt: record.id, graceMs: demand.graceMs });
}

/** The attempt keeps its capacity until its node says that it has gone. A cancel overrides any earlier cause. */
export function requestStop(state: State, attempt: Attempt, cause: StopCause): void {
  const { record } = attempt;
  if (record.stopCause !== null && cause !== "cancel") return;
  if (record.stopCause === null) orderStop(state, attempt);
  chargeQuotas(attempt, -1);
  record.stopCause = cause;
  record.state = "stopping";
  chargeQuotas(attempt, 1);
  if (cause === "preemption") state.leaving.add(attempt);
  state.outbox.attempts.add(record);
  state.passDue = true;
}

/** The first thing to end a gang decides for all its ranks, whose own exits then only echo it. */
export function endGang(state: State, job: Job, verdict: Verdict, cause: StopCause): void {
  const { record, tasks } = job;
  if (cause === "cancel") record.gangVerdict = "cancelled";
  record.gangVerdict ??= withinAllowance(verdict, tasks.triesAt(0), record.definition);
  for (const rank of job.attempts) requestStop(state, rank, cause);
}

/** Stops an attempt, and with it the rest of its gang. The caller settles the job. */
export function stopAttempt(state: State, attempt: Attempt, cause: StopCause): void {
  if (attempt.job.record.definition.gang) endGang(state, attempt.job, FATES[cause].verdict, cause);
  else requestStop(state, attempt, cause);
}
