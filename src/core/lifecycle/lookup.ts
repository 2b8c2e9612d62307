import type { JobId } from "../../model/base/ids.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import type { JobRecord } from "../../model/records/job.ts";
import { ownerFor, owns } from "../../model/records/ownership.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { Past } from "../../model/wire/requests.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/** A job is live, or ended in this batch, or ended earlier and was recalled from the store for this batch. */
export function findJob(state: State, id: JobId, past: Past): Result<JobRecord> {
  const record = (state.jobs.get(id) ?? state.jobs.unsaved.get(id))?.record ?? past.jobs.find((job) => job.id === id);
  if (record) return ok(record);
  const pruned = id <= state.counters.lastJob ? "; it may have been pruned" : "";
  return refuse("not_found", `there is no job ${id}${pruned}`);
}

/** The same, for a caller who means to change it: its owner, an administrator, or one of its queue's. */
export function findOwnJob(state: State, caller: UserRecord, id: JobId, past: Past): Result<JobRecord> {
  const found = findJob(state, id, past);
  if (!found.ok || caller.admin || owns(caller, found.value)) return found;
  if (state.queues.get(found.value.queue)?.isRunBy({ user: caller.name, groups: caller.groups })) return found;
  return refuse("forbidden", `job ${id} belongs to ${ownerFor(caller, found.value)}`);
}

/** Not even an administrator may set work going in the name of someone who is disabled. */
export function refuseDisabledOwner(state: State, { id, user }: JobRecord): Refused | undefined {
  if (!state.users.get(user)?.disabled) return undefined;
  return refuse(
    "conflict",
    `job ${id} belongs to ${user}, who is disabled; berth user change ${user} --enable undoes that`,
  );
}

export function findOwnLiveJob(state: State, caller: UserRecord, id: JobId, past: Past): Result<Job> {
  const found = findOwnJob(state, caller, id, past);
  if (!found.ok) return found;
  const job = state.jobs.get(id);
  return job
    ? (state.kindOf(job.record).refuseControl?.(job.record, false) ?? ok(job))
    : refuse("conflict", `job ${id} has already ended (${found.value.state})`);
}
