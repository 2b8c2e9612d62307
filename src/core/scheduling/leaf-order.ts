import { dominantShare, type Resources } from "../../model/base/resources.ts";
import { type Backlog, byAge, byPriority, type Lane, type Submitter } from "../state/live/backlog.ts";
import type { Job } from "../state/live/job.ts";
import type { Policy } from "../state/live/queue.ts";

export interface Occasion {
  nowMs: number;
  capacity: Resources;
  /** Preemptible work is offered in a round of its own, after all other work. */
  preemptible: boolean;
  /** Leaves out all other lanes. */
  only?: Shortlist;
}

export type Shortlist = Map<Backlog, Map<Submitter, Lane[]>>;

export function shortlist(lanes: Iterable<Lane>): Shortlist {
  const list: Shortlist = new Map();
  for (const lane of lanes) {
    const { submitter } = lane;
    const own = list.get(submitter.backlog) ?? new Map<Submitter, Lane[]>();
    if (own.size === 0) list.set(submitter.backlog, own);
    if (!own.get(submitter)?.push(lane)) own.set(submitter, [lane]);
  }
  return list;
}

/** The order within one leaf queue or reservation. Each comparison is negative if its first argument goes first. */
export class LeafOrder {
  constructor(
    private readonly backlog: Backlog,
    private readonly policy: Policy,
    private readonly occasion: Occasion,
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

  lanesOf(submitter: Submitter): readonly Lane[] {
    const { only, preemptible } = this.occasion;
    const compare = (a: Lane, b: Lane): number => this.ownJobs(a.jobs[0] as Job, b.jobs[0] as Job);
    if (only) return (only.get(this.backlog)?.get(submitter) ?? []).filter(({ jobs }) => jobs.length > 0).sort(compare);
    const basis = this.policy.order === "efficient" ? [this.occasion.capacity, submitter.standing.lastRunsMs] : [];
    return submitter.lanesIn(preemptible).inOrder(compare, basis);
  }

  waiting(): readonly Submitter[] {
    const { only, preemptible, nowMs, capacity } = this.occasion;
    const { order, usageHalfLifeMs } = this.policy;
    const stillWaits = (submitter: Submitter): boolean =>
      only
        ?.get(this.backlog)
        ?.get(submitter)
        ?.some(({ jobs }) => jobs.length > 0) ?? false;
    const firstOf = (submitter: Submitter): Job => this.lanesOf(submitter)[0]?.jobs[0] as Job;
    const compare = (a: Submitter, b: Submitter): number =>
      this.submitters(a, b) || this.firstJobs(firstOf(a), firstOf(b));
    if (only) return [...(only.get(this.backlog)?.keys() ?? [])].filter(stillWaits).sort(compare);
    // Past use fades, so where it counts, shares change by the instant.
    return this.backlog
      .submittersIn(preemptible)
      .inOrder(compare, [order, capacity, usageHalfLifeMs, usageHalfLifeMs && nowMs]);
  }

  private shareOf(submitter: Submitter): number {
    return submitter.share(this.occasion.capacity, this.policy.usageHalfLifeMs, this.occasion.nowMs);
  }

  private expectedUse({ demand, lane }: Job): number {
    return dominantShare(demand.total, this.occasion.capacity) * (lane as Lane).submitter.expectedRunMs(demand);
  }
}
