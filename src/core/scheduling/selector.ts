import { dominantShare, type Resources } from "../../model/base/resources.ts";
import { Heap } from "../collections/heap.ts";
import type { Backlog, EquivalenceClass, Submitter } from "../state/live/backlog.ts";
import type { Job } from "../state/live/job.ts";
import type { Policy, Queue } from "../state/live/queue.ts";
import { LeafOrder, type OrderContext } from "./leaf-order.ts";

/**
 * The one order of work. A selector is a tree of cursors, made afresh for each pass: queues, then submitters, then
 * classes. Backlogs keep the last two in order, so a cursor is made only for one that is reached, and after each offer
 * only the path that made it is put back in order.
 */

/** What became of the job on offer. `served`: it may want more. The rest say how much to pass over. */
export type Advance = "served" | "next-job" | "next-class" | "next-submitter" | "next-leaf";

export interface Selector {
  /** The job whose demand is on offer, until none is left. */
  readonly job: Job | undefined;
  advance(step: Advance): void;
}

/** Offers whatever the first of its children does. Those of `upcoming` are in order, and are made as they are needed. */
class Merge<Child extends Selector, Item = never> implements Selector {
  private readonly heap: Heap<Child>;
  private newest: Child | undefined;
  private taken = 0;

  constructor(
    compare: (a: Child, b: Child) => number,
    children: Child[],
    private readonly upcoming?: { items: readonly Item[]; open(item: Item): Child },
  ) {
    this.heap = new Heap(
      compare,
      children.filter((child) => child.job),
    );
    this.takeNext();
  }

  get job(): Job | undefined {
    return this.heap.top?.job;
  }

  advance(step: Advance): void {
    const { top } = this.heap;
    top?.advance(step);
    if (top?.job) this.heap.reorderTop();
    else this.heap.pop();
    if (top === this.newest) this.takeNext();
  }

  private takeNext(): void {
    const { upcoming } = this;
    this.newest = undefined;
    while (upcoming && !this.newest?.job && this.taken < upcoming.items.length) {
      this.newest = upcoming.open(upcoming.items[this.taken++] as Item);
    }
    if (this.newest?.job) this.heap.push(this.newest);
  }
}

class ClassCursor implements Selector {
  job: Job | undefined;
  private place = 0;

  constructor(private readonly jobClass: EquivalenceClass) {
    this.job = jobClass.jobs[0];
  }

  advance(step: Advance): void {
    if (step === "next-job") this.place++;
    this.job = step === "next-class" ? undefined : this.jobClass.jobs[this.place];
  }
}

class SubmitterCursor implements Selector {
  private classes: Selector | undefined;

  constructor(
    readonly submitter: Submitter,
    order: LeafOrder,
    classes: readonly EquivalenceClass[],
  ) {
    const compare = (a: ClassCursor, b: ClassCursor): number => order.ownJobs(a.job as Job, b.job as Job);
    this.classes = new Merge(compare, [], { items: classes, open: (jobClass) => new ClassCursor(jobClass) });
  }

  get job(): Job | undefined {
    return this.classes?.job;
  }

  advance(step: Advance): void {
    if (step === "next-submitter") this.classes = undefined;
    this.classes?.advance(step);
  }
}

function mergeSubmitters(backlog: Backlog, policy: Policy, context: OrderContext): Selector {
  const order = new LeafOrder(backlog, policy, context);
  const compare = (a: SubmitterCursor, b: SubmitterCursor): number =>
    order.submitters(a.submitter, b.submitter) || order.firstJobs(a.job as Job, b.job as Job);
  const open = (submitter: Submitter): SubmitterCursor =>
    new SubmitterCursor(submitter, order, order.classesOf(submitter));
  return new Merge(compare, [], { items: order.waiting(), open });
}

/** One leaf queue or reservation: first its overdue jobs, once each, then all of them in its order. */
export class BacklogCursor implements Selector {
  private readonly longestWaiting: Iterator<Job, undefined>;
  private overdue: Job | undefined;
  private readonly passedOver = new Set<EquivalenceClass | Submitter>();
  private ordered: Selector | undefined;

  constructor(
    private readonly backlog: Backlog,
    private readonly policy: Policy,
    private readonly context: OrderContext,
  ) {
    this.longestWaiting = backlog.byWait.values();
    this.findOverdue();
  }

  get job(): Job | undefined {
    return this.overdue ?? this.ordered?.job;
  }

  advance(step: Advance): void {
    if (step === "next-leaf") this.overdue = this.ordered = undefined;
    else if (this.ordered) this.ordered.advance(step);
    else {
      const jobClass = this.overdue?.jobClass;
      if (jobClass && step === "next-class") this.passedOver.add(jobClass);
      if (jobClass && step === "next-submitter") this.passedOver.add(jobClass.submitter);
      this.findOverdue();
    }
  }

  private findOverdue(): void {
    const { order, overdueMs } = this.policy;
    const { nowMs, preemptible, only } = this.context;
    const isInQuestion = ({ demand, jobClass }: Job): boolean =>
      demand.preemptible === preemptible &&
      !this.passedOver.has(jobClass as EquivalenceClass) &&
      !this.passedOver.has((jobClass as EquivalenceClass).submitter) &&
      (!only ||
        (only
          .get(this.backlog)
          ?.get((jobClass as EquivalenceClass).submitter)
          ?.includes(jobClass as EquivalenceClass) ??
          false));
    do {
      const job = order === "fifo" ? undefined : this.longestWaiting.next().value;
      this.overdue = job && nowMs - job.record.waitingSinceMs >= overdueMs ? job : undefined;
    } while (this.overdue && !isInQuestion(this.overdue));
    if (!this.overdue) this.ordered = mergeSubmitters(this.backlog, this.policy, this.context);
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
    private readonly context: OrderContext,
  ) {
    const busy = [...queue.children].filter(({ leaf, jobs, backlog }) =>
      leaf ? (context.only?.has(backlog) ?? backlog.byWait.size > 0) : jobs > 0,
    );
    this.below = queue.leaf
      ? new BacklogCursor(queue.backlog, queue.policy, context)
      : new Merge(
          (a, b) => b.priority - a.priority || a.share - b.share || a.queue.lastServed - b.queue.lastServed,
          busy.map((child) => new QueueCursor(child, context)),
        );
    this.measure();
  }

  get job(): Job | undefined {
    return this.below.job;
  }

  advance(step: Advance): void {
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
    if (hasRivals) this.share = shareOf(this.queue, this.context.capacity);
  }
}
