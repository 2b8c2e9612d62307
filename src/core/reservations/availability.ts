import { burn, PRICES } from "../../model/base/fuel.ts";
import { accumulate, covers, type Resources } from "../../model/base/resources.ts";
import type { ReservationTarget } from "../../model/reservation/record.ts";
import { yieldsToReservations } from "../allocation/clearance.ts";
import { openingsOn, staysFor, unreserved } from "../allocation/windows.ts";
import { ascending } from "../collections/heap.ts";
import { type Attempt, isBoundTo, limitEndMs } from "../state/live/attempt.ts";
import type { Node } from "../state/live/node.ts";
import { CLEARANCE_MS, type Reservation, type Windows } from "../state/live/reservation.ts";

const MOST_STEPS = 2000;

/** A reservation that someone would like: `self` is the one that it would replace. */
export interface Proposal extends Windows {
  target: ReservationTarget;
  self: Reservation | undefined;
  nowMs: number;
}

/** What is in the way on one node at one instant. */
export interface Obstacle {
  node: Node;
  reservations: Reservation[];
  attempts: Attempt[];
  /** When the first of them ends. */
  easesAtMs: number;
}

function claimOf({ target }: Proposal, node: Node): Resources {
  return target.kind === "part" ? target.resources : node.capacity;
}

/** The first instant at which a window could open without this attempt in its way. */
export function clearAtMs(attempt: Attempt): number {
  const killAtMs = attempt.record.stopBy?.killAtMs ?? Number.POSITIVE_INFINITY;
  return Math.min(limitEndMs(attempt), killAtMs) + CLEARANCE_MS;
}

/** The obstacles to one window. Where reservations collide, running work is beside the point and is not listed. */
function obstaclesTo(startMs: number, node: Node, proposal: Proposal): Obstacle[] {
  burn(PRICES.offer + PRICES.look * node.attempts.size);
  const fromMs = Math.max(startMs, proposal.nowMs);
  const openings = openingsOn(node, fromMs, startMs + proposal.durationMs, proposal.self);
  if (openings[0]?.atMs !== fromMs) openings.unshift({ atMs: fromMs, reservations: [] });
  const claim = claimOf(proposal, node);
  return openings.flatMap((opening): Obstacle[] => {
    const { atMs, reservations } = opening;
    const left = unreserved(node, opening);
    const closeMs = Math.min(...reservations.map((other) => other.closesAfter(atMs) as number));
    if (!covers(left, claim)) return [{ node, reservations, attempts: [], easesAtMs: closeMs }];
    // What is bound to one of these is inside a claim that has been counted already.
    const hosts = proposal.self ? [...reservations, proposal.self] : reservations;
    const attempts = [...node.attempts].filter(
      (attempt) => !yieldsToReservations(attempt) && !isBoundTo(attempt, hosts) && staysFor(attempt, atMs),
    );
    for (const { record } of attempts) accumulate(left, record.resources, -1);
    if (covers(left, claim)) return [];
    return [{ node, reservations: [], attempts, easesAtMs: Math.min(closeMs, ...attempts.map(clearAtMs)) }];
  });
}

export function obstaclesOn(node: Node, proposal: Proposal): Obstacle[] {
  // Without other reservations, a node is never fuller than at the first window.
  const alone = [...node.reservations].every((other) => other === proposal.self);
  const startsMs = alone ? proposal.startsMs.slice(0, 1) : proposal.startsMs;
  return startsMs.flatMap((startMs) => obstaclesTo(startMs, node, proposal));
}

/** The earliest start from `fromMs` on that this node allows. A series can only lose its first windows. */
function freeFromMs(node: Node, proposal: Proposal, fromMs: number): number {
  const { startsMs } = proposal;
  if (startsMs.length > 1) {
    const lastBlocked = startsMs.findLastIndex((atMs) => atMs < fromMs || obstaclesTo(atMs, node, proposal).length > 0);
    return startsMs[lastBlocked + 1] ?? Number.POSITIVE_INFINITY;
  }
  let startMs = fromMs;
  for (let step = 0; step < MOST_STEPS && Number.isFinite(startMs); step++) {
    const [obstacle] = obstaclesTo(startMs, node, proposal);
    if (!obstacle) return startMs;
    startMs = obstacle.easesAtMs;
  }
  return Number.POSITIVE_INFINITY;
}

/** The first start, from the proposal's own on, at which `count` of the nodes are free together; or Infinity. */
export function earliestStartMs(nodes: Node[], count: number, proposal: Proposal): number {
  let startMs = proposal.startsMs[0] as number;
  for (let step = 0; step < MOST_STEPS && Number.isFinite(startMs); step++) {
    const freeMs = nodes.map((node) => freeFromMs(node, proposal, startMs)).sort(ascending);
    const enoughMs = freeMs[count - 1] ?? Number.POSITIVE_INFINITY;
    if (enoughMs === startMs) return startMs;
    startMs = enoughMs;
  }
  return Number.POSITIVE_INFINITY;
}
