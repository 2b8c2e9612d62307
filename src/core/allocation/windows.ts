import { burn, PRICES } from "../../model/base/fuel.ts";
import { accumulate, covers, type Resources } from "../../model/base/resources.ts";
import { type Attempt, isBoundTo, limitEndMs } from "../state/live/attempt.ts";
import type { KnownOpenings, Node } from "../state/live/node.ts";
import { CLEARANCE_MS, type Opening, type Reservation, startsOverlapping } from "../state/live/reservation.ts";

/**
 * A node's future. Running work only ever ends, so the node can be tightest only at an instant when a reservation
 * opens: a check of those instants is a check of the whole span.
 */

/** The instant `fromMs` if a window is open then, and each start of a window before `untilMs`, in order. */
export function openingsOn(node: Node, fromMs: number, untilMs: number, except?: Reservation): Opening[] {
  const others = [...node.reservations].filter((reservation) => reservation !== except);
  const starts = others.flatMap((reservation) =>
    startsOverlapping(reservation.record, fromMs, untilMs).map((startMs) => ({ reservation, startMs })),
  );
  burn(PRICES.look * others.length + PRICES.member * starts.length);
  const openings: Opening[] = [];
  let open: typeof starts = [];
  for (const start of starts.sort((a, b) => a.startMs - b.startMs)) {
    const atMs = Math.max(start.startMs, fromMs);
    open = [...open.filter(({ reservation, startMs }) => startMs + reservation.record.durationMs > atMs), start];
    if (openings.at(-1)?.atMs === atMs) openings.pop();
    openings.push({ atMs, reservations: open.map(({ reservation }) => reservation) });
  }
  return openings;
}

function openingsFrom(node: Node, fromMs: number): KnownOpenings {
  const all = openingsOn(node, fromMs, Number.POSITIVE_INFINITY);
  const firsts = new Map<string, Opening>();
  for (const opening of all) {
    const ids = opening.reservations.map(({ record }) => record.id);
    const company = ids.sort((a, b) => a - b).join();
    if (!firsts.has(company)) firsts.set(company, opening);
  }
  const nextMs = all.find(({ atMs }) => atMs > fromMs)?.atMs ?? Number.POSITIVE_INFINITY;
  const closesMs = [...node.reservations].flatMap((reservation) => reservation.closesAfter(fromMs) ?? []);
  return { fromMs, validUntilMs: Math.min(nextMs, ...closesMs), openings: [...firsts.values()] };
}

/**
 * The first opening, from `fromMs` on, of each set of reservations that are ever open together. What fits beside them
 * once will fit again. It is remembered, since reservations that repeat have thousands of windows.
 */
export function distinctOpenings(node: Node, fromMs: number): Opening[] {
  if (!node.knownOpenings || fromMs < node.knownOpenings.fromMs || fromMs >= node.knownOpenings.validUntilMs)
    node.knownOpenings = openingsFrom(node, fromMs);
  return node.knownOpenings.openings.map((opening) => (opening.atMs < fromMs ? { ...opening, atMs: fromMs } : opening));
}

/** What an opening's reservations leave of the node. */
export function unreserved(node: Node, { reservations }: Opening): Record<string, number> {
  const left = { ...node.capacity };
  for (const reservation of reservations) accumulate(left, reservation.claimOn(node), -1);
  return left;
}

/** Whether an attempt is to stay on its node beyond the time by which a window at `atMs` needs it gone. */
export function staysFor(attempt: Attempt, atMs: number): boolean {
  const killAtMs = attempt.record.stopBy?.killAtMs ?? Number.POSITIVE_INFINITY;
  return Math.min(limitEndMs(attempt), killAtMs) > atMs - CLEARANCE_MS;
}

export interface Span {
  fromMs: number;
  lengthMs: number;
  /** The reservation that the booking is charged to: while that is open, the booking is inside its claim. */
  own?: Reservation | null;
  /** Attempts to suppose gone. */
  without?: (attempt: Attempt) => boolean;
}

function firstWindowMs({ reservations }: Node): number {
  let firstMs = Number.POSITIVE_INFINITY;
  if (reservations.size > 0) for (const { startMs } of reservations) firstMs = Math.min(firstMs, startMs);
  return firstMs;
}

/** The first opening in a span at which `booking` would eat into what is reserved. */
export function firstConflict(node: Node, booking: Resources, span: Span): Opening | undefined {
  if (firstWindowMs(node) >= span.fromMs + span.lengthMs) return undefined;
  const { fromMs, lengthMs } = span;
  const openings = Number.isFinite(lengthMs)
    ? openingsOn(node, fromMs, fromMs + lengthMs)
    : distinctOpenings(node, fromMs);
  return openings.find((opening) => {
    if (span.own && opening.reservations.includes(span.own)) return false;
    const left = unreserved(node, opening);
    for (const attempt of node.attempts) {
      if (span.without?.(attempt) || isBoundTo(attempt, opening.reservations)) continue;
      if (staysFor(attempt, opening.atMs)) accumulate(left, attempt.record.resources, -1);
    }
    return !covers(left, booking);
  });
}
