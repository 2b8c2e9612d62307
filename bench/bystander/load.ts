import type { HeavyUser } from "./heavy-user.ts";

/** What one user does to a cluster. It runs in a process of its own, and counts what it gets. */
export interface Load {
  /** Whether the user is an administrator. */
  admin?: boolean;
  /** Makes what `run` needs. The bystander is not timed meanwhile, but the daemons' growth counts. */
  prepare?(user: HeavyUser): Promise<void>;
  /** Goes on until `user.timeUp`, and then ends what it has started. */
  run(user: HeavyUser): Promise<void>;
}

export const HEAVY_USER = "heavy";

/** No node has this label. Work that asks for it burdens the server, and leaves the node's CPUs to the bystander. */
export const NOWHERE = { pool: "none" };

/** What the load's process is told. */
export interface LoadPlan {
  name: string;
  url: string;
  token: string;
  dataDir: string;
  /** Scales the preparation. It is 1 except in a quick run. */
  share: number;
}

export type ToLoad = { type: "prepare"; plan: LoadPlan } | { type: "run"; forMs: number };

/** How often the load had each outcome. */
export type Tally = Record<string, number>;

export type FromLoad = { type: "done" } | { type: "tally"; tally: Tally } | { type: "failed"; message: string };
