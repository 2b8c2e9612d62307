import { expect } from "vitest";
import type { TestCluster } from "./cluster.ts";
import { until } from "./until.ts";

/** `berth apply` of a fleet's file. JSON is YAML. */
export async function applyFleet(cluster: TestCluster, name: string, fields: object): Promise<string> {
  const file = cluster.sandbox.write(`${name}.fleet.yaml`, JSON.stringify({ type: "fleet", name, ...fields }));
  const result = await cluster.berth("apply", "-f", file);
  expect(result.code, result.stderr).toBe(0);
  return result.stdout;
}

/** The states of a fleet's nodes, sorted; undefined once the fleet has gone. */
export async function statesOf(cluster: TestCluster, fleet: string): Promise<string[] | undefined> {
  const view = (await cluster.admin.fleets()).find(({ name }) => name === fleet);
  return view?.nodes.map(({ state }) => state).sort();
}

export async function fleetReaches(cluster: TestCluster, fleet: string, states: string[] | undefined): Promise<void> {
  await until(async () => JSON.stringify(await statesOf(cluster, fleet)) === JSON.stringify(states), {
    what: `the fleet ${fleet} to be ${states ? `[${states}]` : "gone"}`,
  });
}
