import { setImmediate } from "node:timers/promises";
import type { FastifyRequest } from "fastify";
import type { Cancel } from "../../model/base/host.ts";
import { Mutex } from "../../store/mutex.ts";
import { TIMEOUT_MS } from "../http/connections.ts";
import type { ServerContext } from "../routes/context.ts";
import type { Api } from "./api.ts";
import { Replies } from "./replies.ts";
import { maxBufferedBytes, RequestMemory } from "./request-memory.ts";
import { RequestScope } from "./request-scope.ts";

const anonymous = new Mutex();

/** Those who have not shown who they are get one answer, among them all, in each round of the event loop. */
export function paceAnonymous(): Promise<void> {
  return anonymous.run(() => setImmediate());
}

/** Puts every route of `api` within its user's share. Each must have authenticated by the end of `onRequest`. */
export function limitPerUser(api: Api, context: ServerContext): void {
  const memory = new RequestMemory();
  const replies = new Replies(context.log);
  const releases = new WeakMap<FastifyRequest, Cancel>();
  const answered = (request: FastifyRequest): void => {
    releases.get(request)?.();
    releases.delete(request);
  };

  // A change counts from before its body is read until it has its answer, even if its sender has hung up by then.
  api.addHook("preParsing", (request, reply, _body, done) => {
    const { raw, user, method, routeOptions } = request;
    request.scope = new RequestScope(reply, context);
    context.connections.hold(raw, reply.raw, user.name);
    if (method !== "GET" && !routeOptions.config.streamsBody) {
      releases.set(request, memory.admit(user.name, maxBufferedBytes(request)));
      if (!raw.complete) reply.raw.setTimeout(TIMEOUT_MS.message);
      raw.once("end", () => reply.sent || reply.raw.setTimeout(0));
    }
    done();
  });
  api.addHook("preValidation", async ({ scope, bytes }) => {
    await scope.pace();
    if (bytes) scope.chargeChange(bytes.length);
  });
  api.addHook("onSend", (request, _reply, _payload, done) => {
    answered(request);
    done();
  });
  api.addHook("onRoute", (route) => {
    const handle = replies.bound(route);
    route.handler = (request, reply) => handle(request, reply).finally(() => answered(request));
  });
}
