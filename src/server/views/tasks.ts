import type { Hash } from "../../model/base/ids.ts";
import { IndexMap } from "../../model/base/ranges.ts";
import { hasEnded, type JobState, TASK_STATES, type TaskState } from "../../model/base/states.ts";
import type { JobDefinition } from "../../model/job/definition.ts";
import { type Point, storedPoint } from "../../model/job/sweep.ts";
import type { JobRecord } from "../../model/records/job.ts";
import { attemptViewFor, isHalted } from "../../model/wire/record-views.ts";
import type { TaskView } from "../../model/wire/views.ts";
import type { StepTask, Store, StoredTask, StoredTaskState } from "../../store/store.ts";
import { noSuchJob } from "./job-refs.ts";
import { disagreement, verificationView } from "./results.ts";
import { stepTaskView } from "./steps.ts";

export interface TaskSelection {
  fromIndex?: number;
  states?: TaskState[];
  limit: number;
  /** Whether the reader may see items and attempts' messages. */
  inside: boolean;
}

/** Each comes with all its attempts, and each of those with its short output. */
const TASKS_PER_READ = 100;

/** What one read of the store gives. A task's values may be large, so its view is made only when it is wanted. */
interface Page {
  job: JobRecord;
  views: (() => Promise<TaskView>)[];
}

/** Up to `limit` of a job's tasks, read as they are taken, with the job as it stood when the first of them were read. */
export async function readTasks(
  store: Store,
  found: JobRecord,
  selection: TaskSelection,
): Promise<{ job: JobRecord; tasks: AsyncIterable<TaskView[]> }> {
  const pages = (found.kind === "workflow" ? stepPages : taskPages)(store, found, selection);
  let page = await pages.next();
  async function* tasks(): AsyncGenerator<TaskView[]> {
    for (; !page.done; page = await pages.next()) for (const view of page.value.views) yield [await view()];
  }
  return { job: page.done ? found : page.value.job, tasks: tasks() };
}

async function* taskPages(
  store: Store,
  found: JobRecord,
  { fromIndex = 0, states, limit, inside }: TaskSelection,
): AsyncGenerator<Page> {
  const { definition } = found;
  const indices = new IndexMap(definition.indices);
  const pointAt = pointReader(store, inside ? definition.items : null);
  const viewOf = async (task: StoredTask, job: JobRecord): Promise<TaskView> => {
    const attempts = task.attempts.map((attempt) => attemptViewFor(inside, attempt));
    const [index, point] = [indices.indexAt(task.position), await pointAt(task.position)];
    const verification = inside && task.quorum ? verificationView(task.quorum, hasEnded(job.state)) : undefined;
    const [state, reason] = [stateOf(task, job), reasonOf(task, job, inside)];
    return { index, name: null, ...point, state, reason, attempts, verification };
  };
  const stored = states && storedStates(states, found);
  let from = firstPositionFrom(fromIndex, definition);
  for (let left = limit; left > 0 && from < definition.taskCount && stored?.length !== 0; ) {
    const wanted = states ? TASKS_PER_READ : Math.min(TASKS_PER_READ, left);
    const { job, tasks } =
      (await store.tasks(found.id, { from, limit: wanted, states: stored })) ?? noSuchJob(found.id);
    const chosen = tasks.filter((task) => !states || states.includes(stateOf(task, job))).slice(0, left);
    yield { job, views: chosen.map((task) => () => viewOf(task, job)) };
    if (tasks.length < wanted) return;
    left -= chosen.length;
    from = (tasks.at(-1) as StoredTask).position + 1;
  }
}

/** The steps of earlier tries are left out, which choosing by state does. */
async function* stepPages(
  store: Store,
  { id }: JobRecord,
  { fromIndex, states = [...TASK_STATES], limit, inside }: TaskSelection,
): AsyncGenerator<Page> {
  const stored = states.filter((state) => state !== "stopping");
  for (let [from, left] = [fromIndex, limit]; left > 0; left -= TASKS_PER_READ) {
    const query = { from, limit: Math.min(TASKS_PER_READ, left), states: stored };
    const { job, tasks } = (await store.stepTasks(id, query)) ?? noSuchJob(id);
    yield { job, views: tasks.map((task) => () => stepView(store, task, inside)) };
    if (tasks.length < query.limit) return;
    from = (tasks.at(-1)?.step.task as number) + 1;
  }
}

/** A verified step has the votes of its latest copy's task. */
async function stepView(store: Store, task: StepTask, inside: boolean): Promise<TaskView> {
  const view = stepTaskView(task, inside);
  const last = task.attempts.at(-1);
  const [quorum] = inside && last?.copy ? await store.quorums(last.job, [last.position]) : [];
  return quorum ? { ...view, verification: verificationView(quorum, hasEnded(view.state)) } : view;
}

/** The one with this index, or else the first. */
export async function readTask(
  store: Store,
  job: JobRecord,
  index: number | undefined,
  inside: boolean,
): Promise<TaskView | null> {
  if (job.kind !== "workflow") {
    for await (const { views } of taskPages(store, job, { fromIndex: index, limit: 1, inside }))
      return views[0]?.() ?? null;
    return null;
  }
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

function reasonOf({ state, attempts, quorum }: StoredTask, job: JobRecord, inside: boolean): string | null {
  const last = attempts.at(-1);
  if (state === "running") return last?.stopCause ?? null;
  if (state === "failed") return disagreement(quorum, inside) ?? last?.reason ?? job.reason;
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
