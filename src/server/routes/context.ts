import type { AuthContext } from "../auth/authorizations.ts";
import type { TokenFiles } from "../auth/token-files.ts";
import type { BlobContext } from "../blobs/monitored-blobs.ts";
import type { Tickets } from "../exec/tickets.ts";
import type { FollowContext } from "../follow/stream-reader.ts";
import type { Connections } from "../http/connections.ts";
import type { ProvisioningContext } from "../provisioner/start.ts";
import type { SecretsKey } from "../startup/secrets-key.ts";
import type { ThreadPool } from "../threads/pool.ts";

/** What lasts as long as the server's process. */
export interface ServerContext extends AuthContext, BlobContext, FollowContext, ProvisioningContext {
  /** What one user's uploads may take, and their results, if the operator has said. */
  maxUploadBytes: number | undefined;
  maxResultBytes: number | undefined;
  secretsKey: SecretsKey;
  tokenFiles: TokenFiles;
  tickets: Tickets;
  threads: ThreadPool;
  connections: Connections;
}
