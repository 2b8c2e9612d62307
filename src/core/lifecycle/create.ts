import type { JobId } from "../../model/base/ids.ts";
import { DEFAULT_STOP_GRACE_MS } from "../../model/base/limits.ts";
import { ok, type Result } from "../../model/base/refusal.ts";
import type { JobDefinition } from "../../model/job/definition.ts";
import type { Submission } from "../../model/job/submission.ts";
import type { JobRecord, ScheduleRecord } from "../../model/records/job.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { nextOccurrence } from "../../model/schedule/occurrences.ts";
import type { ScheduleSpec } from "../../model/schedule/spec.ts";
import type { Past } from "../../model/wire/requests.ts";
import { newService } from "../kinds/service/changes.ts";
import { openWorkflow } from "../kinds/workflow/load.ts";
import { accessOf } from "../nodes/access.ts";
import { refuseUnknownSecret } from "../requests/secrets.ts";
import { demandOf } from "../state/live/demand.ts";
import { Job } from "../state/live/job.ts";
import type { Queue } from "../state/live/queue.ts";
import type { Reservation } from "../state/live/reservation.ts";
import { TaskTable } from "../state/live/task-table.ts";
import type { State } from "../state/state.ts";
import { refuseOverQuota, shapeOf, timeLimitIn } from "./admission.ts";
import { joinApp } from "./apps.ts";
import { attach, findReservationFor } from "./binding.ts";
import { enrol, settle } from "./jobs.ts";
import { chooseQueue } from "./placement-rules.ts";
import { ensureQueue } from "./queues.ts";

/** The one way in for a job, whether a person, a workflow or a schedule submits it. */

export interface Admitted {
  owner: Pick<UserRecord, "name" | "groups">;
  submission: Submission;
  queue: string;
  definition: JobDefinition;
  reservation: Reservation | null;
}

function define(state: State, submission: Submission, queue: Queue): Result<JobDefinition> {
  const limit = timeLimitIn(queue, submission);
  if (!limit.ok) return limit;
  const {
    name: _n,
    queue: _q,
    app: _a,
    tags: _t,
    priority: _p,
    reservation: _r,
    container: _c,
    portable: _k,
    port: _o,
    suspended: _s,
    blobs: _b,
    workflow: _w,
    schedule: _h,
    service,
    parts,
    verify,
    ...fixed
  } = submission;
  const { entropy, hash } = state.settings;
  // V8 gives an object that begins with a spread, and then grows, a hidden class of its own: most of a kilobyte.
  return ok({
    parts: parts.map((part) => ({ shape: shapeOf(part, submission, queue.policy), count: part.count })),
    ...fixed,
    // A service gains its tasks as it is settled.
    taskCount: service ? 0 : fixed.taskCount,
    timeLimitMs: limit.value,
    stopGraceMs: fixed.stopGraceMs ?? queue.policy.defaultGraceMs ?? DEFAULT_STOP_GRACE_MS,
    ...(verify && { verify: { ...verify, seed: hash(`${entropy} ${state.counters.lastJob}`) } }),
  });
}

/** It changes nothing. `home` is the queue for a job that names none, in place of what the placement rules would say. */
export function admit(state: State, owner: UserRecord, submission: Submission, home?: string): Result<Admitted> {
  const { name: user, groups, admin } = owner;
  const asker = { user, groups, admin, queue: submission.queue, tags: submission.tags };
  const path = home && submission.queue === null ? ok(home) : chooseQueue(state.queues, asker);
  if (!path.ok) return path;
  const queue = state.queues.preview(path.value);
  const definition = define(state, submission, queue);
  if (!definition.ok) return definition;
  const demand = demandOf(definition.value, accessOf(state, user));
  const bound =
    submission.reservation === null ? ok(null) : findReservationFor(state, submission.reservation, owner, demand);
  if (!bound.ok) return bound;
  return (
    refuseUnknownSecret(state, user, submission.secrets) ??
    (bound.value || submission.workflow ? undefined : refuseOverQuota(queue, { user, groups }, demand)) ??
    ok({ owner, submission, queue: path.value, definition: definition.value, reservation: bound.value })
  );
}

