import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import type { Berth } from "../../../src/client/index.ts";
import { needs } from "../../support/needs.ts";
import { needsSshHosts, SERVER_ADDRESS, useSite } from "../../support/ssh/site.ts";
import { until } from "../../support/until.ts";
import { holdOn, runOn } from "./tasks.ts";

const TAKE_OVER = ["--take-over"];

/** Each test goes on from the last. */
describe.runIf(needsSshHosts() && needs("sudo", "apt-get install sudo"))("a host of one cluster", () => {
  const site = useSite({ n1: { sudo: "free" }, n2: { boot: [] }, n3: { sudo: "free" } });
  const host = (name: string) => site().host(name);
  let first: Cluster;
  let second: Cluster;

  interface Cluster {
    env: Record<string, string>;
    admin: Berth;
  }

  function use(env: Record<string, string>): void {
    for (const name of Object.keys(site().env)) delete site().env[name];
    Object.assign(site().env, env);
  }

  async function addCluster(port: number): Promise<Cluster> {
    use({});
    const server = await site().addServer(`${SERVER_ADDRESS}:${port}`, "--node-timeout", "5m");
    return { env: { ...site().env }, admin: await site().client(server) };
  }

  function apply({ env }: Pick<Cluster, "env">, config: object, flags: string[] = [], fields = {}) {
    use(env);
    return site().applyFleet(config, fields, { flags });
  }

  const connected = async ({ admin }: Cluster) =>
    (await admin.nodes()).filter((node) => node.connected).map(({ name }) => name);

  beforeAll(async () => {
    first = await addCluster(7400);
    second = await addCluster(7401);
    expect((await apply(first, { hosts: ["n1", "n2"] })).outcomes).toEqual({ n1: "joined", n2: "joined" });
  });

  test.each<[string, object]>([
    ["the same login", {}],
    ["another name", { name: "alias" }],
    ["another account", { user: "ann" }],
    ["sudo", { sudo: true }],
  ])("is not taken by another with %s", async (_, fields) => {
    const release = await holdOn(first.admin, host("n1"));
    const { code, stderr, outcomes } = await apply(second, { hosts: [{ hostname: "n1", ...fields }] });
    expect([code, ...Object.values(outcomes)], stderr).toEqual([1, "other-cluster"]);
    expect(stderr).toMatch(/belongs to another cluster \(ops's agent, .* for https:\/\/10.2.0.1:7400\).*--take-over/);
    expect(await second.admin.nodes()).toEqual([]);
    await release();
  });

  test("is not taken while its agent is down, nor by a local cluster", async () => {
    await host("n2").reboot();
    use({});
    await site().must("up");
    const { stderr, outcomes } = await apply({ env: {} }, { hosts: ["n1", "n2"] });
    expect(outcomes, stderr).toEqual({ n1: "other-cluster", n2: "other-cluster" });
    expect(readdirSync(site().sandbox.path("home/berth/tunnels")).filter((file) => file.endsWith(".tunnel"))).toEqual(
      [],
    );
    await site().must("down");
    expect((await apply(first, { hosts: ["n1", "n2"] })).outcomes).toEqual({ n1: "unchanged", n2: "restarted" });
  });

  test("stays with it if the one that takes it over cannot start an agent", async () => {
    const { outcomes } = await apply(second, { hosts: ["n2"] }, TAKE_OVER, { env: { BERTH_AGENT_CPUS: "many" } });
    expect(outcomes).toEqual({ n2: "set-up-failed" });
    expect(await runOn(first.admin, host("n2"), "echo up")).toBe("up\n");
  });

  test("is taken on purpose, by its own account or by root", async () => {
    const { stderr, outcomes } = await apply(second, { hosts: [{ hostname: "n1", sudo: true }, "n2"] }, TAKE_OVER);
    expect(outcomes, stderr).toEqual({ n1: "joined", n2: "joined" });
    expect(stderr.match(/n\d(?= was taken from another cluster)/g)?.sort()).toEqual(["n1", "n2"]);
    await until(async () => (await connected(first)).length === 0);
    expect(await connected(second)).toEqual(["n1", "n2"]);
    expect(host("n1").directory()).toBeUndefined();
    expect(await host("n1").sh("cat /run/boot/ops.crontab")).toBe("");
    const back = await apply(first, { hosts: ["n1", "n2"] });
    expect(back.outcomes).toEqual({ n1: "other-cluster", n2: "other-cluster" });
  });

  test("works for both if an account that cannot end the other's agent insists, and both can apply again", async () => {
    const { stderr, outcomes } = await apply(first, { hosts: ["n1"] }, TAKE_OVER);
    expect(outcomes, stderr).toEqual({ n1: "joined" });
    expect(stderr).toMatch(/n1 also works for another cluster \(root's agent.*\/remove` under that account ends it/);
    expect((await apply(first, { hosts: ["n1"] })).outcomes).toEqual({ n1: "unchanged" });
    expect((await apply(second, { hosts: ["n1"], sudo: true })).outcomes).toEqual({ n1: "unchanged" });
  });

  test("is known by an agent that was started by hand, but not by someone's local cluster", async () => {
    const asOnHost = (script: string) =>
      site().head.sh('ssh -o StrictHostKeyChecking=accept-new root@n3 "$1" </dev/null', script);
    const berth = `node ${site().sandbox.program}`;
    const token = readFileSync(site().sandbox.path(`server-${SERVER_ADDRESS}:7400/join.token`), "utf8").trim();
    const flags = `--server ${first.env.BERTH_SERVER} --token-file token --data-dir data --name by-hand`;
    await asOnHost(`set -e; ${berth} up; echo ${token} >token; ${berth} agent ${flags} >log 2>&1 & echo $! >pid`);
    await until(async () => (await connected(first)).includes("by-hand"));
    const { stderr, outcomes } = await apply(second, { hosts: ["n3"] }, [], { name: "more" });
    expect(outcomes, stderr).toEqual({ n3: "other-cluster" });
    expect(stderr).toMatch(/root's agent, process \d+, for https:\/\/10.2.0.1:7400/);

    await asOnHost("kill $(cat pid)");
    await until(async () => !(await connected(first)).includes("by-hand"));
    expect((await apply(second, { hosts: ["n3"] }, [], { name: "more" })).outcomes).toEqual({ n3: "joined" });
  });

  test("still belongs to that cluster after a restore at another address", async () => {
    use(second.env);
    await site().must("backup", "second.backup");
    use({});
    await site().must("restore", "second.backup", "--data-dir", `server-${SERVER_ADDRESS}:7402`);
    const restored = await addCluster(7402);
    const { stderr, outcomes } = await apply(restored, { hosts: ["n3"] }, [], { name: "more" });
    expect(outcomes, stderr).toEqual({ n3: "updated" });
    expect(await runOn(restored.admin, host("n3"), "echo up")).toBe("up\n");
  });
});
