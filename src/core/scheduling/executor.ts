import { propose } from "../allocation/propose.ts";
import type { BookedAllocation, Placement } from "../state/live/allocation.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { book } from "./gate.ts";

/** Carries out what a pass decides. The lifecycle, which is the layer above, provides it. */
export interface Executor {
  /** Starts attempts in what the gate has booked. */
  start(job: Job, allocations: readonly BookedAllocation[]): void;
  /** Draws the consequences of a change to a job. */
  settle(job: Job): void;
}

/** Starts a job on these placements, if the gate lets it. */
export function place(state: State, executor: Executor, job: Job, placements: readonly Placement[]): boolean {
  const booked = book(state, job, propose(state, job, placements));
  if (booked) executor.start(job, booked);
  return booked !== undefined;
}
