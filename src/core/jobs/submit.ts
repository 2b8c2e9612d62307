import type { JobId } from "../../model/ids.ts";
import { jobView } from "../../model/record-views.ts";
import type { JobDefinition, JobRecord, UserRecord } from "../../model/records.ts";
import { ok, type Result, refuse } from "../../model/refusal.ts";
import type { Past, Reply, Submission } from "../../model/requests.ts";
import { warningsFor } from "../explain/warnings.ts";
import { ensureQueue } from "../queues/changes.ts";
import { chooseQueue, fullPath } from "../queues/placement.ts";
import type { Queue } from "../queues/queue.ts";
import { attach, findReservationFor } from "../reservations/binding.ts";
import type { Reservation } from "../reservations/reservation.ts";
import { demandOf } from "../scheduling/demand.ts";
import { refuseUnknownSecret } from "../secrets.ts";
import { newService, updateService } from "../services/changes.ts";
import type { State } from "../state.ts";
import { openDependencies, refuseOverQuota, refuseTooManyJobs, shapeOf, timeLimitIn } from "./admission.ts";
import { joinApp } from "./apps.ts";
import { Job } from "./job.ts";
import { enrol, settle } from "./lifecycle.ts";
import { TaskTable } from "./task-table.ts";

function define(submission: Submission, queue: Queue): Result<JobDefinition> {
  const limit = timeLimitIn(queue, submission);
  if (!limit.ok) return limit;
  const { name: _n, queue: _q, app: _a, tags: _t, priority: _p, reservation: _r, ...rest } = submission;
  const { container: _c, port: _o, service, parts, ...fixed } = rest;
  return ok({
    ...fixed,
    parts: parts.map(({ needs, count }) => ({ shape: shapeOf(needs, submission, queue.policy), count })),
    // A service gains its tasks as it is settled.
    taskCount: service ? 0 : fixed.taskCount,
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
    kind: submission.service ? "service" : "batch",
    name: submission.name,
    user: caller.name,
    groups: caller.groups,
    queue: queue.path,
    app: null,
    priority: submission.priority,
    reservation: null,
    definition,
    ...(submission.service && { service: newService(submission.service, state.nowMs) }),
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

interface Admitted {
  queue: string;
  definition: JobDefinition;
  reservation: Reservation | null;
}

function admit(state: State, caller: UserRecord, submission: Submission): Result<Admitted> {
  const { name: user, groups, admin } = caller;
  const path = chooseQueue(state.queues, { user, groups, admin, queue: submission.queue, tags: submission.tags });
  if (!path.ok) return path;
  const queue = state.queues.preview(path.value);
  const definition = define(submission, queue);
  if (!definition.ok) return definition;
  const demand = demandOf(definition.value);
  const bound =
    submission.reservation === null ? ok(null) : findReservationFor(state, submission.reservation, caller, demand);
  if (!bound.ok) return bound;
  return (
    refuseUnknownSecret(state, user, submission.secrets) ??
    (bound.value ? undefined : refuseOverQuota(queue, { user, groups }, demand)) ??
    ok({ queue: path.value, definition: definition.value, reservation: bound.value })
  );
}

function create(state: State, caller: UserRecord, submission: Submission, admitted: Admitted, past: Past): Result<Job> {
  const dependencies = openDependencies(state, [...submission.after, ...submission.afterAny], submission, past);
  if (!dependencies.ok) return dependencies;
  const refusal = refuseTooManyJobs(state, caller.name);
  if (refusal) return refusal;

  const queue = ensureQueue(state, admitted.queue);
  const record = newRecord(state, caller, submission, queue, admitted.definition);
  const { waitsFor, doomed } = dependencies.value;
  // Accepted and cancelled, just as if it had been submitted a moment before the other job failed.
  Object.assign(record, { waitsFor, cancelled: doomed !== null, reason: doomed });
  const tasks = record.definition.taskCount;
  const job = new Job(record, new TaskTable(tasks), queue);
  state.emit({ type: "job.submitted", job: record.id, user: record.user, queue: queue.path, tasks });
  if (submission.app !== null) enterApp(state, job, submission.app, past);
  enrol(state, job);
  if (admitted.reservation) attach(state, job, admitted.reservation);
  settle(state, job);
  return ok(job);
}

function receipt(state: State, job: Job, askedFor: string | null, change: Reply<"submit">["change"]): Reply<"submit"> {
  const { record } = job;
  const warnings = record.cancelled ? [`it is cancelled at once: ${record.reason}`] : warningsFor(state, job);
  if (askedFor !== null && !record.queue.endsWith(fullPath(askedFor).slice("root".length))) {
    warnings.push(`the placement rules put it in ${record.queue}, not ${askedFor}`);
  }
  return { job: jobView(record), warnings, change };
}

export function submit(state: State, caller: UserRecord, submission: Submission, past: Past): Result<Reply<"submit">> {
  const running = submission.service && state.services.get(submission.name);
  // Not even an administrator may replace it: their code would run under its owner's account, with its owner's secrets.
  if (running && running.record.user !== caller.name) {
    return refuse("conflict", `the service ${submission.name} belongs to ${running.record.user}; choose another name`);
  }
  const admitted = admit(state, caller, submission);
  if (!admitted.ok) return admitted;
  if (running) {
    const change = updateService(state, running, submission, admitted.value.queue, admitted.value.definition);
    return change.ok ? ok(receipt(state, running, submission.queue, change.value)) : change;
  }
  const job = create(state, caller, submission, admitted.value, past);
  return job.ok ? ok(receipt(state, job.value, submission.queue, "created")) : job;
}
