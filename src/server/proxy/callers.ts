import type { IncomingMessage } from "node:http";
import { owns } from "../../model/records/ownership.ts";
import type { Route } from "../../model/records/service.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import { sha256 } from "../../platform/hash.ts";
import { bearerToken, holderOf } from "../auth/users.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Leader } from "../loop/leader.ts";
import { TOKEN_PARAMETER } from "./headers.ts";

/**
 * Lets a request in to a service, or refuses it. Returns the user against whose limits it counts, which is the
 * service's owner if it has the service's own token or needs none.
 */
export function authenticateCaller(
  request: IncomingMessage,
  query: string,
  { job, name, owner, tokenHash, settings }: Route,
  identity: ClusterIdentity,
  leader: Leader,
): string {
  if (leader.lookups.userNamed(owner)?.disabled)
    throw new HttpRefusal("unauthenticated", `${name} is closed, since its owner, ${owner}, is disabled`);
  if (!settings.auth) return owner;
  const inQuery = new URLSearchParams(query).get(TOKEN_PARAMETER);
  const token = inQuery ?? request.headers["berth-token"]?.toString() ?? bearerToken(request);
  if (sha256(token) === tokenHash) return owner;
  // A page can read its own address, so a user's token, which is good for far more, is not taken from there.
  if (inQuery !== null) throw new HttpRefusal("unauthenticated", `${TOKEN_PARAMETER} takes only the token of ${name}`);
  const holder = holderOf(token, identity, leader);
  if (typeof holder !== "object")
    throw new HttpRefusal("unauthenticated", `the token is neither a user's nor that of ${name}`);
  if (owns(holder, { id: job, user: owner }) || settings.auth === "users") return holder.name;
  throw new HttpRefusal(
    "forbidden",
    `${name} is ${owner}'s, and takes only their token and its own; ask them for its token, or to set auth: users`,
  );
}
