import type { Blocks } from "../../model/fleet-spec.ts";
import type { FailureKind } from "./failure.ts";
import type { Identity } from "./layout.ts";

/** How a host gets to its cluster. */
export interface Way {
  servers: string[];
  /** The servers are on the applying machine's loopback, and are reached through a tunnel. */
  tunnelled: boolean;
}

/** What the applying machine asks of a host. It travels as JSON on standard input, where no process list shows it. */
export interface Installation extends Identity, Way {
  fleet: string;
  token: string;
  blocks: Blocks;
  env: Record<string, string>;
  labels?: Record<string, string>;
  internalIp: string | null;
  network: string | null;
  /** As the cluster sees the node. */
  seen: "absent" | "idle" | "busy";
}

/** `updated`: the same release with other settings. */
export type Change = "joined" | "upgraded" | "updated" | "restarted" | "unchanged";

export interface Installed {
  change: Change;
  warnings: string[];
}

export type Reply = Installed | { failure: FailureKind; message: string };
