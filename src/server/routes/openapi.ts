import swagger from "@fastify/swagger";
import { jsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { z } from "zod";
import { placementRuleSchema, queueSpecSchema } from "../../model/queue/spec.ts";
import { errorBodySchema, healthSchema } from "../../model/wire/api.ts";
import * as views from "../../model/wire/views.ts";
import { addRoutes, emptyApp } from "./app.ts";
import type { ServerContext } from "./context.ts";

/** The schemas that get a name in the document. One that refers to itself must have one. */
const NAMED: Record<string, z.ZodType> = {
  Error: errorBodySchema,
  QueueSpec: queueSpecSchema,
  PlacementRule: placementRuleSchema,
  Job: views.jobViewSchema,
  Task: views.taskViewSchema,
  Attempt: views.attemptViewSchema,
  Node: views.nodeViewSchema,
  User: views.userViewSchema,
  Queue: views.queueViewSchema,
  Reservation: views.reservationViewSchema,
  Event: views.eventViewSchema,
};

for (const [id, schema] of Object.entries(NAMED)) z.globalRegistry.add(schema, { id });

/** The proxy takes these requests before the routes see them. */
const SERVICE = {
  get: {
    summary: "Reach a service",
    description: "Any method, any path below this one, and WebSockets. Takes a user's token or the service's own.",
    parameters: [{ name: "name", in: "path", required: true, schema: { type: "string" } }],
    responses: { default: { description: "A replica's answer, or an Error" } },
  },
};

/** Describes the routes by adding them to an application of their own, so that a start need not pay for it. */
export async function describeApi(context: ServerContext): Promise<object> {
  const app = emptyApp(context.log);
  const description = "A changing request that is repeated with the same Idempotency-Key header takes effect once.";
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Berth", version: "1", description },
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
      security: [{ token: [] }],
    },
    transform: jsonSchemaTransform,
    transformObject: jsonSchemaTransformObject,
  });
  addRoutes(app, context);
  await app.ready();
  const document = app.swagger();
  const content = { "application/json": { schema: z.toJSONSchema(healthSchema) } };
  const responses = { 200: { description: "Requests can be served", content } };
  const health = { get: { operationId: "health", summary: "This server's role", security: [], responses } };
  return { ...document, paths: { "/healthz": health, ...document.paths, "/services/{name}/": SERVICE } };
}
