import type { Job } from "../jobs/job.ts";
import { DEFAULT_POLICY } from "../queues/queue.ts";
import type { Reservation } from "../reservations/reservation.ts";
import type { State } from "../state.ts";
import { totalOf } from "./demand.ts";
import { place } from "./gate.ts";
import { Holds } from "./holds.ts";
import { anyoneMayPreempt, makeRoom, occupyRooms } from "./preemption.ts";
import { chargeVaries, leastCharge, quotaInTheWay } from "./rules.ts";
import { findSeats } from "./search.ts";
import { BacklogCursor, QueueCursor, type Selector, type Step } from "./selector.ts";

/** A pass stops after this many, so that its commit stays small and the event loop free. The next goes on. */
const MOST_PLACEMENTS = 1000;

/** Who is offered capacity in one round: the work bound to a reservation, or else the queues'. */
interface Scope {
  reservation: Reservation | null;
  preemptible: boolean;
}

function selectorFor(state: State, { reservation, preemptible }: Scope): Selector {
  const occasion = { nowMs: state.nowMs, capacity: state.index.capacity, preemptible };
  if (!reservation) return new QueueCursor(state.queues.root, occasion);
  return new BacklogCursor(reservation.backlog, { ...DEFAULT_POLICY, order: state.queues.root.policy.order }, occasion);
}

/** Offers capacity to each demand in turn. One that cannot start may preempt, or else gets a hold. */
class Round {
  private readonly holds: Holds;
  private readonly preempts: boolean;
  /** Room only shrinks during a round, so what has found none need not look again. */
  private readonly homeless = new Set<string>();
  private readonly cannotPreempt = new Set<string>();
  private roomMayBeGone = true;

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
      const step = this.offer(job);
      if (!step) return;
      // A first start can move a job to another lane, which the selector has not seen.
      if (job.lane && job.lane !== lane) selector = selectorFor(this.state, this.scope);
      else selector.advance(step);
    }
  }

  /** Holds matter only to what might still start, so a full cluster costs next to nothing to pass over. */
  private isFruitless(): boolean {
    if (this.preempts || !this.roomMayBeGone) return false;
    this.roomMayBeGone = false;
    return !this.state.index.hasRoomForAnyWaiting();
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
    return !obstacle && !this.scope.preemptible && this.holds.add(job) ? "next-job" : "next-lane";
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
    const key = `${job.queue.path} ${job.record.user} ${job.fitKey}`;
    if (this.cannotPreempt.has(key)) return false;
    if (makeRoom(this.state, job, this.holds)) return true;
    if (!delayed) this.cannotPreempt.add(key);
    return false;
  }
}

/** One pass over all that waits: rooms that are ready, open reservations, the queues, and last preemptible work. */
export function schedule(state: State): void {
  const budget = { placements: MOST_PLACEMENTS };
  state.nextPassAtMs = Number.POSITIVE_INFINITY;
  occupyRooms(state);
  for (const reservation of state.reservations.values()) {
    const due = reservation.record.state === "active" && reservation.backlog.waiting.size > 0;
    if (due) new Round(state, { reservation, preemptible: false }, budget).run();
  }
  const leaving = state.leaving.size;
  new Round(state, { reservation: null, preemptible: false }, budget).run();
  if (state.index.preemptibleLanes > 0) new Round(state, { reservation: null, preemptible: true }, budget).run();
  // A victim may leave more than its room needs, which a job that was passed over earlier can count on.
  state.passDue = budget.placements <= 0 || state.leaving.size > leaving;
}

/** The holds that a pass would make in a scope now, for explaining why jobs wait. It changes nothing. */
export function survey(state: State, reservation: Reservation | null): Holds {
  const holds = new Holds(state);
  const selector = selectorFor(state, { reservation, preemptible: false });
  for (let job = selector.job; job && !holds.full; job = selector.job) {
    const held = holds.byJob.has(job) || (!quotaInTheWay(job, leastCharge(state, job)) && holds.add(job));
    selector.advance(held ? "next-job" : "next-lane");
  }
  return holds;
}
