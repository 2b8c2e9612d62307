import { LIMITS } from "../../model/base/limits.ts";
import { formatRanges, IndexMap, type IndexRange } from "../../model/base/ranges.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import type { PageState } from "../../model/base/task-pages.ts";
import type { Program } from "../../model/job/program.ts";
import type { JobRecord } from "../../model/records/job.ts";
import { owns } from "../../model/records/ownership.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { jobView } from "../../model/wire/record-views.ts";
import type { Past, Reply, Request } from "../../model/wire/requests.ts";
import { openBallot } from "../kinds/verified/copies.ts";
import { activate, rebuild, reopen } from "../kinds/workflow/load.ts";
import { openDependencies, refuseOverQuota, refuseTooManyJobs } from "../lifecycle/admission.ts";
import { attach, findReservationFor } from "../lifecycle/binding.ts";
import { enterApp } from "../lifecycle/create.ts";
import { enrol, settle } from "../lifecycle/jobs.ts";
import { findOwnJob, refuseDisabledOwner, refusePod } from "../lifecycle/lookup.ts";
import { admitTo } from "../lifecycle/placement-rules.ts";
import { demandOf } from "../state/live/demand.ts";
import { Job } from "../state/live/job.ts";
import type { Queue } from "../state/live/queue.ts";
import { TaskTable } from "../state/live/task-table.ts";
import type { State } from "../state/state.ts";
import { refuseUnknownTasks } from "./cancel.ts";

/** The failed tasks; the cancelled ones too if they are named, or if the whole job was cancelled. A gang goes whole. */
function tasksToReopen(record: JobRecord, named: IndexRange[] | null): { spans: IndexRange[]; states: PageState[] } {
  const { gang, indices, taskCount } = record.definition;
  const all: IndexRange[] = [[0, taskCount - 1, 1]];
  if (gang) return { spans: all, states: record.state === "succeeded" ? [] : ["succeeded", "failed", "cancelled"] };
  const states: PageState[] = named || record.state === "cancelled" ? ["failed", "cancelled"] : ["failed"];
  return { spans: named ? new IndexMap(indices).spansIn(named) : all, states };
}

/** Makes an ended job live again, if it could be submitted now. */
function revive(state: State, record: JobRecord, tasks: TaskTable, past: Past): Result<Job> {
  const owner = state.users.get(record.user);
  if (!owner || !owns(owner, record))
    return refuse("conflict", `job ${record.id} belongs to ${record.user}, who has been removed`);
  const { name: user, groups, admin } = owner;
  const path = admitTo(state.queues, record.queue, { user, groups, admin, queue: null, tags: {} });
  if (!path.ok)
    return refuse("conflict", `job ${record.id} cannot return to its queue, ${record.queue}; submit it anew`);
  const dependencies = openDependencies(state, record.waitsFor, record.definition, past);
  if (!dependencies.ok) return dependencies;
  const { waitsFor, doomed } = dependencies.value;
  if (doomed) return refuse("conflict", `job ${record.id} cannot start: ${doomed}; retry that one first`);
  const queue = state.queues.get(path.value) as Queue;
  const mayBeBound = state.reservations.has(record.reservation?.name ?? "");
  const refusal =
    refuseTooManyJobs(state, user) ??
    (mayBeBound ? undefined : refuseOverQuota(queue, record, demandOf(record.definition)));
  if (refusal) return refusal;

  const revived = { ...record, waitsFor, endedAtMs: null, cancelled: false, suspended: false, reservation: null };
  delete revived.resumesWithOwner;
  const unsaved = state.outbox.jobs.get(record.id)?.poll?.ballots.values();
  const ballots = unsaved
    ? [...unsaved].map((ballot) => ballot.record)
    : past.ballots.filter(({ job }) => job === record.id);
  const job = new Job(revived, tasks, queue, ballots);
  if (record.app) enterApp(state, job, record.app.id, past);
  enrol(state, job);
  const reservation = record.reservation && findReservationFor(state, record.reservation.name, owner, job.demand);
  if (reservation?.ok && reservation.value.record.id === record.reservation?.id) attach(state, job, reservation.value);
  return ok(job);
}

