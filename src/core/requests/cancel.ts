import { LIMITS } from "../../model/base/limits.ts";
import { formatRanges, IndexMap, type IndexRange } from "../../model/base/ranges.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { reachOf, TASKS_PER_PAGE, TOO_MANY_TO_CANCEL } from "../../model/base/task-pages.ts";
import type { JobDefinition } from "../../model/job/definition.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { jobView } from "../../model/wire/record-views.ts";
import type { Past, Request } from "../../model/wire/requests.ts";
import { refuseTooManyBytes } from "../lifecycle/admission.ts";
import { cancelWhole } from "../lifecycle/cancel.ts";
import { settle } from "../lifecycle/jobs.ts";
import { findOwnJob } from "../lifecycle/lookup.ts";
import type { Job } from "../state/live/job.ts";
import type { Handler, State } from "../state/state.ts";

const MOST_RANGES = 8 * LIMITS.rangesPerArray;
const FEW_TASKS = 8 * TASKS_PER_PAGE;
const TASKS_PER_SPAN = 128 * TASKS_PER_PAGE;

export function refuseUnknownTasks(
  { id, definition, kind }: JobRecord,
  tasks: IndexRange[] | null,
): Refused | undefined {
  if (tasks && kind === "service") return refuse("invalid", `job ${id} is a service; berth scale changes its replicas`);
  if (!tasks || new IndexMap(definition.indices).spansIn(tasks).length > 0) return undefined;
  return refuse("not_found", `job ${id} has no task ${formatRanges(tasks)}`);
}

function cancelSome(state: State, job: Job, tasks: IndexRange[], by: string): void {
  state.emit({ type: "job.cancelled", job: job.record.id, by, tasks: formatRanges(tasks) });
  job.controller.cancelTasks(tasks, by);
  settle(state, job);
}

/** One request may reach no more tasks and ranges, in all its jobs together, than it could in a single job. */
function refuseLargeSelection(
  state: State,
  records: JobRecord[],
  tasks: IndexRange[],
  moreBytes: number,
): Refused | undefined {
  const reach = reachOf(tasks);
  const sum = (amountOf: (definition: JobDefinition) => number): number =>
    records.reduce((total, { definition }) => total + amountOf(definition), 0);
  const allTasks = sum(({ taskCount }) => Math.min(taskCount, reach));
  if (allTasks > LIMITS.tasksPerJob || sum(({ indices }) => indices.length + tasks.length) > MOST_RANGES)
    return TOO_MANY_TO_CANCEL;
  // The state of each task that it reaches takes a byte of memory for as long as its job lives.
  if (allTasks <= FEW_TASKS && moreBytes === 0) return undefined;
  return records.map(({ user }) => refuseTooManyBytes(state, user, moreBytes)).find(Boolean);
}

function findCancellable(
  state: State,
  caller: UserRecord,
  request: Request<"cancel" | "planCancel">,
  past: Past,
): Result<JobRecord[]> {
  const records: JobRecord[] = [];
  for (const id of request.jobs) {
    const found = findOwnJob(state, caller, id, past);
    if (!found.ok) return found;
    records.push(found.value);
  }
  const distinct = [...new Set(records)];
  // A plan allows for all its parts, so that none is refused once others have been made.
  const moreBytes = request.type === "planCancel" ? LIMITS.tasksPerJob : 0;
  const tooMuch = request.tasks && refuseLargeSelection(state, distinct, request.tasks, moreBytes);
  if (tooMuch) return tooMuch;
  for (const record of distinct) {
    const refusal = refuseUnknownTasks(record, request.tasks) ?? state.kindOf(record).refuseControl?.(record, true);
    if (refusal) return refusal;
  }
  return ok(records);
}

/** The first and last index of each stretch of the job's tasks in which some are named. */
function spansOf(state: State, record: JobRecord, tasks: IndexRange[] | null): [number, number][] {
  const { definition } = record;
  const { makesJobs, together } = state.kindOf(record).traits;
  if (!tasks || makesJobs || together) return [];
  const indices = new IndexMap(definition.indices);
  const starts = new Set<number>();
  for (const [first, last, step] of indices.spansIn(tasks)) {
    for (let position = first; position <= last; ) {
      const start = position - (position % TASKS_PER_SPAN);
      starts.add(start);
      position += step * Math.ceil((start + TASKS_PER_SPAN - position) / step);
    }
  }
  const endOf = (start: number): number => Math.min(start + TASKS_PER_SPAN, definition.taskCount) - 1;
  return [...starts].map((start) => [indices.indexAt(start), indices.indexAt(endOf(start))]);
}

export const planCancel: Handler<"planCancel"> = (state, caller, request, past) => {
  const found = findCancellable(state, caller, request, past);
  if (!found.ok) return found;
  return ok(found.value.map((record) => ({ job: jobView(record), spans: spansOf(state, record, request.tasks) })));
};

export const cancel: Handler<"cancel"> = (state, caller, request, past) => {
  const found = findCancellable(state, caller, request, past);
  if (!found.ok) return found;
  for (const { id } of new Set(found.value)) {
    const job = state.jobs.get(id);
    if (!job?.controller.cancellable) continue;
    // Tasks that stop together do so whichever of them was named.
    if (request.tasks && !job.traits.together) cancelSome(state, job, request.tasks, caller.name);
    else cancelWhole(state, job, caller.name);
  }
  return ok({ jobs: found.value.map(jobView) });
};
