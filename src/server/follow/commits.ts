import type { JobId } from "../../model/base/ids.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { Changes } from "../../model/records/stored-state.ts";
import { type Leader, perLeader } from "../loop/leader.ts";

/** The records that it is shown are the core's own, and must not be kept. */
export interface JobListener {
  job(record: JobRecord): void;
  /** `position` is that of its task in the job that is followed, which may be the workflow of its own. */
  attempt(record: AttemptRecord, position: number): void;
}

/** Tells each follower of what concerns it, so that a commit costs no more for followers of other jobs. */
class Commits {
  private readonly byJob = new Map<JobId, Set<JobListener>>();
  private readonly eventListeners = new Set<() => void>();

  constructor(leader: Leader) {
    leader.watch((changes) => changes && this.tell(changes));
  }

  onJob(id: JobId, listener: JobListener, until: AbortSignal): void {
    if (until.aborted) return;
    const listeners = this.byJob.get(id) ?? new Set();
    this.byJob.set(id, listeners.add(listener));
    until.addEventListener("abort", () => {
      listeners.delete(listener);
      if (listeners.size === 0) this.byJob.delete(id);
    });
  }

  onEvents(listener: () => void, until: AbortSignal): void {
    if (until.aborted) return;
    this.eventListeners.add(listener);
    until.addEventListener("abort", () => this.eventListeners.delete(listener));
  }

  private tell({ events, attempts, jobs }: Changes): void {
    if (events.length > 0) for (const listener of this.eventListeners) listener();
    if (this.byJob.size === 0) return;
    for (const attempt of attempts) {
      const { job, position, step } = attempt;
      for (const listener of this.byJob.get(job) ?? []) listener.attempt(attempt, position);
      if (step) for (const listener of this.byJob.get(step.workflow) ?? []) listener.attempt(attempt, step.task);
    }
    for (const job of jobs) for (const listener of this.byJob.get(job.id) ?? []) listener.job(job);
  }
}

export const commitsOf = perLeader((leader) => new Commits(leader));
