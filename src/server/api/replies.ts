import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { FastifyReply, FastifyRequest, RouteOptions } from "fastify";
import type { Cancel, Log } from "../../model/base/host.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { TIMEOUT_MS } from "../http/connections.ts";
import { HttpRefusal, toRefusal } from "../http/errors.ts";
import { NDJSON } from "./frame-stream.ts";
import { isSmall, jsonPieces } from "./json-pieces.ts";

/** What one user may have at once. Further streams are refused, and the rest wait. */
export const MAX_REPLIES = { streams: 2_048, beingBuilt: 8, large: 4, downloads: 16 } as const;

const JSON_TYPE = "application/json; charset=utf-8";

export type Handler = (request: FastifyRequest, reply: FastifyReply) => unknown;

/** A large reply: its first piece, and the rest, which is made only as it is taken. */
interface Begun {
  first: string;
  rest: AsyncGenerator<string, string>;
}

/** Bounds, for each user, the replies that are being made and those that have not been taken. */
export class Replies {
  private readonly streams = new FairLimiter({ perUser: MAX_REPLIES.streams });
  private readonly beingBuilt = new FairLimiter({ perUser: MAX_REPLIES.beingBuilt });
  private readonly large = new FairLimiter({ perUser: MAX_REPLIES.large });
  private readonly downloads = new FairLimiter({ perUser: MAX_REPLIES.downloads });

  constructor(private readonly log: Log) {}

  /** The route's schema says which kind of reply it has. */
  bound({ method, schema, handler }: RouteOptions): (request: FastifyRequest, reply: FastifyReply) => Promise<unknown> {
    const streamed = (schema?.response as { 200?: { content?: object } } | undefined)?.[200]?.content;
    const whole = method === "GET" ? this.read : this.change;
    const serve = streamed ? (NDJSON in streamed ? this.stream : this.download) : whole;
    return serve.bind(this, handler as Handler);
  }

  /** If the user has too many large replies open, this one is dropped and made again later. Waiting then costs no memory. */
  private async read(handle: Handler, request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const { scope } = request;
    let releaseSlot: Cancel | undefined;
    const build = async (): Promise<Begun | undefined> => {
      await scope.pace();
      return begin(handle, request, reply);
    };
    const tryOnce = async (): Promise<boolean> => {
      const begun = await scope.holding(this.beingBuilt, build);
      if (!begun) return true;
      releaseSlot ??= this.large.tryTake(scope.user);
      await (releaseSlot ? this.send(begun, request, reply) : begun.rest.return(""));
      return releaseSlot !== undefined;
    };
    try {
      while (!(await tryOnce())) releaseSlot = await scope.take(this.large);
    } finally {
      releaseSlot?.();
    }
  }

  /** A change cannot be made again. `RequestMemory` counts it until its reply has been taken. */
  private async change(handle: Handler, request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const begun = await begin(handle, request, reply);
    if (begun) await this.send(begun, request, reply);
  }

  private async stream(handle: Handler, request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const { user } = request.scope;
    const release = this.streams.tryTake(user);
    if (!release)
      throw new HttpRefusal("unavailable", `${user} has ${MAX_REPLIES.streams} streams open; follow fewer at once`);
    try {
      await handle(request, reply);
    } finally {
      release();
    }
  }

  /** Its place is given back as the response closes. A handler that returns its reply never ends if that is cut short. */
  private async download(handle: Handler, request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    const { scope } = request;
    const release = await scope.take(this.downloads);
    if (scope.signal.aborted) release();
    else scope.signal.addEventListener("abort", release);
    await scope.pace();
    reply.raw.setTimeout(TIMEOUT_MS.transfer);
    return handle(request, reply);
  }

  private async send({ first, rest }: Begun, { scope }: FastifyRequest, reply: FastifyReply): Promise<void> {
    const response = takeResponse(reply);
    response.setTimeout(TIMEOUT_MS.message);
    try {
      let next: IteratorResult<string, string> = { value: first };
      for (; !next.done; next = await rest.next()) {
        if (!response.write(next.value)) await once(response, "drain", { signal: scope.signal });
        await scope.pace();
      }
      response.end(next.value);
    } catch (error) {
      // It is too late for a refusal, and a reply that is cut short cannot pass for a whole one.
      if (!scope.signal.aborted) this.log.warn({ refusal: toRefusal(error, this.log) }, "a reply was cut short");
      response.destroy();
      await rest.return("");
    }
  }
}

/** Runs the handler, and sends its reply if that is small. */
async function begin(handle: Handler, request: FastifyRequest, reply: FastifyReply): Promise<Begun | undefined> {
  const value = await handle(request, reply);
  if (reply.sent) return undefined;
  if (isSmall(value)) return sendWhole(reply, JSON.stringify(value));
  await request.scope.pace();
  const rest = jsonPieces(value);
  const { done, value: first } = await rest.next();
  return done ? sendWhole(reply, first) : { first, rest };
}

function sendWhole(reply: FastifyReply, json: string): undefined {
  takeResponse(reply).end(json);
}

/** The JSON is made here, so the framework's own steps would only cost time. */
function takeResponse(reply: FastifyReply): ServerResponse {
  const response = reply.hijack().raw;
  for (const [name, value] of Object.entries(reply.getHeaders())) response.setHeader(name, value as string);
  return response.setHeader("content-type", JSON_TYPE);
}
