import { LOST_RETRIES } from "../model/base/limits.ts";
import { IndexMap, parseRanges } from "../model/base/ranges.ts";
import type { JobDefinition } from "../model/job/definition.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { TaskCounts } from "../model/records/job.ts";

const STATES = ["pending", "running", "succeeded", "failed", "cancelled"] as const;

type TaskState = (typeof STATES)[number];

const UNTOUCHED = new Uint8Array(0);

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

/** What the attempts and events of a job that is neither a gang nor verified have made of each of its tasks. A task costs one byte. */
export class Tasks {
  readonly counts: TaskCounts;
  private states = UNTOUCHED;
  private readonly spent = new Map<number, RetriesUsed>();

  /** A pod stays where Kubernetes says that it is, however often Berth loses sight of it or asks it to leave. */
  constructor(
    private readonly definition: JobDefinition,
    private readonly isPod: boolean,
  ) {
    this.counts = { pending: definition.taskCount, running: 0, succeeded: 0, failed: 0, cancelled: 0 };
  }

  /** Why the attempt should not have been placed, if it should not. */
  start({ position, index }: AttemptRecord): string | undefined {
    if (!(position >= 0 && position < this.definition.taskCount)) return `the job has no task ${index}`;
    const before = this.stateAt(position);
    this.set(position, "running");
    if (before === "pending") return undefined;
    const why = { running: "was running", succeeded: "had succeeded", cancelled: "had been cancelled" };
    return `task ${index} ${before === "failed" ? "had failed for good" : why[before]}`;
  }

  end(attempt: AttemptRecord): void {
    const { position, state, stopCause } = attempt;
    if (this.stateAt(position) !== "running") return;
    const spent = this.spent.get(position) ?? { failures: 0, losses: 0 };
    this.spent.delete(position);
    if (state === "succeeded") this.set(position, "succeeded");
    else if (stopCause === "cancel" || state === "cancelled") this.set(position, "cancelled");
    else if (this.isPod && state !== "failed") this.set(position, "pending");
    else if (!allowsRerun(attempt, spent, this.definition)) this.set(position, "failed");
    else {
      this.set(position, "pending");
      this.spent.set(position, spent);
    }
  }

  cancel(indices: string): void {
    for (const position of this.positionsOf(indices)) {
      if (this.stateAt(position) === "pending") this.set(position, "cancelled");
    }
  }

  /** A user's retry takes the failed tasks, and the cancelled ones if they are named or the job ended cancelled. */
  reopen(indices: string | null, endedCancelled: boolean): void {
    const cancelledToo = indices !== null || endedCancelled;
    for (const position of indices === null ? this.states.keys() : this.positionsOf(indices)) {
      const state = this.stateAt(position);
      if (state === "failed" || (state === "cancelled" && cancelledToo)) this.set(position, "pending");
    }
  }

  private positionsOf(indices: string): Iterable<number> {
    return new IndexMap(this.definition.indices).positionsIn(parseRanges(indices));
  }

  private stateAt(position: number): TaskState {
    return STATES[this.states[position] ?? 0] as TaskState;
  }

  private set(position: number, state: TaskState): void {
    if (position >= this.states.length) {
      const longer = new Uint8Array(Math.min(this.definition.taskCount, 2 * position + 1));
      longer.set(this.states);
      this.states = longer;
    }
    this.counts[this.stateAt(position)]--;
    this.counts[state]++;
    this.states[position] = STATES.indexOf(state);
  }
}
