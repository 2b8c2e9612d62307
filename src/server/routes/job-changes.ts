import type { JobId } from "../../model/base/ids.ts";
import { type IndexRange, parseRanges } from "../../model/base/ranges.ts";
import {
  cancelBodySchema,
  cancelReplySchema,
  changeBodySchema,
  resumeBodySchema,
  retryBodySchema,
  retryReplySchema,
  scaleBodySchema,
  serviceTokenSchema,
} from "../../model/wire/api.ts";
import { jobViewSchema } from "../../model/wire/views.ts";
import { sha256 } from "../../platform/hash.ts";
import { makeToken } from "../../platform/network/tokens.ts";
import { type Api, change, replies, secretIssuedBy } from "../api/api.ts";
import { findJobId, jobRefSchema as params } from "../views/job-refs.ts";
import { cancelInParts, type SendPart } from "./cancel.ts";
import type { ServerContext } from "./context.ts";

export function jobChangeRoutes(api: Api, { fingerprint }: ServerContext): void {
  api.post("/v1/jobs/cancel", {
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

  api.patch("/v1/jobs/:ref", {
    schema: { summary: "Change a live job's terms", params, body: changeBodySchema, response: replies(jobViewSchema) },
    handler: async (request) => change(request, { type: "change", job: await findJobId(request), terms: request.body }),
  });

  api.post("/v1/jobs/:ref/retry", {
    schema: {
      summary: "Run a job's failed tasks again",
      params,
      body: retryBodySchema,
      response: replies(retryReplySchema),
    },
    handler: async (request) =>
      change(request, { type: "retry", job: await findJobId(request), tasks: selection(request.body.tasks) }),
  });

  api.post("/v1/jobs/:ref/requeue", {
    schema: {
      summary: "Stop a job's running tasks, to run again",
      params,
      body: retryBodySchema,
      response: replies(jobViewSchema),
    },
    handler: async (request) =>
      change(request, { type: "requeue", job: await findJobId(request), tasks: selection(request.body.tasks) }),
  });

  api.post("/v1/jobs/:ref/suspend", {
    schema: { summary: "Start no more of a job's tasks", params, response: replies(jobViewSchema) },
    handler: async (request) => change(request, { type: "suspend", job: await findJobId(request) }),
  });

  api.post("/v1/jobs/:ref/resume", {
    schema: {
      summary: "Let a suspended job go on, or end a workflow's pauses",
      params,
      body: resumeBodySchema,
      response: replies(jobViewSchema),
    },
    handler: async (request) => change(request, { type: "resume", job: await findJobId(request), ...request.body }),
  });

  // A service is created and updated as any job is submitted.
  api.post("/v1/jobs/:ref/scale", {
    schema: { summary: "Set a service's replicas", params, body: scaleBodySchema, response: replies(jobViewSchema) },
    handler: async (request) =>
      change(request, { type: "scale", job: await findJobId(request), replicas: request.body.replicas }),
  });

  api.post("/v1/jobs/:ref/token", {
    schema: {
      summary: "Replace the token that is good for one service",
      params,
      response: replies(serviceTokenSchema),
    },
    handler: async (request) => {
      const token = makeToken("service", fingerprint, secretIssuedBy(request, "service"));
      const job = await findJobId(request);
      return { job: await change(request, { type: "setServiceToken", job, tokenHash: sha256(token) }), token };
    },
  });
}

function selection(tasks: string | undefined): IndexRange[] | null {
  return tasks === undefined ? null : parseRanges(tasks);
}
