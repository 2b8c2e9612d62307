import type { JobId } from "../../model/base/ids.ts";
import {
  decodePage,
  PAGE_STATES,
  pageLength,
  TASKS_PER_PAGE,
  type TaskPageRecord,
} from "../../model/base/task-pages.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { QuorumRecord } from "../../model/records/quorum.ts";
import type { StepRecord } from "../../model/records/workflow.ts";
import { isHalted } from "../../model/wire/record-views.ts";
import type { Reader } from "../sql/driver.ts";
import * as reads from "../sql/reads.ts";
import { attemptOf, recordOf } from "../sql/rows.ts";
import type { JobTasks, StepTask, StepTaskQuery, StoredTask, TaskQuery } from "../store.ts";
import { readRecords } from "./reading.ts";

/** Most readers stop at the first page, so reads begin small and grow. */
const PAGES_PER_READ = { first: 2, most: 64 };

/** Each page's codes from `firstPage` on, whether it was ever stored or not. */
export async function* codesByPage(
  view: Reader,
  job: JobRecord,
  firstPage: number,
): AsyncGenerator<[number, Uint8Array]> {
  const { taskCount } = job.definition;
  const pageCount = Math.ceil(taskCount / TASKS_PER_PAGE);
  for (
    let from = firstPage, count = PAGES_PER_READ.first;
    from < pageCount;
    from += count, count = Math.min(4 * count, PAGES_PER_READ.most)
  ) {
    const to = Math.min(from + count, pageCount);
    const stored = new Map((await view.query(reads.taskPages(job.id, from, to))).map((row) => [row[0], row]));
    for (let page = from; page < to; page++) {
      const row = stored.get(page);
      yield [page, decodePage(row ? recordOf<TaskPageRecord>(row).states : "", pageLength(taskCount, page))];
    }
  }
}

async function selectTasks(view: Reader, job: JobRecord, { from, limit, states }: TaskQuery): Promise<StoredTask[]> {
  const wantedByCode = PAGE_STATES.map((stored) => {
    const state = stored === "pending" && (job.cancelled || isHalted(job)) ? "cancelled" : stored;
    return !states || states.includes(state) ? state : undefined;
  });
  const tasks: StoredTask[] = [];
  for await (const [page, codes] of codesByPage(view, job, Math.floor(from / TASKS_PER_PAGE))) {
    const first = page * TASKS_PER_PAGE;
    for (let n = Math.max(0, from - first); n < codes.length && tasks.length < limit; n++) {
      const state = wantedByCode[codes[n] as number];
      if (state) tasks.push({ position: first + n, state, attempts: [] });
    }
    if (tasks.length >= limit) break;
  }
  return tasks;
}

export async function readTasks(view: Reader, id: JobId, query: TaskQuery): Promise<JobTasks<StoredTask>> {
  const [job] = await readRecords<JobRecord>(view, reads.jobsById([id]));
  if (!job) return undefined;
  const tasks = await selectTasks(view, job, query);
  const byPosition = new Map(tasks.map((task) => [task.position, task]));
  for (const attempt of (await view.query(reads.attemptsOfTasks(job, [...byPosition.keys()]))).map(attemptOf)) {
    byPosition.get(attempt.position)?.attempts.push(attempt);
  }
  const quorums =
    job.kind === "verified"
      ? await readRecords<QuorumRecord>(view, reads.quorums(id, [...byPosition.keys()]))
      : undefined;
  for (const quorum of quorums ?? []) (byPosition.get(quorum.position) as StoredTask).quorum = quorum;
  return { job, tasks };
}

export async function readStepTasks(view: Reader, id: JobId, query: StepTaskQuery): Promise<JobTasks<StepTask>> {
  const [job] = await readRecords<JobRecord>(view, reads.jobsById([id]));
  if (!job) return undefined;
  const steps = await readRecords<StepRecord>(view, reads.steps(id, { ...query, by: "task" }));
  const byTask = new Map(steps.map((step): [number, StepTask] => [step.task as number, { step, attempts: [] }]));
  for (const attempt of (await view.query(reads.attemptsOfTasks(job, [...byTask.keys()]))).map(attemptOf)) {
    byTask.get(attempt.step?.task as number)?.attempts.push(attempt);
  }
  return { job, tasks: [...byTask.values()] };
}
