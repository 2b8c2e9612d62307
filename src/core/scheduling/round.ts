import { chargeVaries, leastCharge, type QuotaObstacle, quotaInTheWay } from "../allocation/rules.ts";
import { totalOf } from "../state/live/allocation.ts";
import type { EquivalenceClass } from "../state/live/backlog.ts";
import type { Job } from "../state/live/job.ts";
import { DEFAULT_POLICY } from "../state/live/queue.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import { type Executor, place } from "./gate.ts";
import { Holds } from "./holds.ts";
import { type Shortlist, shortlist } from "./leaf-order.ts";
import { anyoneMayPreempt, preemptFor } from "./preemption.ts";
import { findPlacements } from "./search.ts";
import type { SearchDepth } from "./search-depth.ts";
import { type Advance, BacklogCursor, QueueCursor, type Selector } from "./selector.ts";

/** How many offers come to nothing before a round first looks for a shortcut. */
const FIRST_PATIENCE = 8;

/** An offer costs about as much as putting this many classes on a shortlist. */
const CLASSES_PER_OFFER = 8;

/** What the rounds of one pass share. */
export interface Pass {
  placementsLeft: number;
  readonly executor: Executor;
  readonly depth: SearchDepth;
}

/** Who is offered capacity in one round: the work bound to a reservation, or else the queues'. */
export interface Scope {
  reservation: Reservation | null;
  preemptible: boolean;
}

export function selectorFor(state: State, { reservation, preemptible }: Scope, only?: Shortlist): Selector {
  const context = { nowMs: state.nowMs, capacity: state.index.capacity, preemptible, only };
  if (!reservation) return new QueueCursor(state.queues.root, context);
  return new BacklogCursor(reservation.backlog, { ...DEFAULT_POLICY, order: state.queues.root.policy.order }, context);
}

/** How much of the order a quota that blocks this job blocks with it. */
export function stepPast({ jobClass }: Job, { quota, resource }: QuotaObstacle): Advance {
  const { submitter } = jobClass as EquivalenceClass;
  if (resource === null) return "next-class";
  if (quota.person === null && quota.lacks(submitter.backlog.least)) return "next-leaf";
  if (!quota.lacks(submitter.least)) return "next-class";
  if (quota.person !== null) submitter.parkAt(quota);
  return "next-submitter";
}

/** Offers capacity to each demand in turn. One that cannot start may preempt, or else gets a hold. */
export class Round {
  readonly holds: Holds;
  private readonly preempts: boolean;
  /** Free resources only shrink during a round, so what has found no node need not look again. */
  private readonly unplaced = new Set<string>();
  private readonly cannotPreempt = new Set<string>();
  private mayBeFull = true;
  private only: Shortlist | undefined;
  /** Offers that came to nothing since the last hold was given or the last start made. */
  private misses = 0;
  private patience = FIRST_PATIENCE;

  constructor(
    private readonly state: State,
    private readonly scope: Scope,
    private readonly pass: Pass,
  ) {
    this.holds = new Holds(state);
    this.preempts = !scope.reservation && !scope.preemptible && anyoneMayPreempt(state);
  }

  run(): void {
    if (this.isFruitless()) return;
    let selector = selectorFor(this.state, this.scope);
    for (let job = selector.job; job && this.pass.placementsLeft > 0; job = selector.job) {
      const { jobClass } = job;
      const step = this.pass.depth.offer(job.record.user, this.state.nowMs, this.offer.bind(this, job));
      if (!step) return;
      // A first start can move a job to another class, which neither the selector nor a shortlist has.
      const moved = job.jobClass !== null && job.jobClass !== jobClass;
      if (moved) this.only = undefined;
      if (moved || this.narrow(step)) selector = selectorFor(this.state, this.scope, this.only);
      else selector.advance(step);
    }
  }

  /** Holds matter only to what might still start, so a full cluster costs next to nothing to pass over. */
  private isFruitless(): boolean {
    const { preempts, mayBeFull, scope, state } = this;
    if (preempts || !mayBeFull || scope.reservation) return false;
    this.mayBeFull = false;
    return !state.index.freeNodes.anyFits(state.nowMs);
  }

  /**
   * Once all holds are given, an offer can only start work. If few classes fit anywhere, it is quicker to rank those afresh
   * than to go through the order until it comes to them. Says whether the round goes on with such a shortlist.
   */
  private narrow(step: Advance): boolean {
    const { state, scope, holds } = this;
    if (step === "served") this.misses = 0;
    else if (holds.full || scope.preemptible) this.misses++;
    if (this.misses < this.patience || this.preempts || scope.reservation) return false;
    const classes = state.index.freeNodes.classesThatFit(
      state.nowMs,
      (node) => holds.limitOn(node),
      this.patience * CLASSES_PER_OFFER,
    );
    this.patience *= 4;
    if (classes) this.only = shortlist(classes.filter(({ demand }) => demand.preemptible === scope.preemptible));
    return classes !== undefined;
  }

  private offer(job: Job): Advance | undefined {
    if (this.holds.byJob.has(job)) return "next-job";
    const obstacle = quotaInTheWay(job, leastCharge(this.state, job));
    const mayPreempt = this.preempts && (!obstacle || (obstacle.resource !== null && obstacle.quota.person === null));
    if ((!obstacle && this.start(job)) || (mayPreempt && this.preempt(job))) {
      this.pass.placementsLeft -= job.demand.size;
      this.mayBeFull = true;
      return "served";
    }
    if (this.isFruitless()) return undefined;
    if (obstacle) return mayPreempt ? "next-class" : stepPast(job, obstacle);
    return !this.scope.preemptible && this.holds.add(job) ? "next-job" : "next-class";
  }

  private start(job: Job): boolean {
    const key = job.fitKey;
    if (this.unplaced.has(key)) return false;
    const placements = findPlacements(this.state, job, this.holds);
    if (!placements && !chargeVaries(this.state, job)) this.unplaced.add(key);
    if (!placements || quotaInTheWay(job, totalOf(placements))) return false;
    return place(this.state, this.pass.executor, job, placements);
  }

  private preempt(job: Job): boolean {
    const delayed = job.queuedAtMs + job.queue.policy.preemptionDelayMs > this.state.nowMs;
    const person = job.quotas.some((quota) => quota.person !== null) ? job.record.user : "";
    const key = `${job.queue.path} ${person} ${job.app?.record.id} ${job.fitKey}`;
    if (this.cannotPreempt.has(key)) return false;
    if (preemptFor(this.state, this.pass.executor, job, this.holds)) return true;
    if (!delayed) this.cannotPreempt.add(key);
    return false;
  }
}
