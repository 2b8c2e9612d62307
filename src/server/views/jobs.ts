import type { JobId } from "../../model/base/ids.ts";
import { hasEnded, type JobState } from "../../model/base/states.ts";
import type { JobRecord } from "../../model/records/job.ts";
import type { JobDetail } from "../../model/wire/api.ts";
import { jobView, missingViews } from "../../model/wire/record-views.ts";
import type { JobView, WhyView } from "../../model/wire/views.ts";
import type { StoreQueries } from "../../store/store.ts";
import type { RequestScope } from "../api/request-scope.ts";
import { HttpRefusal } from "../http/errors.ts";
import { noSuchJob } from "./job-refs.ts";

/** So that a page of jobs of many shapes does not hold a large cluster up. */
const MAX_LOOKS_AT_NODES = 5_000;

/** Each question to the core surveys the whole cluster's holds, so several parts of a list share one. */
const PARTS_PER_QUESTION = 8;

const MAX_MISSING = 20;

/** Says why those of the jobs that wait do. That is not stored: it changes with everything else in the cluster. */
export async function withReasons(scope: RequestScope, jobs: JobView[]): Promise<JobView[]> {
  const waiting = jobs
    .filter(({ state, uploading }) => state === "pending" || state === "suspended" || uploading > 0)
    .map(({ id }) => id as JobId);
  if (waiting.length === 0) return jobs;
  const whys = await scope.read((reader) => reader.why(waiting, MAX_LOOKS_AT_NODES, scope.caller));
  const reasons = new Map(whys.filter(({ code }) => code !== "running").map(({ job, reason }) => [job, reason]));
  return jobs.map((job) => (reasons.has(job.id) ? { ...job, reason: reasons.get(job.id) as string } : job));
}

export async function* jobViews(scope: RequestScope, parts: AsyncIterable<JobRecord[]>): AsyncGenerator<JobView[]> {
  const gathered: JobView[][] = [];
  for await (const jobs of parts) {
    if (gathered.push(jobs.map(jobView)) === PARTS_PER_QUESTION) yield withReasons(scope, gathered.splice(0).flat());
  }
  if (gathered.length > 0) yield withReasons(scope, gathered.flat());
}

export async function why(scope: RequestScope, id: JobId): Promise<WhyView> {
  const { caller } = scope;
  const [[live], uploads] = await scope.read(
    (reader) => [reader.why([id], undefined, caller), reader.uploads(id, caller)] as const,
  );
  if (live) return { ...live, upload: uploads?.upload };
  const { state, reason, counts } = (await scope.store.job(id)) ?? noSuchJob(id);
  if (!hasEnded(state)) throw new HttpRefusal("unavailable", `job ${id} has just been reopened; ask again`);
  const outcome = `it has ended: ${ending(state, reason)}`;
  const suggestions = counts.failed > 0 ? [`berth retry ${id} runs its failed tasks again`] : [];
  const ended = { job: id, state, code: "ended" as const, reason: outcome, expectedStart: null, hold: [], suggestions };
  return { ...ended, details: uploads ? [uploads.reason] : [], upload: uploads?.upload };
}

export async function missingOf(store: StoreQueries, id: JobId): Promise<JobDetail["missing"]> {
  const attempts = await store.incompleteAttempts(id, MAX_MISSING);
  return attempts
    .flatMap((attempt) => {
      const whose = { task: attempt.step?.task ?? attempt.index, attempt: attempt.id };
      return missingViews(attempt).map((view) => ({ ...whose, ...view }));
    })
    .slice(0, MAX_MISSING);
}

/** Such as `failed (timeout)` or `cancelled by ada`. */
export function ending(state: JobState, reason: string | null): string {
  if (reason === null) return state;
  return reason.startsWith(state) ? reason : `${state} (${reason})`;
}
