import { setImmediate } from "node:timers/promises";
import type { FastifyRequest } from "fastify";
import type { Cancel } from "../../model/host.ts";
import { Turns } from "../../store/mutex.ts";
import { PATIENCE_MS } from "../http/connections.ts";
import type { Services } from "../routes/context.ts";
import type { Api } from "./api.ts";
import { Replies } from "./replies.ts";
import { Intake, mostHeldOf } from "./request-memory.ts";
import { Share } from "./request-scope.ts";

const strangers = new Turns();

/** Those who have not shown who they are get one answer, among them all, in each round of the event loop. */
export function strangersTurn(): Promise<void> {
  return strangers.take(() => setImmediate());
}

/** Puts every route of `api` within its user's share. Each must have authenticated by the end of `onRequest`. */
export function shareAmongUsers(api: Api, services: Services): void {
  const intake = new Intake();
  const replies = new Replies(services.log);
  const releases = new WeakMap<FastifyRequest, Cancel>();
  const answered = (request: FastifyRequest): void => {
    releases.get(request)?.();
    releases.delete(request);
  };

  // A change counts from before its body is read until it has its answer, even if its sender has hung up by then.
  api.addHook("preParsing", (request, reply, _body, done) => {
    const { raw, user, method, routeOptions } = request;
    request.share = new Share(reply, services);
    services.connections.hold(raw, reply.raw, user.name);
    if (method !== "GET" && !routeOptions.config.streamsBody) {
      releases.set(request, intake.admit(user.name, mostHeldOf(request)));
      if (!raw.complete) reply.raw.setTimeout(PATIENCE_MS.message);
      raw.once("end", () => reply.sent || reply.raw.setTimeout(0));
    }
    done();
  });
  api.addHook("preValidation", async ({ share, bytes }) => {
    await share.turn();
    if (bytes) share.chargeChange(bytes.length);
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
