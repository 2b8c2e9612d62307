import { describe, expect } from "vitest";
import type { TestCluster } from "../support/cluster.ts";
import { applyFleet, fleetReaches, statesOf } from "../support/elastic.ts";
import { attemptsOf, needsPostgres, outcome, story, submit, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";

const ANSWER_WITH_NODE =
  'require("http").createServer((_, reply) => reply.end(process.env.BERTH_NODE)).listen(process.env.BERTH_PORT)';

/** The instances share this machine's ports, so each replica is given its own. */
const SERVICE = {
  type: "service",
  name: "web",
  commands: [`exec '${process.execPath}' -e '${ANSWER_WITH_NODE}'`],
  replicas: 4,
  port: "auto",
  resources: { cpu: 4 },
};

const four = (state: string) => Array(4).fill(state);

async function replicasSpreadOverIdleInstances(cluster: TestCluster, blocks: number | string): Promise<void> {
  const { admin, sandbox, servers } = cluster;
  await applyFleet(cluster, "cpu-fleet", { provider: "local", nodes: "0..8", resources: { cpu: 4 }, blocks });
  const earlier = await submit(admin, { command: ["true"], array: "1-4", cpus: 4 });
  expect(await outcome(admin, earlier)).toBe("succeeded");
  await fleetReaches(cluster, "cpu-fleet", four("idle"));
  const instances = (await admin.nodes()).map(({ name }) => name).sort();

  const file = sandbox.write("web.yaml", JSON.stringify(SERVICE));
  const applied = servers.map(({ url }) => cluster.launch(["apply", "-f", file], { env: { BERTH_SERVER: url } }).done);
  for (const { code, stderr } of await Promise.all(applied)) expect(code, stderr).toBe(0);

  for (const { url } of servers) {
    const answered = new Set<string>();
    await until(async () => {
      const response = await fetch(`${url}/services/web/`, {
        headers: { authorization: `Bearer ${cluster.adminToken}` },
      });
      const body = await response.text();
      return response.ok && answered.add(body).size === 4;
    });
    expect([...answered].sort()).toEqual(instances);
  }
  expect((await attemptsOf(admin, "web")).map(({ node }) => node).sort()).toEqual(instances);
  expect(await statesOf(cluster, "cpu-fleet")).toEqual(four("busy"));
}

describe("incident 1: four replicas of four CPUs get one each of four idle instances, and no more are made", () => {
  story("with one block each", {}, (cluster) => replicasSpreadOverIdleInstances(cluster, 1));

  describe.runIf(needsPostgres())("on PostgreSQL", () => {
    const postgres = usePostgres();
    story(
      "with blocks: auto, applied through two servers at once",
      async () => ({ servers: 2, database: await postgres().createDatabase() }),
      (cluster) => replicasSpreadOverIdleInstances(cluster, "auto"),
    );
  });
});
