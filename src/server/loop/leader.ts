import type { Cluster, Observation } from "../../core/cluster.ts";
import type { Reader } from "../../core/reader.ts";
import type { JoinProof } from "../../model/base/credentials.ts";
import type { Cancel, Link, Peer } from "../../model/base/host.ts";
import type { Hash } from "../../model/base/ids.ts";
import { type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import type { Changes, Content } from "../../model/records/stored-state.ts";
import type { BridgeMessage, ToBridge } from "../../model/wire/kube-protocol.ts";
import type { AgentMessage, Order, ServerMessage } from "../../model/wire/protocol.ts";
import type { Reply, Request, RequestType } from "../../model/wire/requests.ts";
import type { NodeLimits } from "./node-limits.ts";

export interface Envelope<Type extends RequestType = RequestType> {
  /** The authenticated user's name. */
  caller: string;
  /** The client's own key, and a hash of what it sent. A repeat gets the first answer. */
  key: string;
  fingerprint: Hash;
  request: Request<Type>;
  /** What a submission refers to by hash. */
  contents?: Content[];
  /** Called just before the request is decided, since its credential may have ended while it waited. */
  recheck?(): Refused | undefined;
  /** And those of its contents that are in the store already. */
  staged?: Hash[];
}

/** How the rest of a leading server reaches the core. Every answer comes after the commit of all that it reflects. */
export interface Leader {
  readonly epoch: number;
  /** For authentication. These answer at once from memory, which may be one commit ahead of the store. */
  readonly lookups: Pick<
    Cluster,
    "userByToken" | "userNamed" | "userCount" | "tokenSeeds" | "joinSubject" | "removalOf" | "attemptOwner"
  >;
  observe(observation: Observation): void;
  /** Never rejects: a lost lease or a failed commit is an `unavailable` or `storage_full` refusal. */
  request<Type extends RequestType>(envelope: Envelope<Type>): Promise<Result<Reply<Type>>>;
  read<T>(query: (reader: Reader) => T): Promise<Result<T>>;
  /** Notes that a user is active, so that other users' work is throttled in their favour. */
  notice(user: string): void;

  /** Takes an authenticated agent's connection, whose messages have been checked for form. */
  connect(link: Link<ServerMessage>, proof: JoinProof | null): Peer<AgentMessage>;
  /** The same for `berth kube`. */
  connectBridge(link: Link<ToBridge>): Peer<BridgeMessage>;
  /** Whether the agent with this secret holds that node's name. */
  holdsName(node: string, secretHash: Hash): boolean;
  /** Asks a node for output, or for a tunnel. False if it is not connected. */
  requestStream(
    node: string,
    order: Extract<Order, { type: "stream" | "tunnel" | "awaited" | "killSession" }>,
  ): boolean;
  /** What users may have open on a node, if it is connected. */
  limitsOf(node: string): NodeLimits | undefined;
  /** Tells of each commit, which must not be changed or kept, and once with null when this epoch has ended. */
  watch(listener: (changes: Changes | null) => void): Cancel;
  nowMs(): number;
}

/** Where a server stands. A leader serves one epoch; after a failed commit there is a new one. */
export type Role =
  | { role: "leader"; leader: Leader }
  | { role: "standby"; leaderUrl: string }
  /** Starting, loading, or cut off from the store. */
  | { role: "none"; code: "unavailable" | "storage_full"; reason: string };

export interface Leadership {
  current(): Role;
  /** Tells of each change of role. */
  watch(listener: (role: Role) => void): Cancel;
  /** Finishes the commit under way and gives up the lease. */
  stop(): Promise<void>;
}

export const NOT_LEADING = refuse("unavailable", "this server no longer leads; try again");

export function currentLeader(leadership: Pick<Leadership, "current">): Leader | undefined {
  const role = leadership.current();
  return role.role === "leader" ? role.leader : undefined;
}

/** Gives each leader a value of its own, which is made on first use. */
export function perLeader<T>(create: (leader: Leader) => T): (leader: Leader) => T {
  const values = new WeakMap<Leader, T>();
  return (leader) => values.get(leader) ?? (values.set(leader, create(leader)).get(leader) as T);
}
