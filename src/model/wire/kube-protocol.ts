import type { AttemptId } from "../base/ids.ts";
import type { KubeNode, PodFacts, Presence } from "../kube/spec.ts";
import type { ExitReport, Order, ServerMessage, UploadReport } from "./protocol.ts";

/**
 * What a server and `berth kube` say to each other, at `/v1/bridge`. As with an agent, the server speaks first; the
 * bridge then sends all that it sees in `sync`, and each change in `update`. It sends facts as they now stand, never
 * transitions, so any may be repeated or skipped.
 */

export interface KubeSync {
  protocol: number;
  /** Random, and new with each bridge process. */
  bridge: string;
  /** Tells one Kubernetes cluster from another. */
  cluster: string;
  jobPresence: Presence | null;
  nodes: KubeNode[];
  /** Those that are bound or are Berth's to schedule, oldest first. */
  pods: PodFacts[];
}

export interface KubeUpdate {
  nodes: KubeNode[];
  removedNodes: string[];
  pods: PodFacts[];
  /** By uid. */
  removedPods: string[];
  /** Pods that ran Berth's jobs, with their output if it is short. One that is removed without this has lost its attempt. */
  exited: ExitReport[];
  uploads: UploadReport[];
  /** The API server has refused the binding for certain, and the pod was then seen to be unbound. */
  unbound: { attempt: AttemptId; message: string }[];
  /** A disruption budget forbids the eviction. */
  spared: AttemptId[];
}

export type BridgeMessage =
  | ({ type: "sync" } & KubeSync)
  | ({ type: "update" } & KubeUpdate)
  /** Asks why these pods wait, and is answered with `reasons`. */
  | { type: "explain"; uids: string[] }
  | { type: "ping"; sentAt: number };

interface Target {
  attempt: AttemptId;
  uid: string;
  namespace: string;
  name: string;
}

/** Each is safe to repeat, and is repeated after a `sync` that shows it undone. */
export type PodOrder = ({ type: "bind"; node: string } & Target) | ({ type: "evict" } & Target);

/** An agent's orders are for Berth's own jobs: `start` makes a pod, `stop` ends it, and `forget` deletes it. */
export type BridgeOrder = PodOrder | Order;

/** Pods that do not wait are left out. */
export interface PodReason {
  uid: string;
  reason: string;
}

export type ToBridge =
  | Exclude<ServerMessage, { type: "orders" }>
  | { type: "orders"; orders: BridgeOrder[] }
  | { type: "reasons"; reasons: PodReason[] };

/** What a Kubernetes node has in place of its agent's hash, and of its launcher's name. */
export const KUBERNETES = "kubernetes";

/** How many pods one `explain` may ask about. */
export const MOST_EXPLAINED = 100;
