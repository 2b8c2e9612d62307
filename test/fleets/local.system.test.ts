import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { TestCluster } from "../support/cluster.ts";
import { applyFleet, fleetReaches, statesOf } from "../support/elastic.ts";
import { processesOf } from "../support/pids.ts";
import { Sandbox } from "../support/sandbox.ts";
import { attemptsOf, expectClearError, HOUR_MS, inMs, outcome, reaches, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

const FLEET = { provider: "local", nodes: "0..4", resources: { cpu: 2 } };

/** A task that runs until the function is called. */
function gated(cluster: TestCluster, name: string) {
  const command = ["sh", "-c", 'until [ -e "$0" ]; do sleep 0.05; done', cluster.sandbox.path(name)];
  return [command, () => cluster.sandbox.write(name, "")] as const;
}

const nodesOf = async (cluster: TestCluster, job: number) =>
  (await attemptsOf(cluster.admin, job)).map(({ node }) => node).sort();

story("a fleet grows for what fits, reuses what is idle, and shrinks but for what is in use", {}, async (cluster) => {
  const { admin } = cluster;
  expect(await applyFleet(cluster, "pool", FLEET)).toBe("applied the fleet pool, of size 0..4; nodes: none\n");
  const tooLarge = await submit(admin, { command: ["true"], cpus: 3 });
  expect(await statesOf(cluster, "pool")).toEqual([]);

  const [wide, finishWide] = gated(cluster, "wide");
  const first = await submit(admin, { command: wide, array: "1-3" });
  await fleetReaches(cluster, "pool", ["busy", "busy", "busy"]);
  finishWide();
  expect(await outcome(admin, first)).toBe("succeeded");
  const instances = await nodesOf(cluster, first);

  const [long, finishLong] = gated(cluster, "long");
  const second = await submit(admin, { command: long });
  await reaches(admin, second, "running");
  expect(await statesOf(cluster, "pool")).toEqual(["busy", "idle", "idle"]);
  const [working] = await nodesOf(cluster, second);
  const [reserved, spare] = instances.filter((name) => name !== working);
  await admin.reserve({ name: "later", start: inMs(HOUR_MS), durationMs: HOUR_MS, hosts: [reserved] });

  await cluster.server.restart();
  await applyFleet(cluster, "pool", { ...FLEET, idle_duration: "1s" });
  await until(async () => (await statesOf(cluster, "pool")).length === 2);
  const directory = join(cluster.server.dataDir, "instances");
  expect(readdirSync(directory).sort()).toEqual([working, reserved].sort());
  expect(processesOf(join(directory, spare))).toEqual([]);

  await admin.cancelReservation("later");
  await fleetReaches(cluster, "pool", ["busy"]);
  expect((await cluster.berth("fleets")).stdout).toMatch(/^pool +local +active +0\.\.4 +1 busy$/m);
  expect((await cluster.berth("fleet", "remove", "pool")).stdout).toContain("is being removed, with 1 node to go");
  expect((await cluster.berth("fleets", "--nodes")).stdout).toMatch(new RegExp(`^pool +${working} +leaving`, "m"));
  finishLong();
  await fleetReaches(cluster, "pool", undefined);
  expect(await attemptsOf(admin, second)).toMatchObject([{ state: "succeeded" }]);
  expect([await nodesOf(cluster, tooLarge), readdirSync(directory)]).toEqual([[], []]);
  expect(processesOf(directory)).toEqual([]);
});

story("fleets are for administrators to change, and a node's token lets in that node alone", {}, async (cluster) => {
  const spec = { kind: "ssh" as const, hosts: ["h1", "h2"].map((node) => ({ node, hostname: node })) };
  await cluster.admin.applyFleet("lab", spec);
  const ann = await cluster.addUser("ann");
  expect(await ann.fleets()).toMatchObject([{ name: "lab" }]);
  for (const call of [
    () => ann.applyFleet("own", spec),
    () => ann.removeFleet("lab"),
    () => ann.joinToken("lab", "h1"),
  ])
    await expect(call()).rejects.toThrow("only an administrator may");
  await expect(cluster.admin.joinToken("lab", "h3")).rejects.toThrow("the fleet lab has no node h3");
  expectClearError(await cluster.berth("fleet", "remove", "other"), 1, /there is no fleet other/);

  const ambiguous = JSON.stringify({ type: "fleet", name: "pool", ...FLEET, labels: { zone: "a,rack=1" } });
  expect((await cluster.launch(["apply", "-f", "-"], { input: ambiguous }).done).stderr).toMatch(/labels: no key may/);

  const { token, servers } = await cluster.admin.joinToken("lab", "h1");
  expect(servers).toEqual([cluster.server.url]);
  await expect(cluster.client({ token }).nodes()).rejects.toThrow("a join token can neither submit nor read");
  const agent = (name: string, text: string, ...flags: string[]) => {
    const files = [
      "--token-file",
      cluster.sandbox.write(`${name}.token`, text),
      "--data-dir",
      cluster.sandbox.path(name),
    ];
    return cluster.sandbox.launch(["agent", "--server", cluster.urls, "--name", name, ...files, ...flags]).done;
  };
  const altered = token.replace(/(.)(...\.[\w-]+)$/, (_, letter, rest) => (letter === "A" ? "B" : "A") + rest);
  const refused = await Promise.all([agent("h2", token, "--fleet=lab"), agent("own", token), agent("h1", altered)]);
  expectClearError(refused[0], 1, /this token is for another --name or --fleet/);
  expectClearError(refused[1], 1, /this token is for another --name or --fleet/);
  expectClearError(refused[2], 1, /does not know the token/);
  void agent("h1", token, "--fleet=lab");
  await fleetReaches(cluster, "lab", ["idle", "joining"]);
});

story(
  "apply says that instances without root will be closed, until they are opened",
  { openNodes: false },
  async (cluster) => {
    const input = JSON.stringify({ type: "fleet", name: "pool", blocks: 1, ...FLEET });
    const warning = async () => (await cluster.launch(["apply", "-f", "-"], { input }).done).stderr;
    expect(await warning()).toMatch(/only administrators' work.*server as root.*berth node open --fleet pool/);
    await cluster.admin.openNodes({ fleets: ["pool"] });
    expect(await warning()).toBe("");
  },
);

test("berth down leaves no instance, whether it has a task or is only starting", async () => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.destroy());
  const apply = (nodes: number) =>
    sandbox.run(["apply", "-f", "-"], { input: `{type: fleet, name: pool, provider: local, nodes: ${nodes}}` });
  expect(await apply(1)).toMatchObject({ code: 0 });
  const follower = sandbox.launch(["run", "--fleet", "pool", "--", "sh", "-c", "echo $BERTH_NODE; sleep 600"]);
  expect(await until(() => follower.seen.stdout)).toMatch(/^pool-\d+-1$/m);
  expect(await apply(2)).toMatchObject({ code: 0, stdout: expect.stringContaining("1 busy, 1 joining") });
  expect(await sandbox.run(["down"])).toMatchObject({ code: 0 });
  await follower.done;
  expect(processesOf(sandbox.dir)).toEqual([]);
});
