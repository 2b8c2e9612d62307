import { join } from "node:path";
import type { ElasticSpec } from "../../../model/fleet/spec.ts";

/**
 * Makes and ends one fleet's instances. Every call settles in bounded time, and the message of a rejection is shown
 * to people as the cause.
 */
export interface Provider {
  /** Starts a machine whose agent will join under this name. It is never called twice for one name. */
  create(name: string): Promise<void>;
  /** The names of the instances that exist or are starting. Names that are not this fleet's do no harm. */
  list(): Promise<string[]>;
  /** It may be called again, and for an instance that was never made. */
  destroy(name: string): Promise<void>;
}

export interface ProvidedFleet {
  name: string;
  id: number;
  spec: ElasticSpec;
}

/** What the real providers need of their server. */
export interface ProviderHost {
  /** Tells this cluster from others that use the same cloud account. */
  cluster: string;
  /** URLs, joined by commas. */
  servers: string;
  /** Private to this server. Each instance may have a directory of its name in it. */
  directory: string;
  tokenFor(node: string): string;
}

export function instancesDirectory(serverDataDir: string): string {
  return join(serverDataDir, "instances");
}

/** How an instance's agent is run, apart from where its files are. */
export function agentFlags({ name: fleet, spec }: ProvidedFleet, node: string, servers: string): string[] {
  const labels = Object.entries(spec.labels).map(([key, value]) => `--label=${key}=${value}`);
  return [`--server=${servers}`, `--name=${node}`, `--fleet=${fleet}`, `--blocks=${spec.blocks}`, ...labels];
}
