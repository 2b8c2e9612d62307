import type { JobId } from "../../model/ids.ts";
import { formatRanges, IndexMap, type IndexRange } from "../../model/ranges.ts";
import { jobView } from "../../model/record-views.ts";
import type { JobRecord, UserRecord } from "../../model/records.ts";
import { ok, type Refused, type Result, refuse } from "../../model/refusal.ts";
import type { Past, Reply, Request } from "../../model/requests.ts";
import type { JobView } from "../../model/views.ts";
import type { State } from "../state.ts";
import type { Job } from "./job.ts";
import { settle } from "./lifecycle.ts";
import { findOwnJob, findOwnLiveJob } from "./lookup.ts";
import { stopAttempt } from "./stop.ts";

export function refuseUnknownTasks(
  { id, definition, service }: JobRecord,
  tasks: IndexRange[] | null,
): Refused | undefined {
  if (tasks && service) return refuse("invalid", `job ${id} is a service; berth scale changes its replicas`);
  if (!tasks || !new IndexMap(definition.indices).positionsIn(tasks).next().done) return undefined;
  return refuse("not_found", `job ${id} has no task ${formatRanges(tasks)}`);
}

function cancelWhole(state: State, job: Job, by: string): void {
  Object.assign(job.record, { cancelled: true, reason: `cancelled by ${by}` });
  for (const attempt of job.attempts) {
    if (attempt.record.stopCause !== "cancel") stopAttempt(state, attempt, "cancel");
  }
}

function cancelTasks(state: State, job: Job, tasks: IndexRange[]): void {
  const running = new Map([...job.attempts].map((attempt) => [attempt.record.position, attempt]));
  for (const position of job.indices.positionsIn(tasks)) {
    const attempt = running.get(position);
    if (attempt) stopAttempt(state, attempt, "cancel");
    else if (job.tasks.stateAt(position) === "pending") job.tasks.set(position, "cancelled");
  }
}

export function cancel(
  state: State,
  caller: UserRecord,
  request: Request<"cancel">,
  past: Past,
): Result<Reply<"cancel">> {
  const records: JobRecord[] = [];
  for (const id of request.jobs) {
    const found = findOwnJob(state, caller, id, past);
    if (!found.ok) return found;
    const refusal = refuseUnknownTasks(found.value, request.tasks);
    if (refusal) return refusal;
    records.push(found.value);
  }
  for (const { id, definition } of records) {
    const job = state.jobs.get(id);
    if (!job || job.record.cancelled) continue;
    // A gang is stopped whole, whichever rank was named.
    const tasks = definition.gang ? null : request.tasks;
    state.emit({ type: "job.cancelled", job: id, by: caller.name, tasks: tasks && formatRanges(tasks) });
    if (tasks) cancelTasks(state, job, tasks);
    else cancelWhole(state, job, caller.name);
    settle(state, job);
  }
  return ok({ jobs: records.map(jobView) });
}

export function setSuspended(state: State, job: Job, suspended: boolean, by: string | null): void {
  if (job.record.suspended === suspended) return;
  job.record.suspended = suspended;
  state.emit({ type: suspended ? "job.suspended" : "job.resumed", job: job.record.id, by });
  settle(state, job);
}

export function suspend(state: State, caller: UserRecord, id: JobId, suspended: boolean, past: Past): Result<JobView> {
  const found = findOwnLiveJob(state, caller, id, past);
  if (!found.ok) return found;
  setSuspended(state, found.value, suspended, caller.name);
  return ok(jobView(found.value.record));
}
