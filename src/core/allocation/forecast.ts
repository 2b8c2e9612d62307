import { accumulate, covers, type Resources, shortage, sum } from "../../model/base/resources.ts";
import { fixedPorts } from "../../model/job/definition.ts";
import { ascending } from "../collections/heap.ts";
import type { Seat } from "../state/live/demand.ts";
import type { Attempt, Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { Reservation } from "../state/live/reservation.ts";
import { firstConflict, horizonMs, isBoundTo } from "./windows.ts";

/** When a node will have room, going by the limits of what runs there. */

const MOST_WINDOWS_SKIPPED = 64;

export interface Forecast {
  /** Infinity if that depends on work without a limit. */
  atMs: number;
  /** How many such tasks must end first. */
  exits: number;
}

export function plannedEndMs({ demand, record }: Attempt): number {
  return Math.min(record.placedAtMs + demand.plannedMs, record.stopBy?.killAtMs ?? Number.POSITIVE_INFINITY);
}

/**
 * The room that jobs of one kind compete for on a node: a reservation's claim for those bound to it, and the whole
 * node for the rest. Preemptible work is left out, since it goes as soon as it is in the way.
 */
export function contest(node: Node, own: Reservation | null): { room: Record<string, number>; rivals: Attempt[] } {
  const room = { ...node.free };
  if (own) accumulate(room, sum(own.claimOn(node), node.capacity, -1));
  const rivals: Attempt[] = [];
  for (const attempt of node.attempts) {
    if (own ? !isBoundTo(attempt, [own]) : attempt.demand.preemptible) accumulate(room, attempt.record.resources);
    else if (!staysForGood(attempt)) rivals.push(attempt);
  }
  return { room, rivals };
}

/** A replica never ends by itself, so its room is not to be waited for. */
function staysForGood({ record }: Attempt): boolean {
  return record.replica !== undefined && !record.stopBy && !record.stopCause;
}

/** Enough GPUs may come free, and yet not those of the kind that is asked for. */
function replicasHaveItsGpus({ node, shape }: Seat): boolean {
  if (!shape.gpu) return false;
  const staying = [...node.attempts].filter((attempt) => staysForGood(attempt) && !attempt.job.demand.preemptible);
  return !node.hasGpus(shape, new Set(staying.flatMap(({ record }) => record.gpus)));
}

function portHolders({ node, shape }: Seat): Attempt[] {
  if (node.hasPorts(shape)) return [];
  const wanted = fixedPorts(shape);
  return [...node.attempts].filter(({ record }) => record.ports.some((port) => wanted.includes(port)));
}

function fewestExits(room: Record<string, number>, unlimited: Attempt[], booking: Resources): number {
  let exits = 0;
  for (let lacking = shortage(booking, room); lacking && unlimited.length > 0; lacking = shortage(booking, room)) {
    const resource = lacking;
    unlimited.sort(({ record: a }, { record: b }) => (a.resources[resource] ?? 0) - (b.resources[resource] ?? 0));
    accumulate(room, (unlimited.pop() as Attempt).record.resources);
    exits++;
  }
  return exits;
}

/** The first instant from `fromMs` on, and before `beforeMs`, at which the task would be clear of every window. */
function afterWindows(job: Job, { node, booking }: Seat, fromMs: number, beforeMs: number): number | undefined {
  if (node.reservations.size === 0) return fromMs;
  const lengthMs = horizonMs(job.demand, false);
  let atMs = fromMs;
  for (let skipped = 0; skipped < MOST_WINDOWS_SKIPPED && atMs < beforeMs; skipped++) {
    const without = (attempt: Attempt): boolean => attempt.job.demand.preemptible || plannedEndMs(attempt) <= atMs;
    const conflict = firstConflict(node, booking, { fromMs: atMs, lengthMs, without });
    if (!conflict) return atMs;
    atMs = Math.min(...conflict.reservations.map((open) => open.closesAfter(conflict.atMs) as number));
  }
  return undefined;
}

/** When a task could take a seat, at `fromMs` or later; nothing if services or windows leave no gap in sight. */
export function forecast(job: Job, seat: Seat, fromMs: number): Forecast | undefined {
  const holders = portHolders(seat);
  if (holders.some(staysForGood) || replicasHaveItsGpus(seat)) return undefined;
  const portsFreeMs = Math.max(fromMs, ...holders.map(plannedEndMs));
  const { room, rivals } = contest(seat.node, job.reservation);
  rivals.sort((a, b) => ascending(plannedEndMs(b), plannedEndMs(a)));
  for (let atMs = portsFreeMs; Number.isFinite(atMs); ) {
    while (rivals.length > 0 && plannedEndMs(rivals.at(-1) as Attempt) <= atMs) {
      accumulate(room, (rivals.pop() as Attempt).record.resources);
    }
    const nextMs = rivals.length > 0 ? plannedEndMs(rivals.at(-1) as Attempt) : Number.POSITIVE_INFINITY;
    if (covers(room, seat.booking)) {
      const clearMs = job.reservation ? atMs : afterWindows(job, seat, atMs, nextMs);
      if (clearMs !== undefined) return { atMs: clearMs, exits: 0 };
    }
    atMs = nextMs;
  }
  // Without limits on the holders of its ports, the loop has not counted the work that ends before them.
  while (rivals.length > 0 && Number.isFinite(plannedEndMs(rivals.at(-1) as Attempt)))
    accumulate(room, (rivals.pop() as Attempt).record.resources);
  const lasting = holders.filter((holder) => !Number.isFinite(plannedEndMs(holder))).length;
  const exits = Math.max(lasting, fewestExits(room, rivals, seat.booking));
  return exits > 0 && covers(room, seat.booking) ? { atMs: Number.POSITIVE_INFINITY, exits } : undefined;
}
