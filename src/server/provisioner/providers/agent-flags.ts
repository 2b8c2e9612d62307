import type { ProvidedFleet } from "./provider.ts";

/** How an instance's agent is run, apart from where its files are. */
export function agentFlags({ name: fleet, spec }: ProvidedFleet, node: string, servers: string): string[] {
  const labels = Object.entries(spec.labels).map(([key, value]) => `--label=${key}=${value}`);
  return [`--server=${servers}`, `--name=${node}`, `--fleet=${fleet}`, `--blocks=${spec.blocks}`, ...labels];
}
