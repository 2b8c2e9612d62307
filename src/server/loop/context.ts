import type { Log } from "../../model/base/host.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import type { Store } from "../../store/store.ts";
import type { Leadership } from "./leader.ts";

/** What every part of a server is given. A part that needs more extends it. */
export interface BaseContext {
  store: Store;
  identity: ClusterIdentity;
  /** Of the cluster's own certificate. */
  fingerprint: string;
  leadership: Leadership;
  log: Log;
}
