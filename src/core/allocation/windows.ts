import { burn, PRICES } from "../../model/base/fuel.ts";
import { accumulate, covers, type Resources } from "../../model/base/resources.ts";
import type { Demand } from "../state/live/demand.ts";
import type { Attempt } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import { CLEARANCE_MS, type Reservation, startsOverlapping } from "../state/live/reservation.ts";

/**
 * A node's future. Running work only ever ends, so the node can be tightest only at an instant when a reservation
 * opens: a check of those instants is a check of the whole span.
 */

/** Work without a limit may start on reserved capacity until this long before the window. */
const UNLIMITED_NOTICE_MS = 3_600_000;

/** An instant, and the reservations that hold part of the node then. */
export interface Opening {
  atMs: number;
  reservations: Reservation[];
}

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

/** The openings that matter from some instant on. They are the same for any instant before `validUntilMs`. */
export interface Outlook {
  fromMs: number;
  validUntilMs: number;
  openings: Opening[];
}

function outlookFrom(node: Node, fromMs: number): Outlook {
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
  if (!node.outlook || fromMs < node.outlook.fromMs || fromMs >= node.outlook.validUntilMs)
    node.outlook = outlookFrom(node, fromMs);
  return node.outlook.openings.map((opening) => (opening.atMs < fromMs ? { ...opening, atMs: fromMs } : opening));
}

/** What an opening's reservations leave of the node. */
export function unreserved(node: Node, { reservations }: Opening): Record<string, number> {
  const left = { ...node.capacity };
  for (const reservation of reservations) accumulate(left, reservation.claimOn(node), -1);
  return left;
}

export function limitEndMs({ demand, record }: Attempt): number {
  return record.placedAtMs + demand.limitMs;
}

/** Whether an attempt is to stay on its node beyond the time by which a window at `atMs` needs it gone. */
export function staysFor(attempt: Attempt, atMs: number): boolean {
  const killAtMs = attempt.record.stopBy?.killAtMs ?? Number.POSITIVE_INFINITY;
  return Math.min(limitEndMs(attempt), killAtMs) > atMs - CLEARANCE_MS;
}

export function isBoundTo({ record }: Attempt, reservations: readonly Reservation[]): boolean {
  return record.reservation !== null && reservations.some((other) => other.record.id === record.reservation);
}

/**
 * How far ahead of its start a demand must be clear of others' windows. Beyond that, it may start although it will
 * be stopped for one, which only work that can be requeued may do, and only with time to spare for its grace.
 */
export function horizonMs({ limitMs, graceMs, atMostOnce }: Demand, bound: boolean): number {
  if (atMostOnce) return limitMs + CLEARANCE_MS;
  if (bound) return Math.min(limitMs, graceMs + 1000) + CLEARANCE_MS;
  return Number.isFinite(limitMs) ? limitMs + CLEARANCE_MS : Math.max(UNLIMITED_NOTICE_MS, 2 * graceMs);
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
