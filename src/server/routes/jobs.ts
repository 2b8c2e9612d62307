import { z } from "zod";
import { fullPath } from "../../core/lifecycle/placement-rules.ts";
import type { JobId } from "../../model/base/ids.ts";
import type { Program } from "../../model/job/program.ts";
import type { Payload } from "../../model/job/spec.ts";
import { programHashOf } from "../../model/records/job.ts";
import { lastJobBefore, maySeeInside } from "../../model/records/ownership.ts";
import {
  followFrameSchema,
  followQuerySchema,
  jobDetailSchema,
  jobQuerySchema,
  jobsQuerySchema,
  specViewSchema,
  tasksQuerySchema,
} from "../../model/wire/api.ts";
import { jobView } from "../../model/wire/record-views.ts";
import { jobViewSchema, taskViewSchema, whyViewSchema } from "../../model/wire/views.ts";
import { type Api, replies, streams } from "../api/api.ts";
import { NDJSON } from "../api/frame-stream.ts";
import { inParts } from "../api/json-pieces.ts";
import { requireOwnerOrAdmin } from "../auth/users.ts";
import { followJob } from "../follow/job-follower.ts";
import { findJob, noSuchJob, jobRefSchema as params } from "../views/job-refs.ts";
import { jobViews, missingOf, why, withReasons } from "../views/jobs.ts";
import { readTasks } from "../views/tasks.ts";
import type { ServerContext } from "./context.ts";

export function jobRoutes(api: Api, context: ServerContext): void {
  api.route({
    method: "GET",
    url: "/v1/jobs",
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

  api.route({
    method: "GET",
    url: "/v1/jobs/:ref",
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

  api.route({
    method: "GET",
    url: "/v1/jobs/:ref/tasks",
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

  api.route({
    method: "GET",
    url: "/v1/jobs/:ref/why",
    schema: { summary: "Why a job waits", params, response: replies(whyViewSchema) },
    handler: async (request) => why(request.scope, (await findJob(request)).id),
  });

  api.route({
    method: "GET",
    url: "/v1/jobs/:ref/spec",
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

  api.route({
    method: "GET",
    url: "/v1/jobs/:ref/follow",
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
      await followJob(
        { context: { ...context, store: scope.store }, leader, scope, job, query, inside: maySeeInside(user, job) },
        reply,
      );
    },
  });
}
