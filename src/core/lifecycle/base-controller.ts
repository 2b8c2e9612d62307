import type { IndexRange } from "../../model/base/ranges.ts";
import type { JobState, StopCause } from "../../model/base/states.ts";
import type { PageState, Tries } from "../../model/base/task-pages.ts";
import type { JobRecord, Verdict } from "../../model/records/job.ts";
import type { Allocation } from "../state/live/allocation.ts";
import type { Attempt, AttemptOutcome, Exit } from "../state/live/attempt.ts";
import type { Assignment, Controller, Finding } from "../state/live/controller.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { cancelJob, cancelTasks } from "./cancel.ts";
import { orderStart, orderStop } from "./orders.ts";
import { TASK_STATE_AFTER, triesAfter, withinAllowance } from "./outcomes.ts";
import { requestStop } from "./stop.ts";

/** A job's state follows from its tasks'. The first line that holds decides. */
function stateOf(job: Job): JobState {
  const { counts, cancelled, suspended, definition } = job.record;
  const { longRunning } = job.traits;
  if (!longRunning && counts.succeeded === definition.taskCount) return "succeeded";
  if (counts.pending + counts.running === 0 && (cancelled || !longRunning))
    return counts.failed > 0 && !cancelled ? "failed" : "cancelled";
  if (cancelled) return "stopping";
  if (suspended) return "suspended";
  if (job.liveCount === 0) return "pending";
  for (const attempt of job.live) if (attempt.record.stopCause === null) return "running";
  return counts.pending > 0 || longRunning ? "running" : "stopping";
}

/** Runs a job as tasks that start, end and are tried again each by itself. A kind overrides what it does otherwise. */
export class BaseController<Stored extends JobRecord = JobRecord> implements Controller {
  constructor(
    protected readonly state: State,
    readonly job: Job<Stored>,
  ) {}

  get startable(): number {
    return this.job.tasks.counts.pending;
  }

  get cancellable(): boolean {
    return !this.job.record.cancelled;
  }

  objection(node: Node): Finding | undefined {
    const reason = node.manager?.objection(this.job);
    return reason === undefined ? undefined : { code: "resources", reason };
  }

  assign(allocations: readonly Allocation[]): Assignment[] {
    return allocations.map(() => {
      const position = this.job.tasks.nextPending();
      this.job.tasks.set(position, "running");
      return { position };
    });
  }

  orderStart(attempt: Attempt): void {
    orderStart(this.state, attempt);
  }

  orderStop(attempt: Attempt): void {
    orderStop(this.state, attempt);
  }

  stop(attempt: Attempt, cause: StopCause): void {
    requestStop(this.state, attempt, cause);
  }

  conclude({ record }: Attempt, outcome: AttemptOutcome, { ending }: Exit): boolean {
    const { tasks } = this.job;
    const tries = tasks.triesAt(record.position);
    let verdict = this.allowed(outcome.verdict, tries);
    if (record.stopCause === "cancel" && verdict !== "succeeded") verdict = "cancelled";
    tasks.set(record.position, TASK_STATE_AFTER[verdict]);
    tasks.setTries(record.position, triesAfter(verdict, tries));
    if (verdict === "failed") this.job.record.reason ??= outcome.reason;
    return ending !== "stopped";
  }

  review(): void {
    const { record, tasks, halted } = this.job;
    const { pending, cancelled, ...rest } = tasks.counts;
    record.counts =
      record.cancelled || halted
        ? { pending: 0, ...rest, cancelled: cancelled + pending }
        : { pending, ...rest, cancelled };
    record.state = stateOf(this.job);
  }

  cancel(by: string): void {
    cancelJob(this.state, this.job, by, `cancelled by ${by}`);
  }

  cancelTasks(tasks: IndexRange[], _by: string): void {
    cancelTasks(this.state, this.job, tasks);
  }

  reopen(spans: IndexRange[], states: PageState[]): void {
    this.job.tasks.replace(spans, states, "pending");
  }

  /** What becomes of a verdict, given the tries that its task has had. */
  protected allowed(verdict: Verdict, tries: Tries): Verdict {
    return withinAllowance(verdict, tries, this.job.policy);
  }
}
