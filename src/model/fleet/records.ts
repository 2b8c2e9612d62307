import type { OpenTo } from "../node/access.ts";
import type { NodeInfo } from "../node/node.ts";
import type { FleetSpec } from "./spec.ts";

/** A host or an instance. Its name is its node's; an instance's is never used again. */
export interface FleetMember {
  name: string;
  /** `leaving`: its node is draining. `destroying`: its node is gone, and its provider has yet to confirm. */
  state: "joining" | "joined" | "leaving" | "destroying";
  sinceMs: number;
  /** Only the leader of the epoch that ordered an instance may create it, so that none is made twice. */
  epoch: number;
}

export interface FleetRecord {
  name: string;
  /** Tells this fleet from an earlier one of the same name: it is the `seq` of its first event. */
  id: number;
  spec: FleetSpec;
  members: FleetMember[];
  removing: boolean;
  /** What each of its nodes is opened to as it joins. */
  openTo?: OpenTo;
  /** Numbers its instances. */
  created: number;
  /** What the last instance to join said of itself, which the next is taken to have too. */
  observed: NodeInfo | null;
  /** The provider's failures since an instance last joined. */
  failure: { count: number; cause: string; retryAtMs: number } | null;
}