/** For a job that a workflow or a schedule makes. If its reservation has ended, it is an ordinary job, as a waiting one would be. */
export function admitFor(state: State, { record }: Job, submission: Submission): Result<Admitted> {
  const reservation = state.reservations.has(submission.reservation ?? "") ? submission.reservation : null;
  return admit(state, state.users.get(record.user) as UserRecord, { ...submission, reservation }, record.queue);
}

/** What a schedule keeps of a submission. */
export function scheduled(
  submission: Submission,
  spec: ScheduleSpec,
  nowMs: number,
): Pick<ScheduleRecord, "spec" | "run" | "nextAtMs"> {
  const run = { ...submission, queue: null, suspended: false, workflow: null, schedule: null };
  return { spec, run, nextAtMs: nextOccurrence(spec, nowMs) };
}

/** The fields that depend on a job's kind. Workflows and schedules ask for nothing themselves. */
function particulars(
  state: State,
  id: JobId,
  { submission, definition }: Admitted,
): Pick<JobRecord, "kind" | "definition"> & Partial<JobRecord> {
  const { service, schedule, workflow, name, app, payload } = submission;
  if (service) return { kind: "service", definition, service: newService(service, state.nowMs) };
  if (!schedule && !workflow) return { kind: "batch", definition };
  const { verify: _verify, ...rest } = definition;
  const maker = {
    definition: { ...rest, parts: [], gang: null, indices: [], taskCount: 0, items: null },
    ...(workflow && { program: payload }),
  };
  if (schedule) {
    const history = { lastAtMs: null, runs: 0, succeeded: 0, failed: 0, lastSkipped: null };
    return { kind: "schedule", ...maker, schedule: { ...scheduled(submission, schedule, state.nowMs), ...history } };
  }
  const progress = { deadlineAtMs: null, stop: null, terminated: false, paused: 0, skipped: 0 };
  return {
    kind: "workflow",
    ...maker,
    workflow: { app: app ?? `${name.slice(0, 180)}-${id}`, scheduledAtMs: null, ...progress },
  };
}

function newRecord(state: State, admitted: Admitted): JobRecord {
  const { owner, submission, queue } = admitted;
  const id = ++state.counters.lastJob as JobId;
  const own = particulars(state, id, admitted);
  return {
    id,
    name: submission.name,
    user: owner.name,
    groups: owner.groups,
    queue,
    app: null,
    priority: submission.priority,
    reservation: null,
    ...own,
    state: "pending",
    reason: null,
    counts: { pending: own.definition.taskCount, running: 0, succeeded: 0, failed: 0, cancelled: 0 },
    submittedAtMs: state.nowMs,
    startedAtMs: null,
    endedAtMs: null,
    waitingSinceMs: state.nowMs,
    waitsFor: [],
    cancelled: false,
    suspended: submission.suspended,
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

/** `origin` is what the record has of how the job came about: its dependencies, or what made it. */
export function create(state: State, admitted: Admitted, origin: Partial<JobRecord>, past: Past): Job {
  const { submission, reservation } = admitted;
  const queue = ensureQueue(state, admitted.queue);
  const record = Object.assign(newRecord(state, admitted), origin);
  const { id, user, definition } = record;
  const job = new Job(record, new TaskTable(definition.taskCount), queue);
  job.program = submission.workflow?.program ?? null;
  state.emit({ type: "job.submitted", job: id, user, queue: queue.path, tasks: definition.taskCount });
  if (record.suspended) state.emit({ type: "job.suspended", job: id, by: user });
  const isMaker = definition.parts.length === 0;
  if (submission.app !== null && !isMaker) enterApp(state, job, submission.app, past);
  if (record.workflow && job.program) openWorkflow(state, job, job.program);
  enrol(state, job);
  if (reservation && !isMaker) attach(state, job, reservation);
  settle(state, job);
  return job;
}
