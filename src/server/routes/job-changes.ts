import type { JobId } from "../../model/base/ids.ts";
import { type IndexRange, parseRanges } from "../../model/base/ranges.ts";
import {
  cancelBodySchema,
  cancelReplySchema,
  changeBodySchema,
  resumeBodySchema,
  retryBodySchema,
  retryReplySchema,
} from "../../model/wire/api.ts";
import { jobViewSchema } from "../../model/wire/views.ts";
import { sha256 } from "../../platform/hash.ts";
import { type Api, change, replies } from "../api/api.ts";
import { findJobId, jobRefSchema as params } from "../views/job-refs.ts";
import { cancelInParts, type SendPart } from "./cancel.ts";

export function jobChangeRoutes(api: Api): void {
  api.route({
    method: "POST",
    url: "/v1/jobs/cancel",
    schema: {
      summary: "Cancel jobs, or some of their tasks",
      body: cancelBodySchema,
      response: replies(cancelReplySchema),
    },
    handler: async (http) => {
      const bodyHash = sha256(http.bytes ?? "");
      const send: SendPart = (request, part) => change(http, request, { part, bodyHash });
      return cancelInParts(send, http.body.jobs as JobId[], selection(http.body.tasks));
    },
  });

  api.route({
    method: "PATCH",
    url: "/v1/jobs/:ref",
    schema: { summary: "Change a live job's terms", params, body: changeBodySchema, response: replies(jobViewSchema) },
    handler: async (request) => change(request, { type: "change", job: await findJobId(request), terms: request.body }),
  });

  api.route({
    method: "POST",
    url: "/v1/jobs/:ref/retry",
    schema: {
      summary: "Run a job's failed tasks again",
      params,
      body: retryBodySchema,
      response: replies(retryReplySchema),
    },
    handler: async (request) =>
      change(request, { type: "retry", job: await findJobId(request), tasks: selection(request.body.tasks) }),
  });

  api.route({
    method: "POST",
    url: "/v1/jobs/:ref/requeue",
    schema: {
      summary: "Stop a job's running tasks, to run again",
      params,
      body: retryBodySchema,
      response: replies(jobViewSchema),
    },
    handler: async (request) =>
      change(request, { type: "requeue", job: await findJobId(request), tasks: selection(request.body.tasks) }),
  });

  api.route({
    method: "POST",
    url: "/v1/jobs/:ref/suspend",
    schema: { summary: "Start no more of a job's tasks", params, response: replies(jobViewSchema) },
    handler: async (request) => change(request, { type: "suspend", job: await findJobId(request) }),
  });

  api.route({
    method: "POST",
    url: "/v1/jobs/:ref/resume",
    schema: {
      summary: "Let a suspended job go on, or end a workflow's pauses",
      params,
      body: resumeBodySchema,
      response: replies(jobViewSchema),
    },
    handler: async (request) => change(request, { type: "resume", job: await findJobId(request), ...request.body }),
  });
}

function selection(tasks: string | undefined): IndexRange[] | null {
  return tasks === undefined ? null : parseRanges(tasks);
}
