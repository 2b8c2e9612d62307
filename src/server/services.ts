import type { Log } from "../model/host.ts";
import type { ClusterIdentity } from "../model/stored-state.ts";
import type { Pacer } from "../platform/pacer.ts";
import type { Store } from "../store/store.ts";
import type { OutputStreams } from "./agents/output-streams.ts";
import type { Passes } from "./credentials/passes.ts";
import type { TokenFiles } from "./credentials/token-files.ts";
import type { Leadership } from "./decider.ts";
import type { MonitoredBlobs } from "./files/monitored-blobs.ts";
import type { FeedShares } from "./follow/feed-shares.ts";
import type { Connections } from "./http/connections.ts";
import type { SecretsKey } from "./secrets-key.ts";
import type { Tickets } from "./sessions/tickets.ts";
import type { Threads } from "./threads.ts";

/** What lasts as long as the server's process. */
export interface Services {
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
  passes: Passes;
  tokenFiles: TokenFiles;
  streams: OutputStreams;
  feeds: FeedShares;
  tickets: Tickets;
  pacer: Pacer;
  threads: Threads;
  connections: Connections;
  log: Log;
}