function retryWorkflow(state: State, record: JobRecord, by: string, past: Past): Result<Reply<"retry">> {
  const { id } = record;
  if (record.state === "succeeded") return refuse("conflict", `job ${id} has no failed steps`);
  const unsaved = state.outbox.jobs.get(id)?.workflow;
  const program = unsaved?.program ?? past.programs.find(({ hash }) => hash === record.program)?.program;
  const steps = unsaved?.steps.map((step) => step.record) ?? past.steps.filter(({ job }) => job === id);
  const job = revive(state, record, new TaskTable(0), past);
  if (!job.ok) return job;
  const workflow = rebuild(job.value, program as Program, steps);
  const reopened = reopen(state, workflow);
  activate(state, [workflow]);
  job.value.record.reason = null;
  state.emit({ type: "job.retried", job: id, by, tasks: null, reopened });
  settle(state, job.value);
  return ok({ job: jobView(job.value.record), reopened });
}

function refuseRetry(state: State, record: JobRecord, tasks: IndexRange[] | null): Refused | undefined {
  const { id, kind, step, cancelled, definition, workflow } = record;
  if (kind === "service" || kind === "schedule")
    return refuse("invalid", `job ${id} is a ${kind}; apply its file to start it again`);
  if (step) return refuse("invalid", `job ${id} is a step of job ${step.workflow}; retry that one`);
  if (workflow && tasks)
    return refuse("invalid", `job ${id} is a workflow, which resumes from all its failed steps at once`);
  if (state.jobs.has(id) && (cancelled || definition.gang || workflow))
    return refuse("conflict", `job ${id} is still ${record.state}; retry it once it has ended`);
  if (state.dependencies.isUpdating(id))
    return refuse("unavailable", `the jobs that waited for job ${id} are being told of its end; try again`);
  return refusePod(record) ?? refuseDisabledOwner(state, record) ?? refuseUnknownTasks(record, tasks);
}

export function retry(state: State, caller: UserRecord, request: Request<"retry">, past: Past): Result<Reply<"retry">> {
  const found = findOwnJob(state, caller, request.job, past);
  if (!found.ok) return found;
  const record = found.value;
  const { id, definition } = record;
  const refusal = refuseRetry(state, record, request.tasks);
  if (refusal) return refusal;
  if (record.workflow) return retryWorkflow(state, record, caller.name, past);
  const live = state.jobs.get(id);
  const pages = past.taskPages.filter((page) => page.job === id);
  const tasks = (live ?? state.outbox.jobs.get(id))?.tasks ?? new TaskTable(definition.taskCount, pages);
  // The tasks that a cancelled job never ran are still pending in its pages, and come back with it.
  const unrun = record.cancelled ? tasks.counts.pending : 0;
  if (unrun > 0 && request.tasks) {
    return refuse("conflict", `job ${id} was cancelled before all its tasks had run, so it can only be retried whole`);
  }
  const { spans, states } = tasksToReopen(record, request.tasks);
  const ended = tasks.countIn(spans, states);
  if (definition.verify && ended > LIMITS.verifiedTasksPerRetry) {
    const most = LIMITS.verifiedTasksPerRetry;
    return refuse("over_limit", `a retry may reopen ${most} verified tasks, not ${ended}; name fewer with --task`);
  }
  const { maxFailures = Number.POSITIVE_INFINITY } = definition;
  const stillFailed = tasks.counts.failed - tasks.countIn(spans, ["failed"]);
  if (stillFailed >= maxFailures) {
    return refuse(
      "conflict",
      `job ${id} would still have ${stillFailed} failed, its --max-failures; retry more of its tasks`,
    );
  }
  const reopened = ended + (tasks.counts.failed >= maxFailures ? tasks.counts.pending : unrun);
  if (reopened === 0) return refuse("conflict", `job ${id} has no failed tasks${request.tasks ? " among those" : ""}`);

  const job = live ? ok(live) : revive(state, record, tasks, past);
  if (!job.ok) return job;
  const { poll } = job.value;
  if (poll) for (const position of tasks.positionsOf(states, spans)) openBallot(state, job.value, poll, position);
  else tasks.replace(spans, states, "pending");
  if (tasks.counts.failed === 0) job.value.record.reason = null;
  state.emit({
    type: "job.retried",
    job: id,
    by: caller.name,
    tasks: request.tasks && formatRanges(request.tasks),
    reopened,
  });
  settle(state, job.value);
  return ok({ job: jobView(job.value.record), reopened });
}
