import { accumulate } from "../../model/base/resources.ts";
import type { Nomination } from "../../model/records/job.ts";
import { earmark } from "../allocation/accounts.ts";
import type { Placement } from "../state/live/allocation.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/** Sets aside a nomination's capacity and quota, so that what its victims leave goes to no other job. */
export function nominate(state: State, job: Job, nomination: Nomination, placements: Placement[]): void {
  job.nominations.set(nomination, placements);
  job.record.nominations = [...job.nominations.keys()];
  state.jobs.nominated.add(job);
  earmark(job, placements, 1);
  for (const { node, booking } of placements) {
    accumulate(node.nominated, booking);
    state.index.useChanged(node);
  }
}

export function dropNomination(state: State, job: Job, nomination: Nomination): void {
  const placements = job.nominations.get(nomination) ?? [];
  job.nominations.delete(nomination);
  job.record.nominations = [...job.nominations.keys()];
  if (job.nominations.size === 0) state.jobs.nominated.delete(job);
  earmark(job, placements, -1);
  for (const { node, booking } of placements) {
    accumulate(node.nominated, booking, -1);
    state.index.freed(node);
  }
  state.passDue = true;
}
