import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { userName } from "../../model/base/names.ts";
import { newUserSchema, removedSchema, userChangeSchema, userTokenSchema } from "../../model/wire/api.ts";
import { userView } from "../../model/wire/record-views.ts";
import { userViewSchema } from "../../model/wire/views.ts";
import { sha256 } from "../../platform/hash.ts";
import { makeToken } from "../../platform/network/tokens.ts";
import { type Api, admit, change, replies, secretIssuedBy } from "../api/api.ts";
import { requireAdministrator, requireEnabled, requireOwnToken, unknownToken } from "../auth/users.ts";
import type { ServerContext } from "./context.ts";

const params = z.object({ name: userName });

export function userRoutes(api: Api, context: ServerContext): void {
  api.get("/v1/me", {
    schema: { summary: "The user whose token this is", response: replies(userViewSchema) },
    handler: async ({ user }) => userView(user),
  });

  api.get("/v1/users", {
    schema: { summary: "List users", response: replies(z.array(userViewSchema)) },
    handler: async ({ user, scope }) => {
      requireAdministrator(user, "list users");
      return scope.read((reader) => reader.users());
    },
  });

  api.post("/v1/users", {
    schema: { summary: "Add a user", body: newUserSchema, response: replies(userTokenSchema) },
    handler: async (request) => {
      const { name, admin = false, groups = [], unixUser = name, allowance = null } = request.body;
      const token = tokenIssuedBy(request, name, context);
      const settings = { admin, groups, unixUser, allowance, tokenHash: sha256(token) };
      return { user: await change(request, { type: "addUser", name, settings }), token };
    },
  });

  api.patch("/v1/users/:name", {
    schema: { summary: "Change a user", params, body: userChangeSchema, response: replies(userViewSchema) },
    handler: async (request) => {
      const { admin, disabled, unixUser } = request.body;
      // Each gives more to a token that the caller may have.
      if (admin || disabled === false || unixUser !== undefined)
        requireOwnToken(request.raw, "promote or enable a user, or change their Unix account");
      return change(request, { type: "changeUser", name: request.params.name, settings: request.body });
    },
  });

  api.delete("/v1/users/:name", {
    schema: { summary: "Remove a user", params, response: replies(removedSchema) },
    handler: async (request) => change(request, { type: "removeUser", name: request.params.name }),
  });
}

/** It authenticates by itself: one who replaces their own token and loses the reply can ask again only with the old. */
export function tokenRoute(api: Api, context: ServerContext): void {
  api.post("/v1/users/:name/token", {
    schema: { summary: "Replace a user's token", params, response: replies(userTokenSchema) },
    onRequest: async (request, reply) => {
      const { leader, params } = request;
      const replaced = leader.lookups.userByToken(sha256(tokenIssuedBy(request, params.name, context)));
      if (replaced) request.user = requireEnabled(replaced);
      else admit(request, reply, context);
    },
    handler: async (request) => {
      const { name } = request.params;
      const token = tokenIssuedBy(request, name, context);
      const tokenHash = sha256(token);
      const replaced = request.leader.lookups.userByToken(tokenHash);
      // The read is answered only once the replacement that it shows has been committed.
      if (replaced) return { user: await request.scope.read(() => userView(replaced)), token };
      // The token that an earlier try gave has been replaced since this one was let in.
      if (!request.authorization) throw unknownToken(token);
      return { user: await change(request, { type: "changeUser", name, settings: { tokenHash } }), token };
    },
  });
}

function tokenIssuedBy(request: FastifyRequest, user: string, { fingerprint }: ServerContext): string {
  return makeToken("user", fingerprint, secretIssuedBy(request, user));
}
