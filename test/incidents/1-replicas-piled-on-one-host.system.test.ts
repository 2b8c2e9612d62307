import { get } from "node:https";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import type { Berth } from "../../src/client/index.ts";
import { agentFor } from "../../src/platform/network/dial.ts";
import { needsThat } from "../support/needs.ts";
import { PYTHON_DIRECTORIES } from "../support/ssh/host.ts";
import { needsSshHosts, SERVER_ADDRESS, type Site, useSite } from "../support/ssh/site.ts";
import { attemptsOf, needsPostgres, outcome, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";

/**
 * dstack issue 3683: several placements read the same count of busy blocks, and three of a service's four replicas
 * landed on one of a fleet's four hosts.
 */
const FLEET = `type: fleet
name: cpu-fleet
ssh_config: { user: ops, identity_file: ~/.ssh/id_ed25519, hosts: [host-a, host-b, host-c, host-d] }
`;
const SERVICE = `type: service
name: web
python: 3.12
commands: [python3 -m http.server 8000]
replicas: 4
port: 8000
resources: { cpu: 4 }
`;

const HOSTS = ["host-a", "host-b", "host-c", "host-d"];
const PLANS = Object.fromEntries(HOSTS.map((name) => [name, {}]));

async function request(door: string, token: string, path: string) {
  const url = new URL(`/services/web/${path}`, door);
  const options = { agent: await agentFor(url, token), headers: { authorization: `Bearer ${token}` } };
  return new Promise<{ status?: number; body: string }>((resolve, reject) => {
    const asked = get(url, options, async (reply) => resolve({ status: reply.statusCode, body: await text(reply) }));
    asked.on("error", reject);
  }).finally(() => options.agent.destroy());
}

async function expectOneReplicaOnEachHost(site: Site, admin: Berth, servers: string[]): Promise<void> {
  const token = site.env.BERTH_TOKEN!;
  await until(async () => (await admin.job("web")).service?.ready === 4, { what: "four ready replicas" });
  expect((await attemptsOf(admin, "web")).map(({ node }) => node).sort()).toEqual(HOSTS);
  expect((await admin.nodes()).map(({ used }) => used.cpus)).toEqual([4, 4, 4, 4]);

  for (const [position, server] of servers.entries()) {
    const door = await site.door(server);
    for (let sent = 0; sent < 8; sent++) {
      const reply = await request(door, token, `?through=${position}`);
      expect(reply).toMatchObject({ status: 200, body: expect.stringContaining("Directory listing") });
    }
  }
  // Python notes each request in its output, so every replica has its own word for having answered.
  const { stderr } = await site.must("logs", "web");
  for (const position of servers.keys()) {
    const lines = stderr.split("\n").filter((line) => line.includes(`/?through=${position} `));
    expect(new Set(lines.map((line) => line.split(" ")[0])).size, stderr).toBe(4);
  }
  await site.must("audit");
}

const PYTHON =
  "a python3.12 that any account can run: micromamba create -p DIR -c conda-forge python=3.12, and add DIR/bin to PATH";
const canRun = needsSshHosts() && needsThat(PYTHON_DIRECTORIES.length > 0, PYTHON);

describe.runIf(canRun)("incident 1: four replicas of four CPUs get one each of four SSH hosts", () => {
  describe("with one server", () => {
    const site = useSite(PLANS);
    let server: string;
    let admin: Berth;

    test("from the incident's own two files", async () => {
      server = await site().addServer(`${SERVER_ADDRESS}:7400`);
      admin = await site().client(server);
      const { stdout, stderr } = await site().must("apply", "-f", site().sandbox.write("fleet.yml", FLEET));
      expect(stdout).toBe("applied the fleet cpu-fleet; hosts: 4 joined\n");
      expect(stderr.match(/blocks is not set/g)).toHaveLength(1);
      await site().must("apply", "-f", site().sandbox.write("web.yml", SERVICE));
      await expectOneReplicaOnEachHost(site(), admin, [server]);
    });

    test("with blocks: auto and port: auto, where no port keeps them apart", async () => {
      await site().must("cancel", "web");
      expect(await outcome(admin, "web")).toBe("cancelled");
      const service = SERVICE.replace("port: 8000", "port: auto").replace("8000", "$BERTH_PORT");
      await site().must("apply", "-f", site().sandbox.write("both.yml", `${FLEET}blocks: auto\n---\n${service}`));
      await expectOneReplicaOnEachHost(site(), admin, [server]);
      expect((await admin.nodes()).map(({ blocks }) => blocks)).toEqual(Array(4).fill({ total: 4, used: 4 }));
    });
  });

  describe.runIf(needsPostgres())("with two servers", () => {
    const postgres = usePostgres();
    const site = useSite(PLANS);

    test("when the service is applied through both at once", async () => {
      const { sandbox } = site();
      const database = await site().database(await postgres().createDatabase());
      const flags = ["--database", database, "--blobs", sandbox.path("blobs"), "--lease", "15s"];
      const servers: string[] = [];
      for (const port of [7400, 7401]) servers.push(await site().addServer(`${SERVER_ADDRESS}:${port}`, ...flags));
      await site().must("apply", "-f", sandbox.write("fleet.yml", FLEET));
      for (const name of HOSTS) expect(site().host(name).agent()?.command).toContain(servers.join(","));

      const file = sandbox.write("web.yml", SERVICE);
      await Promise.all(servers.map((server) => site().must("apply", "--server", server, "-f", file)));
      await expectOneReplicaOnEachHost(site(), await site().client(servers[1]!), servers);
    });
  });
});
