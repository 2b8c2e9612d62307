import { accumulate, covers } from "../../model/base/resources.ts";
import type { StopBy } from "../../model/records/attempt.ts";
import { type Attempt, limitEndMs } from "../state/live/attempt.ts";
import type { Node } from "../state/live/node.ts";
import { CLEARANCE_MS, type Opening } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import { distinctOpenings, staysFor, unreserved } from "./windows.ts";

/** Such work never stands in a reservation's way: it is stopped in time. */
export function yieldsToReservations({ job, record }: Attempt): boolean {
  const requeuedIfOverstaying = record.reservation !== null && !job.demand.atMostOnce;
  return job.demand.preemptible || job.traits.longRunning || requeuedIfOverstaying || record.stopCause !== null;
}

/** Lower stays first. Work that was let in to run through the window comes before work that was warned. */
function claimToStay(attempt: Attempt, atMs: number): number {
  if (limitEndMs(attempt) <= atMs - CLEARANCE_MS) return 4;
  if (!staysFor(attempt, atMs)) return 3;
  if (yieldsToReservations(attempt)) return 2;
  return attempt.job.demand.atMostOnce ? 0 : 1;
}

/** Those that fit neither inside their own reservation's claim nor in what is not reserved. */
function surplus(node: Node, opening: Opening, attempts: Attempt[]): Attempt[] {
  const left = unreserved(node, opening);
  const claims = new Map(opening.reservations.map((open) => [open.record.id, { ...open.claimOn(node) }]));
  const { atMs } = opening;
  return attempts
    .toSorted((a, b) => claimToStay(a, atMs) - claimToStay(b, atMs) || a.record.id - b.record.id)
    .filter(({ record }) => {
      const claim = record.reservation === null ? undefined : claims.get(record.reservation);
      const within = claim && covers(claim, record.resources) ? claim : left;
      if (!covers(within, record.resources)) return true;
      accumulate(within, record.resources, -1);
      return false;
    });
}

/** Work whose limit ends in time gets its SIGTERM from that limit; the window only cuts its grace short. */
function stopByFor(attempt: Attempt, windowStartMs: number): StopBy {
  const killAtMs = windowStartMs - CLEARANCE_MS;
  return { termAtMs: limitEndMs(attempt) <= killAtMs ? killAtMs : killAtMs - attempt.demand.graceMs, killAtMs };
}

function plan(node: Node, nowMs: number): Map<Attempt, StopBy> {
  const stops = new Map<Attempt, StopBy>();
  let staying = [...node.attempts];
  for (const opening of distinctOpenings(node, nowMs)) {
    // For a window that is open already this is when it opened, so that the answer does not change as time passes.
    const startsMs = opening.reservations.map(
      (open) => (open.closesAfter(opening.atMs) as number) - open.record.durationMs,
    );
    for (const attempt of surplus(node, opening, staying))
      stops.set(attempt, stopByFor(attempt, Math.max(...startsMs)));
    staying = staying.filter((attempt) => !stops.has(attempt));
  }
  return stops;
}

/**
 * Works out which of a node's attempts must be gone for which window, and tells the launcher, which then sees to it
 * with or without a server. `unsent` has no start order yet, and will be told with that.
 */
export function planClearance(state: State, node: Node, unsent?: Attempt): void {
  if (node.reservations.size === 0 && !node.clearing) return;
  const stops = plan(node, state.nowMs);
  node.clearing = stops.size > 0;
  for (const attempt of node.attempts) {
    const { record } = attempt;
    const stopBy = stops.get(attempt) ?? null;
    if (stopBy?.killAtMs === record.stopBy?.killAtMs) continue;
    record.stopBy = stopBy;
    state.index.availability.changed(node);
    state.attempts.save(record);
    if (attempt.job.traits.longRunning) state.jobs.unsettled.add(attempt.job);
    if (attempt !== unsent) state.order(node, { type: "stopBy", attempt: record.id, stopBy });
  }
}
