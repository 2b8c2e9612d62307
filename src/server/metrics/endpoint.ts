import type { IncomingMessage, ServerResponse } from "node:http";
import { sha256 } from "../../platform/hash.ts";
import { metricsToken } from "../auth/cluster-tokens.ts";
import type { TokenFiles } from "../auth/token-files.ts";
import { bearerToken } from "../auth/users.ts";
import type { BlobContext } from "../blobs/monitored-blobs.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Metrics } from "./metrics.ts";

export const METRICS_PATH = "/metrics";

/** Nothing is loaded or measured before the first scrape, so a cluster that nobody watches pays nothing. */
export class MetricsEndpoint {
  private metrics: Promise<Metrics> | undefined;

  constructor(private readonly context: BlobContext & { tokenFiles: TokenFiles }) {}

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { identity, tokenFiles } = this.context;
    // Only the leader knows the users. Any server can check this token, even while the database is away.
    if (sha256(bearerToken(request)) !== sha256(metricsToken(identity, tokenFiles.seeds)))
      throw new HttpRefusal(
        "unauthenticated",
        "/metrics takes the current metrics.token from a server's data directory",
      );
    this.metrics ??= import("./metrics.ts").then(({ Metrics }) => new Metrics(this.context));
    const { contentType, text } = await (await this.metrics).scrape();
    response.setHeader("content-type", contentType).end(text);
  }
}
