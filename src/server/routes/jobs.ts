import { z } from "zod";
import { fullPath } from "../../core/lifecycle/placement-rules.ts";
import type { JobId } from "../../model/base/ids.ts";
import type { Program } from "../../model/job/program.ts";
import { jobSpecSchema, type Payload } from "../../model/job/spec.ts";
import { programHashOf } from "../../model/records/job.ts";
import { lastJobBefore, maySeeInside, personKey } from "../../model/records/ownership.ts";
import {
  followFrameSchema,
  followQuerySchema,
  jobDetailSchema,
  jobQuerySchema,
  jobsQuerySchema,
  specViewSchema,
  submitReplySchema,
  tasksQuerySchema,
} from "../../model/wire/api.ts";
import { jobView } from "../../model/wire/record-views.ts";
import { jobViewSchema, taskViewSchema, whyViewSchema } from "../../model/wire/views.ts";
import { type Api, change, replies, streams, withRawBodies } from "../api/api.ts";
import { NDJSON } from "../api/frame-stream.ts";
import { inParts } from "../api/json-pieces.ts";
import { requireOwnerOrAdmin } from "../auth/users.ts";
import { requireUploaded } from "../blobs/receipts.ts";
import { followJob } from "../follow/job-follower.ts";
import { Preparer } from "../submissions/preparer.ts";
import { findJob, noSuchJob, jobRefSchema as params } from "../views/job-refs.ts";
import { jobViews, missingOf, why, withReasons } from "../views/jobs.ts";
import { readTasks } from "../views/tasks.ts";
import type { ServerContext } from "./context.ts";

/** The framework leaves this body alone: the preparer reads and checks it, by the same schema. */
export function submitRoute(userApi: Api, context: ServerContext): void {
  const preparer = new Preparer(context.threads);
  withRawBodies(userApi, (api) => {
    api.post("/v1/jobs", {
      config: { pacesItself: true },
      schema: { summary: "Submit a job", body: jobSpecSchema, response: replies(submitReplySchema) },
      validatorCompiler: () => () => true,
      handler: (request) =>
        preparer.prepare(request, async (prepared) => {
          const { blobs } = prepared.submission;
          if (blobs.length > 0) await requireUploaded(context, personKey(request.user), blobs);
          return change(request, { type: "submit", job: prepared.submission }, prepared);
        }),
    });
  });
}

export function jobRoutes(api: Api, context: ServerContext): void {
  api.get("/v1/jobs", {
    schema: {
      summary: "List jobs, newest first",
      querystring: jobsQuerySchema,
      response: replies(z.array(jobViewSchema)),
    },
    handler: async ({ query: { state, queue, parent, ...filter }, user, scope }) => {
      const { store } = scope;
      const parentJob = parent === undefined ? undefined : ((await store.job(parent as JobId)) ?? noSuchJob(parent));
      const ofParent =
        parentJob && (parentJob.kind === "workflow" ? { workflow: parentJob.id } : { schedule: parentJob.id });
      const after = filter.user === user.name ? lastJobBefore(user) : undefined;
      const jobs = store.jobsInParts({ ...filter, ...ofParent, after, queue: queue && fullPath(queue), states: state });
      return inParts(jobViews(scope, jobs));
    },
  });

  api.get("/v1/jobs/:ref", {
    schema: {
      summary: "A job and its first tasks",
      params,
      querystring: jobQuerySchema,
      response: replies(jobDetailSchema),
    },
    handler: async (request) => {
      const found = await findJob(request);
      const inside = maySeeInside(request.user, found);
      const { scope, query } = request;
      const { job, tasks } = await readTasks(scope.store, found, { limit: query.tasks, inside });
      const [view = jobView(job)] = await withReasons(scope, [jobView(job)]);
      return { ...view, tasks: inParts(tasks), missing: inside ? await missingOf(scope.store, job.id) : [] };
    },
  });

  api.get("/v1/jobs/:ref/tasks", {
    schema: {
      summary: "A job's tasks",
      params,
      querystring: tasksQuerySchema,
      response: replies(z.array(taskViewSchema)),
    },
    handler: async (request) => {
      const job = await findJob(request);
      const { state: states, from: fromIndex, limit } = request.query;
      const inside = maySeeInside(request.user, job);
      return inParts((await readTasks(request.scope.store, job, { states, fromIndex, limit, inside })).tasks);
    },
  });

  api.get("/v1/jobs/:ref/why", {
    schema: { summary: "Why a job waits", params, response: replies(whyViewSchema) },
    handler: async (request) => why(request.scope, (await findJob(request)).id),
  });

  api.get("/v1/jobs/:ref/spec", {
    schema: { summary: "A job's command, environment and directory", params, response: replies(specViewSchema) },
    handler: async (request) => {
      const job = await findJob(request);
      requireOwnerOrAdmin(request.user, job, "command and environment");
      const { definition } = job.kind === "schedule" ? job.schedule.run : job;
      const payload = (await request.scope.store.content(definition.payload)) ?? noSuchJob(job.id);
      if (programHashOf(job)) {
        const { env = {}, cwd = null, output = null } = (JSON.parse(payload) as Program).defaults;
        return { command: [], commands: [], env, cwd, output };
      }
      const { commands, env, cwd, output, batch } = JSON.parse(payload) as Payload;
      return { command: commands[0] ?? [], commands, env, cwd, output, batch };
    },
  });

  api.get("/v1/jobs/:ref/follow", {
    schema: {
      summary: "Follow a job, and its output, until it ends",
      params,
      querystring: followQuerySchema,
      response: streams(NDJSON, "One frame a line", followFrameSchema),
    },
    handler: async (request, reply) => {
      const job = await findJob(request);
      if (request.query.output) requireOwnerOrAdmin(request.user, job, "output");
      const { leader, scope, user, query } = request;
      const inside = maySeeInside(user, job);
      await followJob({ context: { ...context, store: scope.store }, leader, scope, job, query, inside }, reply);
    },
  });
}
