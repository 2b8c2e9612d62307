import type { IncomingMessage } from "node:http";
import type { Hash } from "../../model/ids.ts";
import { KUBERNETES } from "../../model/kube-protocol.ts";
import { ownerFor, owns } from "../../model/ownership.ts";
import type { UserRecord } from "../../model/records.ts";
import type { ClusterIdentity } from "../../model/stored-state.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Decider } from "../decider.ts";
import { isMemberToken } from "../member-tokens.ts";
import { callerOf } from "../sessions/attempt-calls.ts";
import { tokenBehindSession } from "../web/session-tokens.ts";
import { HttpRefusal } from "./errors.ts";

/** Who may read what. Who may change what is for the core to say. */

export function bearerToken(request: IncomingMessage): string {
  refuseAttempts(request);
  const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
  if (token !== undefined) return token;
  throw new HttpRefusal("unauthenticated", "the request has no token; send the header Authorization: Bearer TOKEN");
}

/** What an attempt may do ends with it, so it gets nothing that would last. */
export function refuseAttempts(request: IncomingMessage): void {
  if (callerOf(request)) throw new HttpRefusal("forbidden", "a task's socket neither takes nor gives out tokens");
}

export function holderOf(
  token: string,
  identity: ClusterIdentity,
  decider: Decider,
): UserRecord | "join" | "bridge" | undefined {
  const presented = sha256(token);
  const hash: Hash =
    tokenBehindSession(token, identity, decider.nowMs()) ?? identity.tokenAliases?.[presented] ?? presented;
  if (hash === identity.joinTokenHash || isMemberToken(token, identity)) return "join";
  return hash === identity.bridgeTokenHash ? "bridge" : decider.userByToken(hash);
}

export function authenticateUser(request: IncomingMessage, identity: ClusterIdentity, decider: Decider): UserRecord {
  const caller = callerOf(request);
  if (caller) {
    const owner = decider.attemptOwner(caller.attempt, caller.node);
    if (owner) return owner;
    throw new HttpRefusal("unauthenticated", `attempt ${caller.attempt} does not run on node ${caller.node}`);
  }
  const holder = holderOf(bearerToken(request), identity, decider);
  if (holder === undefined) throw unknownToken();
  if (typeof holder === "object") return holder;
  throw new HttpRefusal(
    "forbidden",
    `a ${holder} token can neither submit nor read; use a user's, such as admin.token`,
  );
}

export function authenticateAgent(request: IncomingMessage, identity: ClusterIdentity, decider: Decider): void {
  const holder = holderOf(bearerToken(request), identity, decider);
  if (holder === undefined) throw unknownToken();
  if (holder !== "join") throw new HttpRefusal("forbidden", "an agent needs the cluster's join.token");
}

export function authenticateBridge(request: IncomingMessage, identity: ClusterIdentity, decider: Decider): void {
  const holder = holderOf(bearerToken(request), identity, decider);
  if (holder === undefined) throw unknownToken();
  if (holder !== "bridge") throw new HttpRefusal("forbidden", "berth kube needs the cluster's bridge.token");
}

/** The name of the node for which an agent speaks. The bridge speaks for every node of Kubernetes. */
export function authenticateNode(request: IncomingMessage, identity: ClusterIdentity, decider: Decider): string {
  const { "berth-node": node, "berth-node-secret": secret } = request.headers;
  const isBridge = holderOf(bearerToken(request), identity, decider) === "bridge";
  if (isBridge && typeof node === "string" && decider.holdsName(node, KUBERNETES)) return node;
  authenticateAgent(request, identity, decider);
  if (typeof node === "string" && typeof secret === "string" && decider.holdsName(node, sha256(secret))) return node;
  throw new HttpRefusal("forbidden", "the headers Berth-Node and Berth-Node-Secret are not those of a joined node");
}

export function unknownToken(): HttpRefusal {
  const message = "this cluster does not know the token; it may have been replaced. Ask an administrator for a new one";
  return new HttpRefusal("unauthenticated", message);
}

export function requireAdministrator(user: UserRecord, toDo: string): void {
  if (!user.admin) throw new HttpRefusal("forbidden", `only an administrator may ${toDo}`);
}

/** Output, commands, environments, items and attempts' messages are inside a job. */
export function maySeeInside(user: UserRecord, job: { id: number; user: string }): boolean {
  return user.admin || owns(user, job);
}

export function requireInsider(user: UserRecord, job: { id: number; user: string }, part: string): void {
  if (maySeeInside(user, job)) return;
  throw new HttpRefusal(
    "forbidden",
    `job ${job.id} is ${ownerFor(user, job)}'s; only they and administrators may read its ${part}`,
  );
}
