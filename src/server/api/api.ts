import { randomUUID } from "node:crypto";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { FastifyBaseLogger, FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { z } from "zod";
import type { Hash } from "../../model/base/ids.ts";
import { personKey } from "../../model/records/ownership.ts";
import type { Content } from "../../model/records/stored-state.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { errorBodySchema } from "../../model/wire/api.ts";
import type { Reply, Request, RequestType } from "../../model/wire/requests.ts";
import { sha256 } from "../../platform/hash.ts";
import { deriveSecret, randomSecret } from "../../platform/network/tokens.ts";
import type { AuthContext, Authorization } from "../auth/authorizations.ts";
import { admitUser, bearerToken, requireOwnToken } from "../auth/users.ts";
import { unwrap } from "../http/errors.ts";
import type { Leader } from "../loop/leader.ts";
import type { RequestScope } from "./request-scope.ts";

/** What the route files share. */

export type Api = FastifyInstance<Server, IncomingMessage, ServerResponse, FastifyBaseLogger, ZodTypeProvider>;

declare module "fastify" {
  interface FastifyRequest {
    leader: Leader;
    /** Set on the routes that people use. */
    user: UserRecord;
    authorization: Authorization;
    /** Set on those too, once the user is known. Handlers reach the store and ask the core through it. */
    scope: RequestScope;
    /** Set on the routes that agents use. */
    node: string;
    /** The body as it was sent. */
    bytes: Buffer | undefined;
  }
}

/** Authenticates a request to one of the routes that people use. */
export function admit(request: FastifyRequest, reply: FastifyReply, context: AuthContext): void {
  const { user, authorization } = admitUser({ request: request.raw, response: reply.raw }, context, request.leader);
  request.user = user;
  request.authorization = authorization;
}

/** A route's responses, for the OpenAPI document and the handler's type. */
export function replies<Schema extends z.ZodType>(schema: Schema): { 200: Schema } {
  return { 200: schema, ...{ default: errorBodySchema } };
}

export function streams(contentType: string, description: string, schema: z.ZodType): object {
  return { 200: { description, content: { [contentType]: { schema } } }, default: errorBodySchema };
}

/** Adds routes whose handlers read their bodies as streams, so that the framework neither buffers nor parses them. */
export function withRawBodies(api: Api, addRoutes: (raw: Api) => void): void {
  api.register(async (raw: Api) => {
    raw.removeAllContentTypeParsers();
    raw.addContentTypeParser("*", (_request, _body, done) => done(null));
    addRoutes(raw);
  });
}

/** The caller's own key for this request, if it has one. */
function idempotencyKey(request: FastifyRequest): string | undefined {
  return request.headers["idempotency-key"]?.toString() || undefined;
}

/** A repeated request gets the same new token although none is stored: it follows from the caller's token and key. */
export function secretIssuedBy(request: FastifyRequest, holder: string): string {
  requireOwnToken(request.raw, "obtain a token");
  const key = idempotencyKey(request);
  return key === undefined ? randomSecret() : deriveSecret(bearerToken(request.raw), `${request.url} ${holder} ${key}`);
}

/** Tells a repeat from another request that reuses its key. */
function fingerprint(request: FastifyRequest, bodyHash: Hash = sha256(request.bytes ?? "")): Hash {
  return sha256(`${request.method} ${request.url} ${bodyHash}`);
}

/** Has the cluster make a change, once however often the request is repeated. One request may make several `part`s. */
export async function change<Type extends RequestType>(
  http: FastifyRequest,
  request: Request<Type> & { type: Type },
  bulk: { contents?: Content[]; staged?: Hash[]; bodyHash?: Hash; part?: number } = {},
): Promise<Reply<Type>> {
  // A later person of the same name has keys of their own.
  const key = `${idempotencyKey(http) ?? randomUUID()}${http.user.added ? ` ${personKey(http.user)}` : ""}`;
  const result = await http.leader.request<Type>({
    caller: http.user.name,
    // Hashed, because new tokens are derived from the key, and the store must not be of help in finding them.
    key: sha256(bulk.part ? `${key}\n${bulk.part}` : key),
    fingerprint: fingerprint(http, bulk.bodyHash),
    request,
    contents: bulk.contents,
    recheck: () => http.authorization.refusal(http.leader),
    staged: bulk.staged,
  });
  return unwrap(result);
}
