import { leastCharge, quotaInTheWay } from "../allocation/rules.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import type { Executor } from "./gate.ts";
import { Holds } from "./holds.ts";
import { startNominated } from "./preemption.ts";
import { Round, selectorFor, stepPast } from "./round.ts";
import type { SearchDepth } from "./search-depth.ts";

/** A pass stops after this many, so that its commit stays small and the event loop free. The next goes on. */
const MOST_PLACEMENTS = 1000;

/** Whoever asks why a job waits is not to pay for thousands of others' that can get no hold. */
const MOST_SURVEYED_PER_USER = 200;

/** One pass over all that waits: nominations that are ready, open reservations, the queues, and last preemptible work. */
export function runPass(state: State, executor: Executor, depth: SearchDepth): void {
  const { freeNodes } = state.index;
  const pass = { placementsLeft: MOST_PLACEMENTS, executor, depth };
  state.nextPassAtMs = Number.POSITIVE_INFINITY;
  startNominated(state, executor);
  for (const reservation of state.reservations.values()) {
    if (!reservation.passDue || reservation.record.state !== "active") continue;
    if (reservation.backlog.byWait.size > 0) new Round(state, { reservation, preemptible: false }, pass).run();
    reservation.passDue = pass.placementsLeft <= 0;
  }
  const leaving = state.attempts.leaving.size;
  const round = new Round(state, { reservation: null, preemptible: false }, pass);
  round.run();
  if (freeNodes.preemptibleClasses > 0) new Round(state, { reservation: null, preemptible: true }, pass).run();
  const owedAtMs = depth.endPass(state.nowMs);
  state.nextPassAtMs = Math.min(state.nextPassAtMs, owedAtMs);
  // A pass that gives up on someone may leave a reservation's work waiting, too.
  if (Number.isFinite(owedAtMs)) for (const reservation of state.reservations.values()) reservation.passDue = true;
  freeNodes.settle(state.nowMs, (node) => round.holds.has(node));
  // A victim may leave more than its nomination needs, which a job that was passed over earlier can count on.
  state.passDue = pass.placementsLeft <= 0 || state.attempts.leaving.size > leaving;
}

/** The holds that a pass would make in a scope now, for explaining why jobs wait. It decides nothing. */
export function survey(state: State, reservation: Reservation | null): Holds {
  const holds = new Holds(state);
  const selector = selectorFor(state, { reservation, preemptible: false });
  const offers = new Map<string, number>();
  for (let job = selector.job; job && !holds.full; job = selector.job) {
    const earlier = offers.get(job.record.user) ?? 0;
    offers.set(job.record.user, earlier + 1);
    if (earlier >= MOST_SURVEYED_PER_USER) {
      selector.advance("next-submitter");
      continue;
    }
    const obstacle = quotaInTheWay(job, leastCharge(state, job));
    if (obstacle) selector.advance(stepPast(job, obstacle));
    else selector.advance(holds.byJob.has(job) || holds.add(job) ? "next-job" : "next-class");
  }
  return holds;
}
