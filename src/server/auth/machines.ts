import type { IncomingMessage } from "node:http";
import type { JoinProof } from "../../model/base/credentials.ts";
import type { Hash } from "../../model/base/ids.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import { KUBERNETES } from "../../model/wire/kube-protocol.ts";
import { sha256 } from "../../platform/hash.ts";
import { callerOf } from "../http/api-relay.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Exchange } from "../http/relay.ts";
import type { Leader } from "../loop/leader.ts";
import type { AuthContext } from "./authorizations.ts";
import { isClusterToken, subjectOf } from "./cluster-tokens.ts";
import { bearerToken, holderOf, unknownToken } from "./users.ts";

/** How agents and the bridge are known. A join token only gets a node its name; from then on its secret is enough. */

/** A task's socket does not carry a node's credential, even if the task has come by it. */
export function nodeSecretHash(request: IncomingMessage): Hash | undefined {
  const secret = request.headers["berth-node-secret"];
  return typeof secret === "string" && !callerOf(request) ? sha256(secret) : undefined;
}

function namedNode({ headers }: IncomingMessage): string {
  return headers["berth-node"]?.toString() ?? "";
}

export function isJoinedNode(request: IncomingMessage, leader: Leader): boolean {
  const secretHash = nodeSecretHash(request);
  return secretHash !== undefined && leader.holdsName(namedNode(request), secretHash);
}

/** Lets an agent say hello. Returns the join token that it has shown, which a node that has joined does not need. */
export function authenticateAgent(
  request: IncomingMessage,
  identity: ClusterIdentity,
  leader: Leader,
): JoinProof | null {
  if (isJoinedNode(request, leader)) return null;
  const token = bearerToken(request);
  const seeds = leader.lookups.tokenSeeds();
  if (isClusterToken(token, "join", identity, seeds)) return { token: "cluster", seed: seeds.join };
  const subject = subjectOf(token, identity);
  if (subject !== undefined) return { token: "node", subject };
  if (holderOf(token, identity, leader) === undefined) throw unknownToken(token);
  throw new HttpRefusal("forbidden", "an agent needs the cluster's join.token");
}

export function authenticateBridge(request: IncomingMessage, identity: ClusterIdentity, leader: Leader): void {
  const token = bearerToken(request);
  const holder = holderOf(token, identity, leader);
  if (holder === undefined) throw unknownToken(token);
  if (holder !== "bridge") throw new HttpRefusal("forbidden", "berth kube needs the cluster's bridge.token");
}

function authenticateNode(request: IncomingMessage, identity: ClusterIdentity, leader: Leader): string {
  const node = namedNode(request);
  if (isJoinedNode(request, leader)) return node;
  const token = bearerToken(request);
  const holder = holderOf(token, identity, leader);
  if (holder === "bridge" && leader.holdsName(node, KUBERNETES)) return node;
  if (holder === undefined) throw unknownToken(token);
  throw new HttpRefusal("forbidden", "the headers Berth-Node and Berth-Node-Secret are not those of a joined node");
}

/** The name of the node for which a request speaks. The bridge speaks for every node of Kubernetes. */
export function admitNode(exchange: Exchange, { identity, authorizations }: AuthContext, leader: Leader): string {
  const check = (now: Leader): string => authenticateNode(exchange.request, identity, now);
  const node = check(leader);
  authorizations.issue(exchange, check);
  return node;
}
