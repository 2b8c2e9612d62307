import { InputError } from "../../../model/base/refusal.ts";
import type { TaskState } from "../../../model/base/states.ts";
import type { WhyView } from "../../../model/wire/views.ts";

/** Slurm's states and their codes. Only the first nine occur here; tools ask for the others too. */
export const STATE_CODES = {
  PENDING: "PD",
  RUNNING: "R",
  COMPLETING: "CG",
  COMPLETED: "CD",
  CANCELLED: "CA",
  FAILED: "F",
  TIMEOUT: "TO",
  OUT_OF_MEMORY: "OOM",
  NODE_FAIL: "NF",
  SUSPENDED: "S",
  PREEMPTED: "PR",
  BOOT_FAIL: "BF",
  DEADLINE: "DL",
  CONFIGURING: "CF",
  RESIZING: "RS",
  REQUEUED: "RQ",
  REQUEUE_HOLD: "RH",
  REVOKED: "RV",
  SPECIAL_EXIT: "SE",
  STOPPED: "ST",
} as const;

export type SlurmState = keyof typeof STATE_CODES;

export const LIVE_STATES: SlurmState[] = ["PENDING", "RUNNING", "COMPLETING", "SUSPENDED", "CONFIGURING"];

/** A job that Berth has suspended starts nothing more, which to Slurm is a hold. */
const STATES: Record<TaskState, SlurmState> = {
  pending: "PENDING",
  suspended: "PENDING",
  running: "RUNNING",
  stopping: "COMPLETING",
  succeeded: "COMPLETED",
  failed: "FAILED",
  cancelled: "CANCELLED",
  skipped: "CANCELLED",
};

const FAILURES = new Map<string | null, SlurmState>([
  ["timeout", "TIMEOUT"],
  ["memory", "OUT_OF_MEMORY"],
  ["lost", "NODE_FAIL"],
]);

const REASONS: Partial<Record<WhyView["code"], string>> = {
  suspended: "JobHeldUser",
  dependency: "Dependency",
  "start-time": "BeginTime",
  backoff: "BeginTime",
  "max-parallel": "JobArrayTaskLimit",
  window: "Reservation",
  reserved: "ReqNodeNotAvail",
  "no-nodes": "ReqNodeNotAvail",
  closed: "ReqNodeNotAvail",
  "too-large": "PartitionConfig",
  quota: "AssocGrpResourceLimit",
  "node-share": "AssocGrpResourceLimit",
  behind: "Priority",
  next: "None",
};

export function stateOf(state: TaskState, reason: string | null): SlurmState {
  return (state === "failed" && FAILURES.get(reason)) || STATES[state];
}

export function waitingReason({ code }: WhyView): string {
  return REASONS[code] ?? "Resources";
}

export function parseStates(words: string[]): SlurmState[] {
  const all = Object.keys(STATE_CODES) as SlurmState[];
  return words.flatMap((word) => {
    const upper = word.toUpperCase();
    const states = all.filter((state) => upper === "ALL" || state === upper || STATE_CODES[state] === upper);
    if (states.length === 0) throw new InputError(`Invalid job state specified: ${word}`);
    return states;
  });
}
