import type { JobId } from "../../model/ids.ts";
import { jobView } from "../../model/record-views.ts";
import type { JobDefinition, JobRecord, UserRecord } from "../../model/records.ts";
import { ok, type Result } from "../../model/refusal.ts";
import type { Past, Reply, Submission } from "../../model/requests.ts";
import { warningsFor } from "../explain/warnings.ts";
import { ensureQueue } from "../queues/changes.ts";
import { chooseQueue, fullPath } from "../queues/placement.ts";
import type { Queue } from "../queues/queue.ts";
import { attach, findReservationFor } from "../reservations/binding.ts";
import { demandOf } from "../scheduling/demand.ts";
import type { State } from "../state.ts";
import { openDependencies, refuseOverQuota, refuseTooManyJobs, shapeOf, timeLimitIn } from "./admission.ts";
import { joinApp } from "./apps.ts";
import { Job } from "./job.ts";
import { enrol, settle } from "./lifecycle.ts";
import { TaskTable } from "./task-table.ts";

function define(submission: Submission, queue: Queue): Result<JobDefinition> {
  const { name: _n, queue: _q, app: _a, tags: _t, priority: _p, reservation: _r, parts, ...fixed } = submission;
  const limit = timeLimitIn(queue, fixed.timeLimitMs);
  if (!limit.ok) return limit;
  return ok({
    ...fixed,
    parts: parts.map(({ needs, count }) => ({ shape: shapeOf(needs, queue.policy), count })),
    timeLimitMs: limit.value,
  });
}

function newRecord(
  state: State,
  caller: UserRecord,
  submission: Submission,
  queue: Queue,
  definition: JobDefinition,
): JobRecord {
  return {
    id: ++state.counters.lastJob as JobId,
    kind: "batch",
    name: submission.name,
    user: caller.name,
    groups: caller.groups,
    queue: queue.path,
    app: null,
    priority: submission.priority,
    reservation: null,
    definition,
    state: "pending",
    reason: null,
    counts: { pending: definition.taskCount, running: 0, succeeded: 0, failed: 0, cancelled: 0 },
    submittedAtMs: state.nowMs,
    startedAtMs: null,
    endedAtMs: null,
    waitingSinceMs: state.nowMs,
    waitsFor: [],
    cancelled: false,
    suspended: false,
    seated: false,
    gangPlacement: null,
    gangVerdict: null,
    rooms: [],
  };
}

/** Puts a job that is about to become live into the present generation of an application. */
export function enterApp(state: State, job: Job, id: string, past: Past): void {
  job.app = joinApp(state, job.record.user, id, past);
  job.record.app = { id, generation: job.app.record.generation };
}

export function submit(state: State, caller: UserRecord, submission: Submission, past: Past): Result<Reply<"submit">> {
  const person = { user: caller.name, groups: caller.groups };
  const path = chooseQueue(state.queues, {
    ...person,
    admin: caller.admin,
    queue: submission.queue,
    tags: submission.tags,
  });
  if (!path.ok) return path;
  const prospect = state.queues.preview(path.value);
  const definition = define(submission, prospect);
  if (!definition.ok) return definition;
  const demand = demandOf(definition.value);
  const reservation =
    submission.reservation === null ? ok(null) : findReservationFor(state, submission.reservation, caller, demand);
  if (!reservation.ok) return reservation;
  const dependencies = openDependencies(state, [...submission.after, ...submission.afterAny], submission, past);
  if (!dependencies.ok) return dependencies;
  const refusal =
    refuseTooManyJobs(state, caller.name) ??
    (reservation.value ? undefined : refuseOverQuota(prospect, person, demand));
  if (refusal) return refusal;

  const queue = ensureQueue(state, path.value);
  const record = newRecord(state, caller, submission, queue, definition.value);
  const { waitsFor, doomed } = dependencies.value;
  // Accepted and cancelled, just as if it had been submitted a moment before the other job failed.
  Object.assign(record, { waitsFor, cancelled: doomed !== null, reason: doomed });
  const job = new Job(record, new TaskTable(submission.taskCount), queue);
  state.emit({
    type: "job.submitted",
    job: record.id,
    user: record.user,
    queue: queue.path,
    tasks: submission.taskCount,
  });
  if (submission.app !== null) enterApp(state, job, submission.app, past);
  enrol(state, job);
  if (reservation.value) attach(state, job, reservation.value);
  settle(state, job);

  const warnings = doomed ? [`it is cancelled at once: ${doomed}`] : warningsFor(state, job);
  if (submission.queue !== null && !queue.path.endsWith(fullPath(submission.queue).slice("root".length))) {
    warnings.push(`the placement rules put it in ${queue.path}, not ${submission.queue}`);
  }
  return ok({ job: jobView(record), warnings });
}
