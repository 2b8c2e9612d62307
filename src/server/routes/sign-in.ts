import { randomUUID } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Hash } from "../../model/base/ids.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { removedSchema } from "../../model/wire/api.ts";
import { isoTime, userView } from "../../model/wire/record-views.ts";
import { sessionSchema, signInLinkSchema } from "../../model/wire/web-api.ts";
import { sha256 } from "../../platform/hash.ts";
import { randomSecret } from "../../platform/network/tokens.ts";
import { type Api, admit, change, replies } from "../api/api.ts";
import { readSession, sessionToken } from "../auth/session-tokens.ts";
import { bearerToken, requireEnabled, requireOwnToken } from "../auth/users.ts";
import { HttpRefusal } from "../http/errors.ts";
import { PAGE_PATH } from "../web/page.ts";
import type { ServerContext } from "./context.ts";

const SESSION_MS = 12 * 3_600_000;
const LINK_MS = 5 * 60_000;
const MAX_LINKS_PER_USER = 20;
const LINK_PREFIX = "link.";

/**
 * The links that have not been used yet. They are in the memory of the one server that made them, to which the others
 * forward, so none can be used twice; a change of leader voids them.
 */
class Links {
  private readonly byHash = new Map<Hash, { tokenHash: Hash; expiresAtMs: number }>();

  issue({ tokenHash }: UserRecord, nowMs: number): string {
    for (const [hash, { expiresAtMs }] of this.byHash) if (expiresAtMs <= nowMs) this.byHash.delete(hash);
    const own = [...this.byHash].filter(([, link]) => link.tokenHash === tokenHash);
    for (const [hash] of own.slice(0, 1 - MAX_LINKS_PER_USER)) this.byHash.delete(hash);
    const code = LINK_PREFIX + randomSecret();
    this.byHash.set(sha256(code), { tokenHash, expiresAtMs: nowMs + LINK_MS });
    return code;
  }

  /** Gives the hash of the token for which it was made. */
  spend(code: string, nowMs: number): Hash | undefined {
    const link = this.byHash.get(sha256(code));
    this.byHash.delete(sha256(code));
    return link && link.expiresAtMs > nowMs ? link.tokenHash : undefined;
  }
}

/** These authenticate by themselves: a link is good for nothing else, and a session may not prolong itself. */
export function sessionRoutes(api: Api, context: ServerContext): void {
  const { identity } = context;
  const links = new Links();
  const byOwnToken = async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
    admit(request, reply, context);
    requireOwnToken(request.raw, "start another session");
  };

  api.post("/v1/sessions/links", {
    schema: { summary: "Make a link that signs a browser in, once", response: replies(signInLinkSchema) },
    onRequest: byOwnToken,
    handler: async ({ user, leader }) => {
      const nowMs = leader.nowMs();
      // A browser sends a fragment to nobody, so the code stays out of every log on the way.
      return { path: `${PAGE_PATH}#${links.issue(user, nowMs)}`, expiresAt: isoTime(nowMs + LINK_MS) };
    },
  });

  api.post("/v1/sessions", {
    schema: { summary: "Exchange a token, or a link's code, for a session", response: replies(sessionSchema) },
    onRequest: async (request, reply) => {
      const code = bearerToken(request.raw);
      if (!code.startsWith(LINK_PREFIX)) return byOwnToken(request, reply);
      const tokenHash = links.spend(code, request.leader.nowMs());
      const user = tokenHash && request.leader.lookups.userByToken(tokenHash);
      if (!user)
        throw new HttpRefusal("unauthenticated", "the link has been used or has run out; berth ui makes another");
      request.user = requireEnabled(user);
    },
    handler: async ({ user, leader }) => {
      const untilMs = Math.floor(leader.nowMs()) + SESSION_MS;
      const { tokenHash, signOuts } = user;
      const generation = signOuts?.generation ?? 0;
      const token = sessionToken(identity, { tokenHash, untilMs, generation, id: randomUUID() });
      return { token, expiresAt: isoTime(untilMs), user: userView(user) };
    },
  });

  api.delete("/v1/sessions/current", {
    schema: { summary: "Sign out: end the session that sends this", response: replies(removedSchema) },
    onRequest: async (request, reply) => admit(request, reply, context),
    handler: async (request) => {
      const signIn = readSession(bearerToken(request.raw), identity);
      if (!signIn) throw new HttpRefusal("invalid", "only a session can sign out; berth user token ends a token");
      return change(request, { type: "signOut", session: { id: signIn.id, untilMs: signIn.untilMs } });
    },
  });
}
