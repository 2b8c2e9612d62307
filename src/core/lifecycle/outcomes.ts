import { LOST_RETRIES } from "../../model/base/limits.ts";
import type { Ending, StopCause } from "../../model/base/states.ts";
import type { PageState, Tries } from "../../model/base/task-pages.ts";
import type { JobPolicy } from "../../model/job/policy.ts";
import type { AttemptReason } from "../../model/records/attempt.ts";
import type { Verdict } from "../../model/records/job.ts";
import type { AttemptOutcome } from "../state/live/attempt.ts";

export const OUTCOMES = {
  success: { state: "succeeded", reason: null, verdict: "succeeded" },
  exit: { state: "failed", reason: "exit", verdict: "retry" },
  timeout: { state: "failed", reason: "timeout", verdict: "retry" },
  memory: { state: "failed", reason: "memory", verdict: "retry" },
  unstartable: { state: "failed", reason: "unstartable", verdict: "retry" },
  incomplete: { state: "failed", reason: "incomplete", verdict: "failed" },
  lost: { state: "lost", reason: "lost", verdict: "retry-lost" },
  cancel: { state: "cancelled", reason: "cancel", verdict: "cancelled" },
  gang: { state: "cancelled", reason: "gang", verdict: "cancelled" },
  retired: { state: "cancelled", reason: "retired", verdict: "cancelled" },
  moot: { state: "cancelled", reason: "moot", verdict: "cancelled" },
  unhealthy: { state: "failed", reason: "unhealthy", verdict: "retry" },
  requeue: { state: "preempted", reason: "requeue", verdict: "requeue" },
  disabled: { state: "preempted", reason: "disabled", verdict: "requeue" },
  drain: { state: "preempted", reason: "drain", verdict: "requeue" },
  preemption: { state: "preempted", reason: "preemption", verdict: "requeue" },
  reservation: { state: "preempted", reason: "reservation", verdict: "requeue" },
} as const satisfies Record<AttemptReason | "success", AttemptOutcome>;

export const REQUEUED_TIMEOUT: AttemptOutcome = { ...OUTCOMES.timeout, verdict: "requeue" };

/** A process that was signalled has not finished its work, whatever its exit code. */
export function outcomeOf(ending: Ending, exitCode: number | null, stopCause: StopCause | null): AttemptOutcome {
  // A task that requeues itself may exit before the order to stop reaches it.
  if (stopCause === "requeue" && ending !== "lost") return OUTCOMES.requeue;
  if (ending === "exited") return exitCode === 0 ? OUTCOMES.success : OUTCOMES.exit;
  if (ending === "stopped") return OUTCOMES[stopCause ?? "lost"];
  if (ending === "cleared") return OUTCOMES[stopCause ?? "reservation"];
  return OUTCOMES[ending];
}

export const TASK_STATE_AFTER: Record<Verdict, PageState> = {
  succeeded: "succeeded",
  failed: "failed",
  cancelled: "cancelled",
  retry: "pending",
  "retry-lost": "pending",
  requeue: "pending",
};

/** The only rules by which a task gets another attempt without someone asking. */
export function withinAllowance(verdict: Verdict, tries: Tries, { retries = 0, atMostOnce }: JobPolicy): Verdict {
  if (verdict === "retry") return tries.failures < retries ? verdict : "failed";
  if (verdict === "retry-lost") return tries.losses < LOST_RETRIES && !atMostOnce ? verdict : "failed";
  return verdict === "requeue" && atMostOnce ? "failed" : verdict;
}

export function triesAfter(verdict: Verdict, { attempts, failures, losses }: Tries): Tries | null {
  if (verdict === "succeeded") return null;
  // A person's retry starts with a full allowance.
  if (verdict === "failed" || verdict === "cancelled") return { attempts: attempts + 1, failures: 0, losses: 0 };
  return {
    attempts: attempts + 1,
    failures: failures + (verdict === "retry" ? 1 : 0),
    losses: losses + (verdict === "retry-lost" ? 1 : 0),
  };
}
