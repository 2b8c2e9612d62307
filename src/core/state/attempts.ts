import type { AttemptId, JobId } from "../../model/base/ids.ts";
import { isOnNode } from "../../model/base/results.ts";
import { type AttemptRecord, shownJobOf } from "../../model/records/attempt.ts";
import type { Attempt, Retained } from "./live/attempt.ts";
import type { Node } from "./live/node.ts";
import type { Outbox } from "./outbox.ts";
import { Unsaved } from "./table.ts";

/** The attempts that have capacity booked. */
export class Attempts {
  readonly preemptible = new Set<Attempt>();
  /** Victims of preemption that have not gone yet. */
  readonly leaving = new Set<Attempt>();
  readonly unsaved: Unsaved<AttemptRecord>;
  /** Attempts that ended in an earlier batch, and of whose results there is news. */
  readonly amended: Unsaved<AttemptRecord>;
  private readonly live = new Map<AttemptId, Attempt>();

  constructor(outbox: Outbox) {
    this.unsaved = new Unsaved(outbox);
    this.amended = new Unsaved(outbox);
  }

  get(id: AttemptId): Attempt | undefined {
    return this.live.get(id);
  }

  has(id: AttemptId): boolean {
    return this.live.has(id);
  }

  values(): IterableIterator<Attempt> {
    return this.live.values();
  }

  add(attempt: Attempt): void {
    const { job, node, record, allocation } = attempt;
    this.live.set(record.id, attempt);
    job.attempts.add(attempt);
    node.attempts.add(attempt);
    if (job.demand.preemptible) this.preemptible.add(attempt);
    if (record.stopCause === "preemption") this.leaving.add(attempt);
    if (!allocation.submitter) return;
    allocation.submitter.served(record.id);
    for (const queue of job.queue.lineage) queue.lastServed = Math.max(queue.lastServed, record.id);
  }

  evict(attempt: Attempt): void {
    this.live.delete(attempt.record.id);
    for (const set of [attempt.job.attempts, attempt.node.attempts, this.preemptible, this.leaving])
      set.delete(attempt);
  }

  save(record: AttemptRecord): void {
    this.unsaved.add(record);
  }

  /** For a change to the results of an attempt that may have ended. */
  amend(record: AttemptRecord): void {
    (record.endedSeq === null || this.unsaved.get(record) ? this.unsaved : this.amended).add(record);
  }
}

function jobsOf(record: AttemptRecord): Set<JobId> {
  return new Set([record.job, shownJobOf(record)]);
}

/** The attempts of whose results their nodes still have some. Their jobs may have ended. */
export class RetainedAttempts {
  /** Attempts that were cancelled while they waited for their uploads, and end with this batch. */
  readonly cancelledWaits = new Set<Attempt>();
  private readonly byAttempt = new Map<AttemptId, Retained>();
  private readonly byJob = new Map<JobId, Set<Retained>>();

  get(id: AttemptId): Retained | undefined {
    return this.byAttempt.get(id);
  }

  values(): IterableIterator<Retained> {
    return this.byAttempt.values();
  }

  /** Those of its steps too. */
  ofJob(job: JobId): Retained[] {
    return [...(this.byJob.get(job) ?? [])];
  }

  /** Keeps track of an attempt if its node has something of it. */
  add(record: AttemptRecord, node: Node): Retained | undefined {
    if (!record.missing?.some(isOnNode)) return undefined;
    const retained: Retained = { record, node, waiting: null, sentBytes: new Map() };
    this.byAttempt.set(record.id, retained);
    node.retained.add(retained);
    for (const job of jobsOf(record)) this.byJob.set(job, (this.byJob.get(job) ?? new Set()).add(retained));
    return retained;
  }

  evict(retained: Retained): void {
    this.byAttempt.delete(retained.record.id);
    retained.node.retained.delete(retained);
    for (const job of jobsOf(retained.record)) {
      const ofJob = this.byJob.get(job);
      if (ofJob?.delete(retained) && ofJob.size === 0) this.byJob.delete(job);
    }
  }
}
