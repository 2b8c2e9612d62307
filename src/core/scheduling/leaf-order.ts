import { dominantShare, type Resources } from "../../model/base/resources.ts";
import { type Backlog, byAge, byPriority, type EquivalenceClass, type Submitter } from "../state/live/backlog.ts";
import type { Job } from "../state/live/job.ts";
import type { Policy } from "../state/live/queue.ts";

export interface OrderContext {
  nowMs: number;
  capacity: Resources;
  /** Preemptible work is offered in a round of its own, after all other work. */
  preemptible: boolean;
  /** Leaves out all other classes. */
  only?: Shortlist;
}

export type Shortlist = Map<Backlog, Map<Submitter, EquivalenceClass[]>>;

export function shortlist(classes: Iterable<EquivalenceClass>): Shortlist {
  const list: Shortlist = new Map();
  for (const jobClass of classes) {
    const { submitter } = jobClass;
    const own = list.get(submitter.backlog) ?? new Map<Submitter, EquivalenceClass[]>();
    if (own.size === 0) list.set(submitter.backlog, own);
    if (!own.get(submitter)?.push(jobClass)) own.set(submitter, [jobClass]);
  }
  return list;
}

/** The order within one leaf queue or reservation. Each comparison is negative if its first argument goes first. */
export class LeafOrder {
  constructor(
    private readonly backlog: Backlog,
    private readonly policy: Policy,
    private readonly context: OrderContext,
  ) {}

  /** Two jobs of one submitter. */
  ownJobs(a: Job, b: Job): number {
    return b.record.priority - a.record.priority || this.firstJobs(a, b);
  }

  /** Zero where it is for their first jobs to decide. */
  submitters(a: Submitter, b: Submitter): number {
    return this.policy.order !== "fair" ? 0 : this.shareOf(a) - this.shareOf(b) || a.lastServed - b.lastServed;
  }

  firstJobs(a: Job, b: Job): number {
    return this.policy.order === "efficient"
      ? this.expectedUse(a) - this.expectedUse(b) || byAge(a, b)
      : byPriority(a, b);
  }

  classesOf(submitter: Submitter): readonly EquivalenceClass[] {
    const { only, preemptible } = this.context;
    const compare = (a: EquivalenceClass, b: EquivalenceClass): number =>
      this.ownJobs(a.jobs[0] as Job, b.jobs[0] as Job);
    if (only) return (only.get(this.backlog)?.get(submitter) ?? []).filter(({ jobs }) => jobs.length > 0).sort(compare);
    const basis = this.policy.order === "efficient" ? [this.context.capacity, submitter.record.lastRunsMs] : [];
    return submitter.classesIn(preemptible).inOrder(compare, basis);
  }

  waiting(): readonly Submitter[] {
    const { only, preemptible, nowMs, capacity } = this.context;
    const { order, usageHalfLifeMs } = this.policy;
    const stillWaits = (submitter: Submitter): boolean =>
      only
        ?.get(this.backlog)
        ?.get(submitter)
        ?.some(({ jobs }) => jobs.length > 0) ?? false;
    const firstOf = (submitter: Submitter): Job => this.classesOf(submitter)[0]?.jobs[0] as Job;
    const compare = (a: Submitter, b: Submitter): number =>
      this.submitters(a, b) || this.firstJobs(firstOf(a), firstOf(b));
    if (only) return [...(only.get(this.backlog)?.keys() ?? [])].filter(stillWaits).sort(compare);
    // Past use fades, so where it counts, shares change by the instant.
    return this.backlog
      .submittersIn(preemptible)
      .inOrder(compare, [order, capacity, usageHalfLifeMs, usageHalfLifeMs && nowMs]);
  }

  private shareOf(submitter: Submitter): number {
    return submitter.share(this.context.capacity, this.policy.usageHalfLifeMs, this.context.nowMs);
  }

  private expectedUse({ demand, jobClass }: Job): number {
    return (
      dominantShare(demand.total, this.context.capacity) *
      (jobClass as EquivalenceClass).submitter.expectedRunMs(demand)
    );
  }
}
