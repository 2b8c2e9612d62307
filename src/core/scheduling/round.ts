import { chargeVaries, leastCharge, type QuotaObstacle, quotaInTheWay } from "../allocation/rules.ts";
import type { Lane } from "../state/live/backlog.ts";
import { totalOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import { DEFAULT_POLICY } from "../state/live/queue.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import { place } from "./gate.ts";
import { Holds } from "./holds.ts";
import { type Shortlist, shortlist } from "./leaf-order.ts";
import { anyoneMayPreempt, makeRoom } from "./preemption.ts";
import { findSeats } from "./search.ts";
import { BacklogCursor, QueueCursor, type Selector, type Step } from "./selector.ts";

/** How many offers come to nothing before a round first looks for a shortcut. */
const FIRST_PATIENCE = 8;

/** An offer costs about as much as putting this many lanes on a shortlist. */
const LANES_PER_OFFER = 8;

/** Who is offered capacity in one round: the work bound to a reservation, or else the queues'. */
export interface Scope {
  reservation: Reservation | null;
  preemptible: boolean;
}

export function selectorFor(state: State, { reservation, preemptible }: Scope, only?: Shortlist): Selector {
  const occasion = { nowMs: state.nowMs, capacity: state.index.capacity, preemptible, only };
  if (!reservation) return new QueueCursor(state.queues.root, occasion);
  return new BacklogCursor(reservation.backlog, { ...DEFAULT_POLICY, order: state.queues.root.policy.order }, occasion);
}

/** How much of the order a quota that blocks this job blocks with it. */
export function stepPast({ lane }: Job, { quota, resource }: QuotaObstacle): Step {
  const { submitter } = lane as Lane;
  if (resource === null) return "next-lane";
  if (quota.person === null && quota.lacks(submitter.backlog.least)) return "next-leaf";
  if (!quota.lacks(submitter.least)) return "next-lane";
  if (quota.person !== null) submitter.parkAt(quota);
  return "next-submitter";
}

/** Offers capacity to each demand in turn. One that cannot start may preempt, or else gets a hold. */
export class Round {
  readonly holds: Holds;
  private readonly preempts: boolean;
  /** Room only shrinks during a round, so what has found none need not look again. */
  private readonly homeless = new Set<string>();
  private readonly cannotPreempt = new Set<string>();
  private roomMayBeGone = true;
  private only: Shortlist | undefined;
  /** Offers that came to nothing since the last hold was given or the last start made. */
  private misses = 0;
  private patience = FIRST_PATIENCE;

  constructor(
    private readonly state: State,
    private readonly scope: Scope,
    private readonly budget: { placements: number },
  ) {
    this.holds = new Holds(state);
    this.preempts = !scope.reservation && !scope.preemptible && anyoneMayPreempt(state);
  }

  run(): void {
    if (this.isFruitless()) return;
    let selector = selectorFor(this.state, this.scope);
    for (let job = selector.job; job && this.budget.placements > 0; job = selector.job) {
      const { lane } = job;
      const step = this.state.depth.offer(job.record.user, this.state.nowMs, this.offer.bind(this, job));
      if (!step) return;
      // A first start can move a job to another lane, which neither the selector nor a shortlist has.
      const moved = job.lane !== null && job.lane !== lane;
      if (moved) this.only = undefined;
      if (moved || this.narrow(step)) selector = selectorFor(this.state, this.scope, this.only);
      else selector.advance(step);
    }
  }

  /** Holds matter only to what might still start, so a full cluster costs next to nothing to pass over. */
  private isFruitless(): boolean {
    const { preempts, roomMayBeGone, scope, state } = this;
    if (preempts || !roomMayBeGone || scope.reservation) return false;
    this.roomMayBeGone = false;
    return !state.index.vacancies.hasRoomForAny(state.nowMs);
  }

  /**
   * Once all holds are given, an offer can only start work. If few lanes have room, it is quicker to rank those afresh
   * than to go through the order until it comes to them. Says whether the round goes on with such a shortlist.
   */
  private narrow(step: Step): boolean {
    const { state, scope, holds } = this;
    if (step === "served") this.misses = 0;
    else if (holds.full || scope.preemptible) this.misses++;
    if (this.misses < this.patience || this.preempts || scope.reservation) return false;
    const lanes = state.index.vacancies.lanesWithRoom(
      state.nowMs,
      (node) => holds.fenceOn(node),
      this.patience * LANES_PER_OFFER,
    );
    this.patience *= 4;
    if (lanes) this.only = shortlist(lanes.filter(({ demand }) => demand.preemptible === scope.preemptible));
    return lanes !== undefined;
  }

  private offer(job: Job): Step | undefined {
    if (this.holds.byJob.has(job)) return "next-job";
    const obstacle = quotaInTheWay(job, leastCharge(this.state, job));
    const mayPreempt = this.preempts && (!obstacle || (obstacle.resource !== null && obstacle.quota.person === null));
    if ((!obstacle && this.start(job)) || (mayPreempt && this.preempt(job))) {
      this.budget.placements -= job.demand.size;
      this.roomMayBeGone = true;
      return "served";
    }
    if (this.isFruitless()) return undefined;
    if (obstacle) return mayPreempt ? "next-lane" : stepPast(job, obstacle);
    return !this.scope.preemptible && this.holds.add(job) ? "next-job" : "next-lane";
  }

  private start(job: Job): boolean {
    const key = job.fitKey;
    if (this.homeless.has(key)) return false;
    const seats = findSeats(this.state, job, this.holds);
    if (!seats && !chargeVaries(this.state, job)) this.homeless.add(key);
    if (!seats || quotaInTheWay(job, totalOf(seats))) return false;
    return place(this.state, job, seats);
  }

  private preempt(job: Job): boolean {
    const delayed = job.queuedAtMs + job.queue.policy.preemptionDelayMs > this.state.nowMs;
    const person = job.quotas.some((quota) => quota.person !== null) ? job.record.user : "";
    const key = `${job.queue.path} ${person} ${job.app?.record.id} ${job.fitKey}`;
    if (this.cannotPreempt.has(key)) return false;
    if (makeRoom(this.state, job, this.holds)) return true;
    if (!delayed) this.cannotPreempt.add(key);
    return false;
  }
}
