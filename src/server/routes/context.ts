import type { Log } from "../../model/base/host.ts";
import type { ClusterIdentity } from "../../model/records/stored-state.ts";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import type { Store } from "../../store/store.ts";
import type { OutputStreams } from "../agents/output-streams.ts";
import type { Authorizations } from "../auth/authorizations.ts";
import type { TokenFiles } from "../auth/token-files.ts";
import type { MonitoredBlobs } from "../blobs/monitored-blobs.ts";
import type { Tickets } from "../exec/tickets.ts";
import type { FollowLimits } from "../follow/limits.ts";
import type { Connections } from "../http/connections.ts";
import type { Leadership } from "../loop/leader.ts";
import type { SecretsKey } from "../startup/secrets-key.ts";
import type { ThreadPool } from "../threads/pool.ts";

/** What lasts as long as the server's process. */
export interface ServerContext {
  store: Store;
  blobs: MonitoredBlobs;
  dataDir: string;
  identity: ClusterIdentity;
  /** Of the cluster's own certificate. */
  fingerprint: string;
  /** Where the agents of fleets reach the cluster. */
  joinUrls: string[];
  /** What one user's uploads may take, and their results, if the operator has said. */
  maxUploadBytes: number | undefined;
  maxResultBytes: number | undefined;
  secretsKey: SecretsKey;
  leadership: Leadership;
  authorizations: Authorizations;
  tokenFiles: TokenFiles;
  streams: OutputStreams;
  followLimits: FollowLimits;
  tickets: Tickets;
  pacer: Pacer;
  threads: ThreadPool;
  connections: Connections;
  log: Log;
}
