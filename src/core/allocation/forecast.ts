import { accumulate, covers, type Resources, shortage } from "../../model/base/resources.ts";
import { fixedPorts } from "../../model/job/definition.ts";
import { ascending } from "../collections/heap.ts";
import type { Forecast } from "../state/indexes/availability-profile.ts";
import type { Placement } from "../state/live/allocation.ts";
import { type Attempt, competitionOn, plannedEndMs, staysForGood } from "../state/live/attempt.ts";
import { horizonMs } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import { firstConflict } from "./windows.ts";

/** When a task could have a node, going by the limits of what runs there. */

const MOST_WINDOWS_SKIPPED = 64;

/** Enough GPUs may come free, and yet not those of the kind that is asked for. */
function itsGpusStayBusy({ node, shape }: Placement): boolean {
  if (!shape.gpu) return false;
  const staying = [...node.attempts].filter((attempt) => staysForGood(attempt) && !attempt.job.demand.preemptible);
  return !node.hasGpus(shape, new Set(staying.flatMap(({ record }) => record.gpus)));
}

function portHolders({ node, shape }: Placement): Attempt[] {
  if (node.hasPorts(shape)) return [];
  const wanted = fixedPorts(shape);
  return [...node.attempts].filter(({ record }) => record.ports.some((port) => wanted.includes(port)));
}

function fewestExits(free: Record<string, number>, unlimited: Attempt[], booking: Resources): number {
  let exits = 0;
  for (let lacking = shortage(booking, free); lacking && unlimited.length > 0; lacking = shortage(booking, free)) {
    const resource = lacking;
    unlimited.sort(({ record: a }, { record: b }) => (a.resources[resource] ?? 0) - (b.resources[resource] ?? 0));
    accumulate(free, (unlimited.pop() as Attempt).record.resources);
    exits++;
  }
  return exits;
}

/** The first instant from `fromMs` on, and before `beforeMs`, at which the task would be clear of every window. */
function afterWindows(job: Job, { node, booking }: Placement, fromMs: number, beforeMs: number): number | undefined {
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

/** When a task could take a placement, at `fromMs` or later; nothing if long-running work or windows leave no gap in sight. */
export function forecast(job: Job, placement: Placement, fromMs: number): Forecast | undefined {
  const holders = portHolders(placement);
  if (holders.some(staysForGood) || itsGpusStayBusy(placement)) return undefined;
  const portsFreeMs = Math.max(fromMs, ...holders.map(plannedEndMs));
  const { free, rivals } = competitionOn(placement.node, job.reservation);
  rivals.sort((a, b) => ascending(plannedEndMs(b), plannedEndMs(a)));
  for (let atMs = portsFreeMs; Number.isFinite(atMs); ) {
    while (rivals.length > 0 && plannedEndMs(rivals.at(-1) as Attempt) <= atMs) {
      accumulate(free, (rivals.pop() as Attempt).record.resources);
    }
    const nextMs = rivals.length > 0 ? plannedEndMs(rivals.at(-1) as Attempt) : Number.POSITIVE_INFINITY;
    if (covers(free, placement.booking)) {
      const clearMs = job.reservation ? atMs : afterWindows(job, placement, atMs, nextMs);
      if (clearMs !== undefined) return { atMs: clearMs, exits: 0 };
    }
    atMs = nextMs;
  }
  // Without limits on the holders of its ports, the loop has not counted the work that ends before them.
  while (rivals.length > 0 && Number.isFinite(plannedEndMs(rivals.at(-1) as Attempt)))
    accumulate(free, (rivals.pop() as Attempt).record.resources);
  const lasting = holders.filter((holder) => !Number.isFinite(plannedEndMs(holder))).length;
  const exits = Math.max(lasting, fewestExits(free, rivals, placement.booking));
  return exits > 0 && covers(free, placement.booking) ? { atMs: Number.POSITIVE_INFINITY, exits } : undefined;
}
