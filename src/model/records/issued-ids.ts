import type { FleetRecord } from "../fleet/records.ts";
import { INDEX_DIGITS } from "../job/slurm-names.ts";
import type { Counters, IssuedIds } from "./stored-state.ts";

/**
 * After a restore, ids of each kind skip the `gap`, and then a share of the way to the `ceiling`. The Slurm commands
 * take a longer job id for an array's task.
 */
const RANGES: Record<keyof IssuedIds, { gap: number; ceiling: number }> = {
  job: { gap: 1e6, ceiling: 10 ** INDEX_DIGITS },
  attempt: { gap: 1e9, ceiling: 1e13 },
  reservation: { gap: 1e6, ceiling: 1e9 },
  instance: { gap: 1e6, ceiling: 1e9 },
};

/** A larger share sets two restores further apart, and leaves less for the restores after them. */
const LARGEST_SHARE = 1 / 4;

/** Counts those of a store that was replaced too. */
export function issuedIds(counters: Counters, fleets: Iterable<FleetRecord>): IssuedIds {
  const { replaced, instanceBase = 0 } = counters;
  return {
    job: Math.max(counters.lastJob, replaced?.job ?? 0),
    attempt: Math.max(counters.lastAttempt, replaced?.attempt ?? 0),
    reservation: Math.max(counters.lastReservation, replaced?.reservation ?? 0),
    instance: Math.max(instanceBase, replaced?.instance ?? 0, ...Array.from(fleets, ({ created }) => created)),
  };
}

/**
 * Where ids go on from after a restore. The gap clears what the cluster gave out after its backup, and `chance`, from 0
 * to 1, sets apart restores that know nothing of each other. Ids also clear those of the store that was replaced, but
 * take no random step from there, so that restoring over one store again and again does not use them up.
 */
export function idsAfterRestore(counters: Counters, fleets: FleetRecord[], chance: number): IssuedIds {
  const backedUp = issuedIds({ ...counters, replaced: undefined }, fleets);
  const next = (kind: keyof IssuedIds): number => {
    const { gap, ceiling } = RANGES[kind];
    const left = Math.max(0, ceiling - backedUp[kind] - gap);
    return gap + Math.max(backedUp[kind] + Math.floor(chance * LARGEST_SHARE * left), counters.replaced?.[kind] ?? 0);
  };
  return { job: next("job"), attempt: next("attempt"), reservation: next("reservation"), instance: next("instance") };
}
