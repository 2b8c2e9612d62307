import { dominantShare, type Resources } from "../../model/resources.ts";
import { Heap } from "../heap.ts";
import type { Job } from "../jobs/job.ts";
import type { Policy, Queue } from "../queues/queue.ts";
import { type Backlog, byPriority, type Lane, type Submitter } from "./backlog.ts";

/**
 * The one order of work. A selector is a tree of cursors, made afresh for each pass: queues, then submitters, then
 * lanes. Each level keeps its children in a heap, and after each offer only the path that made it is put back in order.
 */

/** What became of the job on offer. `served`: it may want more. `next-job`: try the one behind it in its lane. */
export type Step = "served" | "next-job" | "next-lane";

export interface Selector {
  /** The job whose demand is on offer, until none is left. */
  readonly job: Job | undefined;
  advance(step: Step): void;
}

export interface Occasion {
  nowMs: number;
  capacity: Resources;
  /** Preemptible work is offered in a round of its own, after all other work. */
  preemptible: boolean;
}

/** Offers whatever the first of its children does. */
class Merge<Child extends Selector> implements Selector {
  private readonly heap: Heap<Child>;

  constructor(children: Child[], compare: (a: Child, b: Child) => number) {
    this.heap = new Heap(
      compare,
      children.filter((child) => child.job),
    );
  }

  get job(): Job | undefined {
    return this.heap.top?.job;
  }

  advance(step: Step): void {
    this.heap.top?.advance(step);
    if (this.job) this.heap.reorderTop();
    else this.heap.pop();
  }
}

class LaneCursor implements Selector {
  job: Job | undefined;
  private place = 0;

  constructor(private readonly lane: Lane) {
    this.job = lane.jobs[0];
  }

  advance(step: Step): void {
    if (step === "next-job") this.place++;
    this.job = step === "next-lane" ? undefined : this.lane.jobs[this.place];
  }
}

function byExpectedUse(capacity: Resources): (a: Job, b: Job) => number {
  const expected = ({ demand, lane }: Job): number =>
    dominantShare(demand.total, capacity) * (lane as Lane).submitter.expectedRunMs(demand);
  return (a, b) => expected(a) - expected(b) || a.seniority - b.seniority || a.record.id - b.record.id;
}

class SubmitterCursor implements Selector {
  share = 0;
  private readonly lanes: Merge<LaneCursor>;

  constructor(
    readonly submitter: Submitter,
    private readonly policy: Policy,
    private readonly occasion: Occasion,
  ) {
    this.lanes = this.mergeLanes();
    this.measure();
  }

  get job(): Job | undefined {
    return this.lanes.job;
  }

  advance(step: Step): void {
    this.lanes.advance(step);
    if (step === "served") this.measure();
  }

  private measure(): void {
    this.share = this.submitter.share(this.occasion.capacity, this.policy.usageHalfLifeMs, this.occasion.nowMs);
  }

  private mergeLanes(): Merge<LaneCursor> {
    const { preemptible, capacity } = this.occasion;
    const lanes = [...this.submitter.lanes.values()].filter(({ demand }) => demand.preemptible === preemptible);
    const tieBreak = this.policy.order === "efficient" ? byExpectedUse(capacity) : byPriority;
    return new Merge(
      lanes.map((lane) => new LaneCursor(lane)),
      ({ job: a }, { job: b }) =>
        (b as Job).record.priority - (a as Job).record.priority || tieBreak(a as Job, b as Job),
    );
  }
}

function mergeSubmitters(backlog: Backlog, policy: Policy, occasion: Occasion): Selector {
  const cursors = [...backlog.waiting].map((submitter) => new SubmitterCursor(submitter, policy, occasion));
  const byJob = policy.order === "efficient" ? byExpectedUse(occasion.capacity) : byPriority;
  const byFirstJob = (a: SubmitterCursor, b: SubmitterCursor): number => byJob(a.job as Job, b.job as Job);
  if (policy.order !== "fair") return new Merge(cursors, byFirstJob);
  return new Merge(
    cursors,
    (a, b) => a.share - b.share || a.submitter.lastServed - b.submitter.lastServed || byFirstJob(a, b),
  );
}

/** One leaf queue or reservation: first its overdue jobs, once each, then all of them in its order. */
export class BacklogCursor implements Selector {
  private readonly longestWaiting: Iterator<Job, undefined>;
  private overdue: Job | undefined;
  private ordered: Selector | undefined;

  constructor(
    private readonly backlog: Backlog,
    private readonly policy: Policy,
    private readonly occasion: Occasion,
  ) {
    this.longestWaiting = backlog.byWait.values();
    this.findOverdue();
  }

  get job(): Job | undefined {
    return this.overdue ?? this.ordered?.job;
  }

  advance(step: Step): void {
    if (this.ordered) this.ordered.advance(step);
    else this.findOverdue();
  }

  private findOverdue(): void {
    const { order, overdueMs } = this.policy;
    do {
      const job = order === "fifo" ? undefined : this.longestWaiting.next().value;
      this.overdue = job && this.occasion.nowMs - job.record.waitingSinceMs >= overdueMs ? job : undefined;
    } while (this.overdue && this.overdue.demand.preemptible !== this.occasion.preemptible);
    if (!this.overdue) this.ordered = mergeSubmitters(this.backlog, this.policy, this.occasion);
  }
}

/** Used ÷ guaranteed, or else ÷ the most that the queue could have, in its dominant resource, by weight. */
function shareOf(queue: Queue, capacity: Resources): number {
  const whole = { ...capacity };
  for (const { quota } of queue.lineage) {
    for (const name in quota.max) whole[name] = Math.min(whole[name] ?? 0, quota.max[name] as number);
  }
  for (const name in queue.guaranteed) whole[name] = queue.guaranteed[name] || (whole[name] ?? 0);
  return dominantShare(queue.quota.used, whole) / (queue.settings.weight ?? 1);
}

export class QueueCursor implements Selector {
  private share = 0;
  private readonly below: Selector;

  constructor(
    private readonly queue: Queue,
    private readonly occasion: Occasion,
  ) {
    const busy = [...queue.children].filter((child) => child.jobs > 0);
    this.below = queue.leaf
      ? new BacklogCursor(queue.backlog, queue.policy, occasion)
      : new Merge(
          busy.map((child) => new QueueCursor(child, occasion)),
          (a, b) => b.priority - a.priority || a.share - b.share || a.queue.lastServed - b.queue.lastServed,
        );
    this.measure();
  }

  get job(): Job | undefined {
    return this.below.job;
  }

  advance(step: Step): void {
    this.below.advance(step);
    if (step === "served") this.measure();
  }

  /** Its own priority, plus that of each queue on the way down to the job on offer, as far as the first fence. */
  private get priority(): number {
    let priority = 0;
    for (const queue of this.job?.queue.lineage ?? []) {
      priority = (queue.settings.priority ?? 0) + (queue.settings.priorityFence ? 0 : priority);
      if (queue === this.queue) break;
    }
    return priority;
  }

  private measure(): void {
    const hasRivals = (this.queue.parent?.children.size ?? 0) > 1;
    if (hasRivals) this.share = shareOf(this.queue, this.occasion.capacity);
  }
}
