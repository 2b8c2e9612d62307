import type { JobDefinition } from "../../model/job/definition.ts";
import { dropNomination } from "../scheduling/nominations.ts";
import { isFiled, leaveBacklog } from "../scheduling/waiting.ts";
import { demandOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";
import { settle } from "./jobs.ts";

/** Takes a job out of all that is filed by its demand, priority or queue. Settling it puts it back. */
export function withdraw(state: State, job: Job): void {
  leaveBacklog(state, job);
  for (const nomination of [...job.record.nominations]) dropNomination(state, job, nomination);
}

/** While a job has attempts, its shapes must stay as they are. */
export function redefine(state: State, job: Job, definition: JobDefinition): void {
  withdraw(state, job);
  job.record.definition = definition;
  job.demand = demandOf(definition, job.access);
  for (const attempt of job.attempts) attempt.demand = job.demand;
  settle(state, job);
}

/** After a user's role has changed, or whom nodes are open to. */
export function reviewAccess(state: State): void {
  collectNamedUsers(state);
  for (const job of [...state.jobs.values()]) {
    const access = state.accessOf(job.record.user);
    if (access === job.access || job.traits.external) continue;
    withdraw(state, job);
    job.access = access;
    job.demand = demandOf(job.record.definition, access);
    settle(state, job);
  }
}

/** For a change that is not in the job's record, which need not be saved again if it waits as it did. */
export function settleIfMoved(state: State, job: Job): void {
  if (job.record.nominations.length > 0 || !isFiled(state, job)) settle(state, job);
}

export function collectNamedUsers(state: State): void {
  const records = [...[...state.nodes.values()].map(({ record }) => record), ...state.fleets.values()];
  state.nodes.namedUsers = new Set(records.flatMap(({ openTo = [] }) => (openTo === "everyone" ? [] : openTo)));
}
