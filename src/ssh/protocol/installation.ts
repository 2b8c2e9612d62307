import type { Blocks } from "../../model/fleet/spec.ts";
import type { FailureKind } from "./failure.ts";
import type { Identity } from "./layout.ts";

/** How a host gets to its cluster. */
export interface ServerAccess {
  servers: string[];
  /** The servers are on the applying machine's loopback, and are reached through a tunnel. */
  tunnelled: boolean;
}

/** What root cannot see of the login that called sudo. */
export interface Sudoer {
  /** Its directory, where a tunnel ends: sshd makes the socket with the login's rights. */
  base: string;
  /** Those of its variables that sudo drops, and that are as good for root's agent. */
  variables: Record<string, string>;
}

/** What the applying machine asks of a host. It travels as JSON on standard input, where no process list shows it. */
export interface Installation extends Identity, ServerAccess {
  fleet: string;
  token: string;
  blocks: Blocks;
  env: Record<string, string>;
  labels?: Record<string, string>;
  internalIp: string | null;
  network: string | null;
  /** As the cluster sees the node. */
  seen: "absent" | "idle" | "busy";
  /** What to do if the host has agents of other clusters, and none of this one. `remove` holds in either case. */
  others: "refuse" | "leave" | "remove";
  /** Every URL of this cluster, by which to know an agent of its own that was started by hand. */
  urls: string[];
  /** Set if root installs the agent for a login that has called sudo. */
  sudoer?: Sudoer;
}

/** `updated`: the same release with other settings. `switched`: from the login's account to root's, or back. */
export type Change = "joined" | "upgraded" | "updated" | "switched" | "restarted" | "unchanged";

export interface Installed {
  change: Change;
  warnings: string[];
}

export type Reply = Installed | { failure: FailureKind; message: string };

/** For an agent that gives its node to another account's: it is suspended, and then resumed or removed. */
export type HandoverStep = "suspend" | "resume" | "finish";
