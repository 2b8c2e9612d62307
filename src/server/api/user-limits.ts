import { setImmediate } from "node:timers/promises";
import type { FastifyRequest } from "fastify";
import type { Cancel } from "../../model/base/host.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import { Mutex } from "../../store/mutex.ts";
import { hasWholeBody } from "../http/body.ts";
import { type Connections, TIMEOUT_MS } from "../http/connections.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { BaseContext } from "../loop/context.ts";
import type { Api } from "./api.ts";
import { Replies } from "./replies.ts";
import { RequestScope } from "./request-scope.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The body flows on as it arrives, and is never held. */
    streamsBody?: boolean;
    /** The handler reads and checks the body, and paces that work. */
    pacesItself?: boolean;
  }
}

const MIB = 1024 * 1024;

/** What even an empty request takes until it is answered. */
const REQUEST_BYTES = 16 * 1024;

const MAX_BYTES_FOR_ONE = 32 * MIB;

/** Beyond this each user has one request at a time, so that no number of floods shuts a quiet user out. */
const MAX_BYTES_FOR_ALL = 128 * MIB;

/** Counts the memory of the changes that each user has under way, so that a flood is refused and nobody else is. */
export class RequestMemory {
  private readonly bytes = new FairLimiter({ total: MAX_BYTES_FOR_ALL, perUser: MAX_BYTES_FOR_ONE });

  /** Throws the refusal, or returns what to call once the request has been answered. */
  admit(user: string, bodyBytes: number): Cancel {
    const bytes = REQUEST_BYTES + bodyBytes;
    if (this.bytes.heldBy(user) > 0 && !this.bytes.canTake(user, bytes))
      throw new HttpRefusal("unavailable", `${user} has too many requests under way; send fewer at once`);
    return this.bytes.lend(user, bytes);
  }
}

/** A longer body is a list of items, which the preparer counts as it arrives. */
function maxBufferedBytes({ headers }: FastifyRequest): number {
  const declared = headers["transfer-encoding"] ? Number.POSITIVE_INFINITY : Number(headers["content-length"] ?? 0);
  return Math.min(declared, LIMITS.specBytes);
}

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
