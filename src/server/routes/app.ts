import fastify, { type FastifyError, type FastifyReply, type FastifyRequest, type FastifyServerOptions } from "fastify";
import type { z } from "zod";
import type { Log } from "../../model/base/host.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { REFUSAL_STATUS, type Refusal } from "../../model/base/refusal.ts";
import { type Api, admit, withRawBodies } from "../api/api.ts";
import { limitPerUser, paceAnonymous } from "../api/user-limits.ts";
import { tooLarge } from "../http/body.ts";
import { HttpRefusal, toRefusal, unwrap } from "../http/errors.ts";
import { parseJson, validate } from "../http/validation.ts";
import { currentLeader, NOT_LEADING } from "../loop/leader.ts";
import { agentRoutes } from "./agents.ts";
import type { ServerContext } from "./context.ts";
import { eventRoutes } from "./events.ts";
import { fileRoutes } from "./files.ts";
import { fleetRoutes } from "./fleets.ts";
import { historyRoutes } from "./history.ts";
import { jobChangeRoutes } from "./job-changes.ts";
import { jobRoutes, submitRoute } from "./jobs.ts";
import { nodeRoutes } from "./nodes.ts";
import { queueRoutes } from "./queues.ts";
import { reservationRoutes } from "./reservations.ts";
import { secretRoutes } from "./secrets.ts";
import { sessionRoutes } from "./sign-in.ts";
import { ticketRoute } from "./tickets.ts";
import { clusterTokenRoutes } from "./tokens.ts";
import { uploadRoutes } from "./uploads.ts";
import { tokenRoute, userRoutes } from "./users.ts";
import { webRoutes } from "./web.ts";
import { workflowRoutes } from "./workflows.ts";

const USER_ROUTES = [
  submitRoute,
  jobRoutes,
  uploadRoutes,
  fileRoutes,
  jobChangeRoutes,
  ticketRoute,
  workflowRoutes,
  secretRoutes,
  nodeRoutes,
  fleetRoutes,
  userRoutes,
  clusterTokenRoutes,
  queueRoutes,
  reservationRoutes,
  eventRoutes,
  historyRoutes,
  webRoutes,
];

/** A name of 200 characters, each percent-encoded, fits. */
const LONGEST_PATH_PARAMETER = 4_096;

/** Naming both compilers keeps fastify from loading its own, which would slow every start. */
const schemaController = {
  compilersFactory: {
    buildValidator:
      () =>
      ({ schema }: { schema: z.ZodType }) =>
      (input: unknown) => ({ value: validate(schema, input ?? {}) }),
    buildSerializer: () => () => (reply: unknown) => JSON.stringify(reply),
  },
} as unknown as FastifyServerOptions["schemaController"];

/** An application without routes. It never listens: the dispatcher hands it requests. */
export function emptyApp(log: Log): Api {
  const refuse = async (error: unknown, { scope }: Partial<FastifyRequest>, reply: FastifyReply): Promise<void> => {
    // Otherwise a flood of requests that are all refused would go at full speed.
    await (scope ? scope.pace().catch(() => {}) : paceAnonymous());
    scope?.dropBody().catch(() => {});
    const refusal = frameworkRefusal(error as Partial<FastifyError>) ?? toRefusal(error, log);
    // Fastify would close the connection, and a caller that is still sending would see that and not the refusal.
    reply.removeHeader("connection").code(REFUSAL_STATUS[refusal.code]).type("application/json");
    reply.send({ error: refusal });
  };
  const app = fastify({
    bodyLimit: LIMITS.specBytes,
    exposeHeadRoutes: false,
    routerOptions: { maxParamLength: LONGEST_PATH_PARAMETER },
    frameworkErrors: refuse,
    schemaController,
  });
  app.setErrorHandler(refuse);
  app.removeAllContentTypeParsers();
  app.setNotFoundHandler(({ method, url }) => {
    throw new HttpRefusal("not_found", `the API has no ${method} ${JSON.stringify(url)}; see /v1/openapi.json`);
  });
  return app.withTypeProvider();
}

function frameworkRefusal(error: Partial<FastifyError>): Refusal | undefined {
  if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") return tooLarge(formatSize(LIMITS.specBytes)).refusal;
  if (error instanceof HttpRefusal || (error.statusCode ?? 500) >= 500) return undefined;
  return { code: "invalid", message: String(error.message) };
}

/** Callers are authenticated as their headers arrive, so that an unknown caller's body is never read into memory. */
export function addRoutes(app: Api, context: ServerContext): void {
  app.register(async (served: Api) => {
    served.addHook("onRequest", (request, _reply, done) => {
      request.leader = currentLeader(context.leadership) ?? unwrap<never>(NOT_LEADING);
      done();
    });
    withRawBodies(served, (agents) => agentRoutes(agents, context));
    served.register(async (json: Api) => {
      limitPerUser(json, context);
      json.addContentTypeParser("*", { parseAs: "buffer" }, async (request: FastifyRequest, bytes: Buffer) => {
        request.bytes = bytes;
        await request.scope.pace();
        return parseJson(bytes, request.user.admin ? Number.POSITIVE_INFINITY : LIMITS.valuesPerRequest);
      });
      tokenRoute(json, context);
      sessionRoutes(json, context);
      json.register(async (userApi: Api) => {
        userApi.addHook("onRequest", (request, reply, done) => {
          admit(request, reply, context);
          request.leader.notice(request.user.name);
          done();
        });
        for (const routes of USER_ROUTES) routes(userApi, context);
      });
    });
  });
}
