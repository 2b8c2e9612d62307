import type { IncomingMessage } from "node:http";
import type { Hash } from "../../model/base/ids.ts";
import { maySeeInside, ownerFor } from "../../model/records/ownership.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { sha256 } from "../../platform/hash.ts";
import { parseToken } from "../../platform/network/tokens.ts";
import { type Caller, callerOf } from "../http/api-relay.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Exchange } from "../http/relay.ts";
import type { Leader } from "../loop/leader.ts";
import type { AuthContext, Authorization } from "./authorizations.ts";
import { isClusterToken, subjectOf } from "./cluster-tokens.ts";
import { isSessionToken, readSession, type SignIn, whySessionEnded } from "./session-tokens.ts";

/** Who may read what. Who may change what is for the core to say. */

export function bearerToken(request: IncomingMessage): string {
  if (callerOf(request)) throw new HttpRefusal("forbidden", "a task's socket neither takes nor gives out tokens");
  const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
  if (token !== undefined) return token;
  throw new HttpRefusal("unauthenticated", "the request has no token; send the header Authorization: Bearer TOKEN");
}

/** A session and a task's socket soon end, so neither may obtain anything with which their holder could come back. */
export function requireOwnToken(request: IncomingMessage, toDo: string): void {
  const holder = callerOf(request) ? "a task's socket" : isSessionToken(bearerToken(request)) && "a session";
  if (holder) throw new HttpRefusal("forbidden", `${holder} cannot ${toDo}; use your token`);
}

/** What can be told of a token without the cluster's state. It is worked out once, however often a request is checked. */
interface Credential {
  token: string;
  session: SignIn | undefined;
  /** Under which its user is found. */
  tokenHash: Hash;
}

function credentialOf(token: string, identity: ClusterIdentity): Credential {
  const session = readSession(token, identity);
  const presented = sha256(token);
  return { token, session, tokenHash: session?.tokenHash ?? identity.tokenAliases?.[presented] ?? presented };
}

type Holder = UserRecord | "join" | "bridge" | undefined;

/** Throws for a user's token or session that is known, and has ended. */
export function holderOf(token: string, identity: ClusterIdentity, leader: Leader): Holder {
  return holderOfCredential(credentialOf(token, identity), identity, leader);
}

function holderOfCredential(credential: Credential, identity: ClusterIdentity, leader: Leader): Holder {
  const { token, session, tokenHash } = credential;
  const user = leader.lookups.userByToken(tokenHash);
  if (user) {
    requireEnabled(user);
    const ending = session && whySessionEnded(session, user, leader.nowMs());
    if (ending) throw new HttpRefusal("unauthenticated", ending);
    return user;
  }
  const seeds = leader.lookups.tokenSeeds();
  if (isClusterToken(token, "join", identity, seeds) || subjectOf(token, identity) !== undefined) return "join";
  return isClusterToken(token, "bridge", identity, seeds) ? "bridge" : undefined;
}

export function requireEnabled(user: UserRecord): UserRecord {
  if (!user.disabled) return user;
  throw new HttpRefusal("unauthenticated", `the account ${user.name} is disabled; ask an administrator`);
}

function ownerOfAttempt({ attempt, node }: Caller, leader: Leader): UserRecord {
  const owner = leader.lookups.attemptOwner(attempt, node);
  if (owner) return requireEnabled(owner);
  throw new HttpRefusal("unauthenticated", `attempt ${attempt} does not run on node ${node}`);
}

function userOf(credential: Credential, identity: ClusterIdentity, leader: Leader): UserRecord {
  const holder = holderOfCredential(credential, identity, leader);
  if (holder === undefined) throw unknownToken(credential.token);
  if (typeof holder === "object") return holder;
  throw new HttpRefusal(
    "forbidden",
    `a ${holder} token can neither submit nor read; use a user's, such as admin.token`,
  );
}

/** Lets a user's request in, for as long as its credential lasts and the user keeps their role. */
export function admitUser(
  exchange: Exchange,
  { identity, authorizations }: AuthContext,
  leader: Leader,
): { user: UserRecord; authorization: Authorization } {
  const proof = callerOf(exchange.request) ?? credentialOf(bearerToken(exchange.request), identity);
  const authenticate = (now: Leader): UserRecord =>
    "token" in proof ? userOf(proof, identity, now) : ownerOfAttempt(proof, now);
  const user = authenticate(leader);
  const authorization = authorizations.issue(exchange, (now) => {
    if (!now.lookups.userNamed(user.name))
      throw new HttpRefusal("unauthenticated", `the user ${user.name} has been removed`);
    requireSameRole(user, authenticate(now));
  });
  return { user, authorization };
}

/** What an administrator opened may show what is other people's. */
export function requireSameRole(before: UserRecord, now: UserRecord | undefined): void {
  if (before.admin && !now?.admin)
    throw new HttpRefusal("unauthenticated", `${before.name} is no longer an administrator`);
}

export function unknownToken(token: string): HttpRefusal {
  const { kind = "user" } = parseToken(token) ?? {};
  const cause =
    kind === "user" ? "been replaced, or its user removed. Ask an administrator for a new one" : "been replaced";
  return new HttpRefusal("unauthenticated", `this cluster does not know the token; it may have ${cause}`);
}

export function requireAdministrator(user: UserRecord, toDo: string): void {
  if (!user.admin) throw new HttpRefusal("forbidden", `only an administrator may ${toDo}`);
}

export function requireOwnerOrAdmin(user: UserRecord, job: { id: number; user: string }, part: string): void {
  if (maySeeInside(user, job)) return;
  throw new HttpRefusal(
    "forbidden",
    `job ${job.id} is ${ownerFor(user, job)}'s; only they and administrators may read its ${part}`,
  );
}
