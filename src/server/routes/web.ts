import type { JobId } from "../../model/base/ids.ts";
import { IndexMap } from "../../model/base/ranges.ts";
import { InputError } from "../../model/base/refusal.ts";
import { type JobRecord, publicKind } from "../../model/records/job.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { spanOf } from "../../model/wire/spans.ts";
import * as web from "../../model/wire/web-api.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Charts } from "../../store/store.ts";
import { type Api, replies } from "../api/api.ts";
import type { RequestScope } from "../api/request-scope.ts";
import { findJob, jobRefSchema } from "../views/job-refs.ts";
import type { PastedFile } from "../web/check-worker.ts";
import { UseChart } from "../web/use-over-time.ts";
import type { ServerContext } from "./context.ts";

export function webRoutes(api: Api, { store, threads }: ServerContext): void {
  const charts = {
    hour: new UseChart(store, "hour"),
    day: new UseChart(store, "day"),
    week: new UseChart(store, "week"),
  };
  // A chart is brought up to date for one request at a time, so a user gets only one place in its line.
  const inLine = new FairLimiter({ perUser: 1 });

  api.get("/v1/timeline", {
    schema: {
      summary: "Some nodes' attempts, holds and reservations within a period",
      querystring: web.timelineQuerySchema,
      response: replies(web.timelineSchema),
    },
    handler: ({ scope, query }) => readTimeline(scope, query),
  });

  api.get("/v1/overview", {
    schema: { summary: "Capacity, who holds it, and when GPUs come free", response: replies(web.overviewSchema) },
    handler: ({ scope }) => scope.read((reader) => reader.overview()),
  });

  api.get("/v1/overview/use", {
    schema: { summary: "Use over time", querystring: web.useQuerySchema, response: replies(web.useSchema) },
    handler: ({ scope, query }) =>
      scope.holding(inLine, () => charts[query.period].read(() => scope.ask((reader) => reader.liveUse()))),
  });

  api.get("/v1/jobs/:ref/grid", {
    schema: {
      summary: "The states of an array's tasks, counted in equal cells",
      params: jobRefSchema,
      querystring: web.gridQuerySchema,
      response: replies(web.gridSchema),
    },
    handler: async (request) => readGrid(request.scope.store, await findJob(request), request.query),
  });

  api.post("/v1/check", {
    schema: {
      summary: "Read a file, and change nothing",
      body: web.checkBodySchema,
      response: replies(web.checkedFileSchema),
    },
    handler: async ({ body, leader, scope, user }) => {
      const templates = await scope.read((reader) => reader.templates(user.name));
      // A large file takes seconds to read. On the event loop that would cost the lease, so a thread does it.
      return threads.run<web.CheckedFile>(scope, {
        script: new URL("./check-worker.js", import.meta.url),
        message: { ...body, templates, nowMs: leader.nowMs() } satisfies PastedFile,
        heapMib: 176,
        timeoutMs: 30_000,
        tooMuch: "the file is too much work for the server to read; use berth apply -f FILE",
      });
    },
  });
}

/** Ended attempts in one answer. They are shared among its nodes, so a small cluster shows more of each. */
const MAX_ENDED = 8_000;
const MAX_ENDED_PER_NODE = 2_000;

async function readTimeline(scope: RequestScope, query: web.TimelineQuery): Promise<web.Timeline> {
  const { store } = scope;
  const [fromMs, toMs] = [Date.parse(query.from), Date.parse(query.to)];
  if (fromMs >= toMs) throw new InputError(`from: ${query.from} is not earlier than to, ${query.to}`);
  const timeline = await scope.read((reader) => reader.timeline(query, fromMs, toMs));
  const limit = Math.min(MAX_ENDED_PER_NODE, Math.floor(MAX_ENDED / timeline.rows.length));
  const unnamed: web.TimelineSpan[] = [];
  for (const row of timeline.rows) {
    const ended = await store.endedOnNode(row.node.name, fromMs, toMs, limit + 1);
    const leftOut = ended.splice(limit)[0];
    if (leftOut) row.crowdedUntil = isoTime(leftOut.endedAtMs as number);
    // One that has ended since the core was asked is in both lists.
    const ids = new Set<number>(ended.map(({ id }) => id));
    const spans = ended.map((attempt) => spanOf(attempt, ""));
    row.spans = [...spans, ...row.spans.filter(({ attempt }) => !ids.has(attempt))].sort(
      (a, b) => a.attempt - b.attempt,
    );
    unnamed.push(...spans);
  }
  const names = await store.jobNames([...new Set(unnamed.map(({ job }) => job as JobId))]);
  for (const span of unnamed) span.name = names.get(span.job as JobId) ?? "";
  return timeline;
}

async function readGrid(store: Charts, job: JobRecord, query: web.GridQuery): Promise<web.TaskGrid> {
  const { taskCount, indices } = job.definition;
  const { from } = query;
  if (publicKind(job) !== "batch")
    throw new InputError(`job ${job.id} is a ${publicKind(job)}; only a batch job has a grid`);
  if (from >= taskCount) throw new InputError(`from: the last position of job ${job.id} is ${taskCount - 1}`);
  const count = Math.min(query.count, taskCount - from);
  const tasksPerCell = Math.ceil(count / query.cells);
  const counts = await store.countTasks(job, from, count, tasksPerCell);
  const map = new IndexMap(indices);
  const firstIndex = counts.pending.map((_, cell) => map.indexAt(from + cell * tasksPerCell));
  const lastIndex = counts.pending.map((_, cell) => map.indexAt(from + Math.min(count, (cell + 1) * tasksPerCell) - 1));
  return { from, count, tasksPerCell, firstIndex, lastIndex, counts };
}
