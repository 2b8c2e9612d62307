import { accumulate, covers, type Resources, sum } from "../../model/base/resources.ts";
import { type Placement, placementOn } from "../state/live/allocation.ts";
import { type Attempt, isBoundTo } from "../state/live/attempt.ts";
import { type Demand, horizonMs } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { Quota } from "../state/live/quota.ts";
import type { Opening, Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import { firstConflict } from "./windows.ts";

/** The rules that no placement may break. The search uses them to look for a place, and the gate to check it. */

export interface QuotaObstacle {
  quota: Quota;
  /** Null for its cap on applications. */
  resource: string | null;
}

/** The first quota that `total` would pass. What is earmarked counts as used, unless `besides` says what does. */
export function quotaInTheWay(job: Job, total: Resources, besides?: Resources): QuotaObstacle | undefined {
  if (job.reservation) return undefined;
  const startsApplication = !job.record.countsAsRunning && !job.demand.preemptible;
  for (const quota of job.quotas) {
    if (startsApplication && !quota.admitsApplication(job.application)) return { quota, resource: null };
    const resource = quota.lacks(total, besides);
    if (resource) return { quota, resource };
  }
  return undefined;
}

/** Whole nodes and blocks are charged as booked, so that a quota may allow a job one node and not another. */
export function chargeVaries(state: State, job: Job): boolean {
  return (
    (job.demand.exclusive || state.index.hasBlocks) && !job.reservation && job.quotas.some((quota) => quota.capped)
  );
}

/** The least that a start of this job could be charged, on any nodes that would do. */
export function leastCharge(state: State, job: Job): Resources {
  const { demand } = job;
  if (!chargeVaries(state, job) || !state.index.couldHost(demand)) return demand.total;
  const known = state.index.leastCharges.get(demand.key);
  if (known) return known;
  const total: Record<string, number> = {};
  state.index.leastCharges.set(demand.key, total);
  for (const { shape, count } of demand.parts) {
    const bookings = [...state.index.usable()]
      .filter((node) => node.suits(shape))
      .map((node) => placementOn(node, shape).booking);
    for (const name of Object.keys(bookings[0] ?? {})) {
      const least = bookings.map((booking) => booking[name] ?? 0).sort((a, b) => a - b);
      for (const amount of least.slice(0, count)) accumulate(total, { [name]: amount });
    }
  }
  return total;
}

/** What a reservation's own work leaves of its claim on a node. */
export function unclaimed(reservation: Reservation, node: Node): Resources {
  const left = { ...reservation.claimOn(node) };
  for (const attempt of node.attempts)
    if (isBoundTo(attempt, [reservation])) accumulate(left, attempt.record.resources, -1);
  return left;
}

/** The window of someone else's reservation that keeps a job's task from starting on a placement now. */
export function windowInTheWay(
  { demand, reservation: own }: Pick<Job, "demand" | "reservation">,
  { node, booking }: Placement,
  nowMs: number,
  without?: (attempt: Attempt) => boolean,
): Opening | undefined {
  if (node.reservations.size === 0) return undefined;
  return firstConflict(node, booking, { fromMs: nowMs, lengthMs: horizonMs(demand, own !== null), own, without });
}

/** The same for a running attempt that is to have a longer limit: it is checked as if it had been placed with that. */
export function windowAgainstStaying(attempt: Attempt, demand: Demand, nowMs: number): Opening | undefined {
  const { node, record } = attempt;
  const own = [...node.reservations].find((reservation) => isBoundTo(attempt, [reservation]));
  const lengthMs = record.placedAtMs + horizonMs(demand, record.reservation !== null) - nowMs;
  const span = { fromMs: nowMs, lengthMs, own, without: (other: Attempt) => other === attempt };
  return lengthMs > 0 ? firstConflict(node, record.resources, span) : undefined;
}

/** A placement as windows must see it in a search: what is set aside on its node must be clear of them too. */
export function besideNominations(placement: Placement): Placement {
  const { node, shape, booking } = placement;
  return node.nominated[node.baseResource] ? { node, shape, booking: sum(booking, node.nominated) } : placement;
}

/** Whether the node has the capacity now, and no reservation is hurt. Nominations are the search's concern. */
export function mayPlace(job: Job, placement: Placement, nowMs: number): boolean {
  const { node, shape, booking } = placement;
  if (!node.open || !node.fits(shape, node.free) || !job.accepts(node)) return false;
  if (job.traits.leaderPort && !node.hasSparePorts) return false;
  const own = job.reservation;
  if (own && !(own.record.state === "active" && own.nodes.has(node) && covers(unclaimed(own, node), booking)))
    return false;
  return !windowInTheWay(job, placement, nowMs);
}
