import { z } from "zod";
import { label } from "../../model/base/names.ts";
import { maySeeInside } from "../../model/records/ownership.ts";
import { removedSchema, stepsQuerySchema, templateBodySchema, templateQuerySchema } from "../../model/wire/api.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { stepViewSchema, templateViewSchema } from "../../model/wire/workflow-views.ts";
import { type Api, change, replies } from "../api/api.ts";
import { inParts } from "../api/json-pieces.ts";
import { requireOwnerOrAdmin } from "../auth/users.ts";
import { findJob, jobRefSchema } from "../views/job-refs.ts";
import { StepReader } from "../views/steps.ts";

const params = z.object({ name: label });

/** A workflow is submitted and steered as any job is. Templates are kept as text, for clients' readers to look up. */
export function workflowRoutes(api: Api): void {
  const steps = new StepReader();
  api.get("/v1/jobs/:ref/steps", {
    schema: {
      summary: "A workflow's steps, parents first",
      params: jobRefSchema,
      querystring: stepsQuerySchema,
      response: replies(z.array(stepViewSchema)),
    },
    handler: async (request) => {
      const { user, query, scope } = request;
      const job = await findJob(request);
      if (query.values) requireOwnerOrAdmin(user, job, "values");
      return inParts(steps.page(scope.store, job, query, { inside: maySeeInside(user, job), values: query.values }));
    },
  });

  api.get("/v1/templates", {
    schema: { summary: "List your workflow templates, and everyone's", response: replies(z.array(templateViewSchema)) },
    handler: async ({ user, scope }) =>
      (await scope.read((reader) => reader.templates(user.name)))
        .map(({ name, user, setAtMs, text }) => ({ name, user, setAt: isoTime(setAtMs), text }))
        .sort((a, b) => a.name.localeCompare(b.name)),
  });

  api.put("/v1/templates/:name", {
    schema: {
      summary: "Store a workflow template",
      params,
      body: templateBodySchema,
      response: replies(removedSchema),
    },
    handler: async (request) => change(request, { type: "setTemplate", name: request.params.name, ...request.body }),
  });

  api.delete("/v1/templates/:name", {
    schema: {
      summary: "Remove a workflow template",
      params,
      querystring: templateQuerySchema,
      response: replies(removedSchema),
    },
    handler: async (request) =>
      change(request, { type: "setTemplate", name: request.params.name, shared: request.query.shared, text: null }),
  });
}
