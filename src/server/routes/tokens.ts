import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { CLUSTER_TOKENS } from "../../model/base/credentials.ts";
import { hostLikeName, nodeName } from "../../model/base/names.ts";
import { clusterTokenSchema, type JoinToken, joinTokenSchema } from "../../model/wire/api.ts";
import { randomSecret } from "../../platform/network/tokens.ts";
import { type Api, change, replies } from "../api/api.ts";
import { knownTokens, nodeToken } from "../auth/cluster-tokens.ts";
import { isSessionToken } from "../auth/session-tokens.ts";
import { bearerToken, requireAdministrator, requireOwnToken } from "../auth/users.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { ServerContext } from "./context.ts";

/** The tokens that are no user's. */
export function clusterTokenRoutes(api: Api, { identity, fingerprint, joinUrls, tokenFiles }: ServerContext): void {
  api.post("/v1/tokens/:kind/rotate", {
    schema: {
      summary: "Replace the join, bridge or metrics token",
      params: z.object({ kind: z.enum(CLUSTER_TOKENS) }),
      response: replies(clusterTokenSchema),
    },
    handler: async (request) => {
      // A session may end the old token, but the new one would outlive it.
      const isShown = !isSessionToken(bearerToken(request.raw));
      // A repeat changes nothing, and must not show today's token to one who has since lost the role.
      requireAdministrator(request.user, "rotate a token");
      const { kind } = await change(request, { type: "rotateToken", kind: request.params.kind, seed: randomSecret() });
      await tokenFiles.written();
      return { kind, token: isShown ? knownTokens(identity, fingerprint, tokenFiles.seeds)[kind] : undefined };
    },
  });

  const tokenFor = async (request: FastifyRequest, reply: FastifyReply, node: string): Promise<JoinToken> => {
    const subject = await request.scope.read((reader) => reader.joinSubject(node));
    if (subject === undefined)
      throw new HttpRefusal("not_found", `no agent or fleet has the name ${node}; a new node joins with join.token`);
    reply.header("cache-control", "no-store");
    return { token: nodeToken(identity, fingerprint, subject), servers: joinUrls };
  };
  const onRequest = async ({ raw, user }: FastifyRequest): Promise<void> => {
    requireOwnToken(raw, "obtain a token");
    requireAdministrator(user, "have a node's token");
  };

  api.get("/v1/nodes/:name/token", {
    schema: {
      summary: "A token with which one machine can take that node's place",
      params: z.object({ name: nodeName }),
      response: replies(joinTokenSchema),
    },
    onRequest,
    handler: (request, reply) => tokenFor(request, reply, request.params.name),
  });

  api.get("/v1/fleets/:name/nodes/:node/token", {
    schema: {
      summary: "A token with which that node of that fleet, and no other, can join",
      params: z.object({ name: hostLikeName, node: nodeName }),
      response: replies(joinTokenSchema),
    },
    onRequest,
    handler: async (request, reply) => {
      const { name, node } = request.params;
      const fleet = await request.scope.read((reader) => reader.fleetRecords().find((each) => each.name === name));
      if (!fleet) throw new HttpRefusal("not_found", `there is no fleet ${name}`);
      if (!fleet.members.some((member) => member.name === node))
        throw new HttpRefusal("not_found", `the fleet ${name} has no node ${node}`);
      return tokenFor(request, reply, node);
    },
  });
}
