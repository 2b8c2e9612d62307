import type { JobDefinition } from "../../model/records.ts";
import { demandOf } from "../scheduling/demand.ts";
import { releaseRoom } from "../scheduling/rooms.ts";
import { isFiled, leaveBacklog } from "../scheduling/waiting.ts";
import type { State } from "../state.ts";
import type { Job } from "./job.ts";
import { settle } from "./lifecycle.ts";

/** Takes a job out of all that is filed by its demand, priority or queue. Settling it puts it back. */
export function withdraw(state: State, job: Job): void {
  leaveBacklog(state, job);
  for (const room of [...job.record.rooms]) releaseRoom(state, job, room);
}

/** While a job has attempts, its shapes must stay as they are. */
export function redefine(state: State, job: Job, definition: JobDefinition): void {
  withdraw(state, job);
  job.record.definition = definition;
  job.demand = demandOf(definition);
  for (const attempt of job.attempts) attempt.demand = job.demand;
  settle(state, job);
}

/** For a change that is not in the job's record, which need not be saved again if it waits as it did. */
export function settleIfMoved(state: State, job: Job): void {
  if (job.record.rooms.length > 0 || !isFiled(state, job)) settle(state, job);
}
