import type { IncomingMessage, ServerResponse } from "node:http";
import type { ClusterIdentity } from "../../model/stored-state.ts";
import { sha256 } from "../../platform/hash.ts";
import { deriveSecret } from "../../platform/tokens.ts";
import { bearerToken } from "../http/access.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Services } from "../services.ts";
import type { Metrics } from "./metrics.ts";

export const METRICS_PATH = "/metrics";

/** Only the leader knows the users. Any server can check this token, even while the database is away. */
export function metricsToken(identity: ClusterIdentity): string {
  return `berth.metrics.${deriveSecret(identity.privateKey, "metrics")}`;
}

/** Nothing is loaded or measured before the first scrape, so a cluster that nobody watches pays nothing. */
export class MetricsEndpoint {
  private metrics: Promise<Metrics> | undefined;

  constructor(private readonly services: Services) {}

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (sha256(bearerToken(request)) !== sha256(metricsToken(this.services.identity)))
      throw new HttpRefusal("unauthenticated", "/metrics takes the metrics.token from a server's data directory");
    this.metrics ??= import("./metrics.ts").then(({ Metrics }) => new Metrics(this.services));
    const { contentType, text } = await (await this.metrics).scrape();
    response.setHeader("content-type", contentType).end(text);
  }
}
