import { setImmediate } from "node:timers/promises";
import type { FastifyRequest } from "fastify";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import { Mutex } from "../../store/mutex.ts";
import { hasWholeBody } from "../http/body.ts";
import { type Connections, TIMEOUT_MS } from "../http/connections.ts";
import type { BaseContext } from "../loop/context.ts";
import type { Api } from "./api.ts";
import { Replies } from "./replies.ts";
import { maxBufferedBytes, RequestMemory } from "./request-memory.ts";
import { RequestScope } from "./request-scope.ts";

const anonymous = new Mutex();

/** Those who have not shown who they are get one answer, among them all, in each round of the event loop. */
export function paceAnonymous(): Promise<void> {
  return anonymous.run(() => setImmediate());
}

async function paceValidation({ scope, bytes }: FastifyRequest): Promise<void> {
  await scope.pace();
  if (bytes) scope.chargeChange(bytes.length);
}

/** Applies the per-user limits to every route of `api`. Each must have authenticated by the end of `onRequest`. */
export function limitPerUser(api: Api, context: BaseContext & { pacer: Pacer; connections: Connections }): void {
  const memory = new RequestMemory();
  const replies = new Replies(context.log);
  const answered = ({ scope }: Partial<FastifyRequest>): void => scope?.releaseMemory?.();

  // A change counts from before its body is read until it has its answer, even if its sender has hung up by then.
  api.addHook("preParsing", (request, reply, _body, done) => {
    const { raw, user, method, routeOptions } = request;
    request.scope = new RequestScope(reply, context);
    context.connections.hold(raw, reply.raw, user.name);
    if (method !== "GET" && !routeOptions.config.streamsBody) {
      request.scope.releaseMemory = memory.admit(user.name, maxBufferedBytes(request));
      if (!raw.complete && !hasWholeBody(raw)) {
        reply.raw.setTimeout(TIMEOUT_MS.message);
        raw.once("end", () => reply.sent || reply.raw.setTimeout(0));
      }
    }
    done();
  });

  api.addHook("onSend", (request, _reply, _payload, done) => {
    answered(request);
    done();
  });
  api.addHook("onRoute", (route) => {
    if (!route.config?.pacesItself) route.preValidation = paceValidation;
    const handle = replies.bound(route);
    route.handler = (request, reply) => handle(request, reply).finally(() => answered(request));
  });
}
