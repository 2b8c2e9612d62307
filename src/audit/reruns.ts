import { LOST_RETRIES } from "../model/base/limits.ts";
import type { JobDefinition } from "../model/job/definition.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";

/** How much of its allowances a task, or a gang, has used since it was submitted or a user retried it. */
export interface RetriesUsed {
  failures: number;
  losses: number;
}

/** Whether a stated rule gives another attempt after one that did not succeed. If so, it is added to `spent`. */
export function allowsRerun(
  { state, reason }: Pick<AttemptRecord, "state" | "reason">,
  spent: RetriesUsed,
  definition: JobDefinition,
): boolean {
  if (reason === "incomplete") return false;
  if (state === "failed" && reason === "timeout" && definition.policy.requeueOnTimeout) return true;
  if (state === "failed") return spent.failures++ < (definition.policy.retries ?? 0);
  if (state === "lost") return spent.losses++ < LOST_RETRIES && !definition.policy.atMostOnce;
  return state === "preempted" && !definition.policy.atMostOnce;
}
