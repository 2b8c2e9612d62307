import { LIMITS } from "../../model/base/limits.ts";
import { formatRanges, IndexMap, type IndexRange } from "../../model/base/ranges.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import type { PageState } from "../../model/base/task-pages.ts";
import type { JobRecord } from "../../model/records/job.ts";
import { owns } from "../../model/records/ownership.ts";
import { jobView } from "../../model/wire/record-views.ts";
import type { Past } from "../../model/wire/requests.ts";
import { openDependencies, refuseOverQuota, refuseTooManyJobs } from "../lifecycle/admission.ts";
import { attach, findReservationFor } from "../lifecycle/binding.ts";
import { enterApp } from "../lifecycle/create.ts";
import { makeLive, settle } from "../lifecycle/jobs.ts";
import { findOwnJob, refuseDisabledOwner } from "../lifecycle/lookup.ts";
import { admitTo } from "../lifecycle/placement-rules.ts";
import { demandOf } from "../state/live/demand.ts";
import { Job } from "../state/live/job.ts";
import type { StoredParts, Traits } from "../state/live/kind.ts";
import type { Queue } from "../state/live/queue.ts";
import type { TaskTable } from "../state/live/task-table.ts";
import type { Handler, State } from "../state/state.ts";
import { partsByJob } from "../state/stored-jobs.ts";
import { refuseUnknownTasks } from "./cancel.ts";

interface Reopening {
  spans: IndexRange[];
  states: PageState[];
}

/** The failed tasks; the cancelled ones too if they are named, or if the whole job was cancelled. A gang goes whole. */
function tasksToReopen(record: JobRecord, { together }: Traits, named: IndexRange[] | null): Reopening {
  const { indices, taskCount } = record.definition;
  const all: IndexRange[] = [[0, taskCount - 1, 1]];
  if (together) return { spans: all, states: record.state === "succeeded" ? [] : ["succeeded", "failed", "cancelled"] };
  const states: PageState[] = named || record.state === "cancelled" ? ["failed", "cancelled"] : ["failed"];
  return { spans: named ? new IndexMap(indices).spansIn(named) : all, states };
}

/** Makes an ended job live again, if it could be submitted now. */
function revive(state: State, record: JobRecord, parts: StoredParts & { tasks: TaskTable }, past: Past): Result<Job> {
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
  const job = new Job(revived, parts.tasks, queue, state.kindOf(record), parts);
  if (record.app) enterApp(state, job, record.app.id, past);
  makeLive(state, job);
  const reservation = record.reservation && findReservationFor(state, record.reservation.name, owner, job.demand);
  if (reservation?.ok && reservation.value.record.id === record.reservation?.id) attach(state, job, reservation.value);
  return ok(job);
}

function refuseRetry(state: State, record: JobRecord, tasks: IndexRange[] | null): Refused | undefined {
  const { id, kind, step, cancelled } = record;
  const module = state.kindOf(record);
  const { makesJobs, together } = module.traits;
  const external = module.refuseControl?.(record, false);
  if (external) return external;
  if (kind === "service" || kind === "schedule")
    return refuse("invalid", `job ${id} is a ${kind}; apply its file to start it again`);
  if (step) return refuse("invalid", `job ${id} is a step of job ${step.workflow}; retry that one`);
  if (makesJobs && tasks)
    return refuse("invalid", `job ${id} is a workflow, which resumes from all its failed steps at once`);
  if (state.jobs.has(id) && (cancelled || together || makesJobs))
    return refuse("conflict", `job ${id} is still ${record.state}; retry it once it has ended`);
  if (state.jobs.dependencies.isUpdating(id))
    return refuse("unavailable", `the jobs that waited for job ${id} are being told of its end; try again`);
  return refuseDisabledOwner(state, record) ?? refuseUnknownTasks(record, tasks);
}

/** Which of a job's tasks a retry reopens, and how many will then run. It changes nothing. */
function plan(
  record: JobRecord,
  traits: Traits,
  tasks: TaskTable,
  named: IndexRange[] | null,
): Result<Reopening & { count: number }> {
  const { id, definition } = record;
  if (traits.makesJobs)
    return record.state === "succeeded"
      ? refuse("conflict", `job ${id} has no failed steps`)
      : ok({ spans: [], states: [], count: 0 });
  // The tasks that a cancelled job never ran are still pending in its pages, and come back with it.
  const unrun = record.cancelled ? tasks.counts.pending : 0;
  if (unrun > 0 && named)
    return refuse("conflict", `job ${id} was cancelled before all its tasks had run, so it can only be retried whole`);
  const { spans, states } = tasksToReopen(record, traits, named);
  const ended = tasks.countIn(spans, states);
  const most = LIMITS.verifiedTasksPerRetry;
  if (traits.comparesResults && ended > most)
    return refuse("over_limit", `a retry may reopen ${most} verified tasks, not ${ended}; name fewer with --task`);
  const { maxFailures = Number.POSITIVE_INFINITY } = definition.policy;
  const stillFailed = tasks.counts.failed - tasks.countIn(spans, ["failed"]);
  if (stillFailed >= maxFailures)
    return refuse(
      "conflict",
      `job ${id} would still have ${stillFailed} failed, its --max-failures; retry more of its tasks`,
    );
  const count = ended + (tasks.counts.failed >= maxFailures ? tasks.counts.pending : unrun);
  return count > 0
    ? ok({ spans, states, count })
    : refuse("conflict", `job ${id} has no failed tasks${named ? " among those" : ""}`);
}

export const retry: Handler<"retry"> = (state, caller, request, past) => {
  const found = findOwnJob(state, caller, request.job, past);
  if (!found.ok) return found;
  const record = found.value;
  const refusal = refuseRetry(state, record, request.tasks);
  if (refusal) return refusal;
  const live = state.jobs.get(record.id);
  // The store has yet to hear of a job that has ended in this batch.
  const known = live ?? state.jobs.unsaved.get(record.id);
  const parts = known ? { ...(!live && known.controller.parts), tasks: known.tasks } : partsByJob(state, past)(record);
  const planned = plan(record, state.kindOf(record).traits, parts.tasks, request.tasks);
  if (!planned.ok) return planned;
  const revived = live ? ok(live) : revive(state, record, parts, past);
  if (!revived.ok) return revived;

  const job = revived.value;
  job.controller.reopen(planned.value.spans, planned.value.states);
  const reopened = job.controller.reopenSteps?.() ?? planned.value.count;
  if (job.tasks.counts.failed === 0) job.record.reason = null;
  const tasks = request.tasks && formatRanges(request.tasks);
  state.emit({ type: "job.retried", job: record.id, by: caller.name, tasks, reopened });
  settle(state, job);
  return ok({ job: jobView(job.record), reopened });
};
