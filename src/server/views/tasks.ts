import type { Hash } from "../../model/ids.ts";
import { IndexMap } from "../../model/ranges.ts";
import { attemptViewFor, isHalted } from "../../model/record-views.ts";
import type { JobDefinition, JobRecord } from "../../model/records.ts";
import { hasEnded, type JobState, TASK_STATES, type TaskState } from "../../model/states.ts";
import { type Point, storedPoint } from "../../model/sweep.ts";
import type { TaskView } from "../../model/views.ts";
import type { StepTask, Store, StoredTask, StoredTaskState } from "../../store/store.ts";
import { noSuchJob } from "../routes/job-refs.ts";
import { disagreement, verificationView } from "./results.ts";
import { stepTaskView } from "./steps.ts";

export interface TaskSelection {
  fromIndex?: number;
  states?: TaskState[];
  limit: number;
  /** Whether the reader may see items and attempts' messages. */
  inside: boolean;
}

const TASKS_PER_READ = 1_000;

/** Up to `limit` of a job's tasks, with the job as it stood when the first of them were read. */
export async function readTasks(
  store: Store,
  found: JobRecord,
  { fromIndex = 0, states, limit, inside }: TaskSelection,
): Promise<{ job: JobRecord; tasks: TaskView[] }> {
  if (found.workflow) return readStepTasks(store, found, { fromIndex, states, limit, inside });
  const { definition } = found;
  const indices = new IndexMap(definition.indices);
  const pointAt = pointReader(store, inside ? definition.items : null);
  const stored = states && storedStates(states, found);
  const tasks: TaskView[] = [];
  let job: JobRecord | undefined;
  let from = firstPositionFrom(fromIndex, definition);
  while (tasks.length < limit && from < definition.taskCount && stored?.length !== 0) {
    const wanted = states ? TASKS_PER_READ : Math.min(TASKS_PER_READ, limit - tasks.length);
    const page = (await store.tasks(found.id, { from, limit: wanted, states: stored })) ?? noSuchJob(found.id);
    job ??= page.job;
    for (const task of page.tasks) {
      const state = stateOf(task, page.job);
      if (tasks.length === limit || (states && !states.includes(state))) continue;
      const attempts = task.attempts.map((attempt) => attemptViewFor(inside, attempt));
      const [index, point] = [indices.indexAt(task.position), await pointAt(task.position)];
      const verification = inside && task.ballot ? verificationView(task.ballot, hasEnded(page.job.state)) : undefined;
      tasks.push({ index, name: null, ...point, state, reason: reasonOf(task, page.job), attempts, verification });
    }
    if (page.tasks.length < wanted) break;
    from = (page.tasks.at(-1) as StoredTask).position + 1;
  }
  return { job: job ?? found, tasks };
}

/** The steps of earlier tries are left out, which choosing by state does. */
async function readStepTasks(
  store: Store,
  { id }: JobRecord,
  { fromIndex: from, states = [...TASK_STATES], limit, inside }: TaskSelection,
): Promise<{ job: JobRecord; tasks: TaskView[] }> {
  const query = { from, limit, states: states.filter((state) => state !== "stopping") };
  const { job, tasks } = (await store.stepTasks(id, query)) ?? noSuchJob(id);
  return { job, tasks: await Promise.all(tasks.map((task) => stepView(store, task, inside))) };
}

/** A verified step has the votes of its latest copy's task. */
async function stepView(store: Store, task: StepTask, inside: boolean): Promise<TaskView> {
  const view = stepTaskView(task, inside);
  const last = task.attempts.at(-1);
  const [ballot] = inside && last?.copy ? await store.ballots(last.job, [last.position]) : [];
  return ballot ? { ...view, verification: verificationView(ballot, hasEnded(view.state)) } : view;
}

/** The one with this index, or else the first. */
export async function readTask(
  store: Store,
  job: JobRecord,
  index: number | undefined,
  inside: boolean,
): Promise<TaskView | null> {
  if (!job.workflow) return (await readTasks(store, job, { fromIndex: index, limit: 1, inside })).tasks[0] ?? null;
  const task = (await store.stepTasks(job.id, { from: index, limit: 1 }))?.tasks[0];
  return task ? stepView(store, task, inside) : null;
}

/** The store knows neither `stopping` nor `suspended`: they follow from the attempt and the job. */
function stateOf({ state, attempts }: StoredTask, job: JobRecord): JobState {
  if (state === "pending" && job.suspended) return "suspended";
  return state === "running" && attempts.at(-1)?.state === "stopping" ? "stopping" : state;
}

function storedStates(states: TaskState[], job: JobRecord): StoredTaskState[] {
  const waiting = job.suspended ? "suspended" : "pending";
  return states.flatMap((state): StoredTaskState[] => {
    if (state === "skipped") return [];
    if (state === "pending" || state === "suspended") return state === waiting ? ["pending"] : [];
    return [state === "stopping" ? "running" : state];
  });
}

function reasonOf({ state, attempts, ballot }: StoredTask, job: JobRecord): string | null {
  const last = attempts.at(-1);
  if (state === "running") return last?.stopCause ?? null;
  if (state === "failed") return disagreement(ballot) ?? last?.reason ?? job.reason;
  if (state !== "cancelled") return null;
  if (last?.state === "cancelled") return last.reason;
  if (job.cancelled) return job.reason;
  return isHalted(job) ? "the job reached its --max-failures" : null;
}

function firstPositionFrom(index: number, { indices }: JobDefinition): number {
  let position = 0;
  for (const [first, last, step] of indices) {
    if (index <= last) return position + Math.max(0, Math.ceil((index - first) / step));
    position += (last - first) / step + 1;
  }
  return position;
}

/** Positions are asked for in order, so beside the sweep's own entry one chunk in memory is enough. */
function pointReader(store: Store, sweep: Hash | null): (position: number) => Promise<Point> {
  const held = new Map<Hash, unknown>();
  const read = async (hash: Hash): Promise<unknown> => {
    if (!held.has(hash)) {
      for (const other of held.keys()) if (other !== sweep) held.delete(other);
      held.set(hash, JSON.parse((await store.content(hash)) ?? "null"));
    }
    return held.get(hash);
  };
  return async (position) => (sweep === null ? { item: null } : storedPoint(sweep, position, read));
}
