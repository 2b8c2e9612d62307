import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { applyFleet, fleetReaches, statesOf } from "../support/elastic.ts";
import { isAlive, processesOf, signal } from "../support/pids.ts";
import { attemptsOf, eventsOf, needsPostgres, outcome, story, submit, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { Cloud } from "./cloud.ts";

const SMALL = { resources: { cpu: 2 }, blocks: "shared" };

story("instances on their way are counted, and outlive a server killed while it creates them", {}, async (cluster) => {
  const cloud = new Cloud(cluster.sandbox);
  const note = `it's $(touch pwned) "text"`;
  cloud.set("hold");
  await applyFleet(cluster, "cloud", { ...SMALL, nodes: "0..8", provider: cloud.provider, labels: { note } });
  const jobs = [await submit(cluster.admin, { command: ["true"], array: "1-3" })];
  await until(() => cloud.log("created").length === 2);
  jobs.push(await submit(cluster.admin, { command: ["true"] }));
  expect((await cluster.admin.why(jobs[1])).reason).toBe("the fleet cloud is making 2 instances");
  const [first] = cloud.log("created");
  const secret = (await cluster.admin.joinToken("cloud", first)).token.split(".")[2];
  const showing = () => processesOf(cluster.sandbox.dir).filter(({ command }) => command.includes(secret));
  expect(showing()).toEqual([]);

  await cluster.server.kill();
  cloud.clear("hold");
  await until(() => cloud.instances.length === 2);
  await cluster.server.start();
  for (const job of jobs) expect(await outcome(cluster.admin, job)).toBe("succeeded");
  await fleetReaches(cluster, "cloud", ["idle", "idle"]);
  expect(cloud.log("created").sort()).toEqual(cloud.instances);
  expect((await cluster.node(first)).labels.note).toBe(note);
  expect(showing()).toEqual([]);

  await cluster.admin.removeFleet("cloud");
  await fleetReaches(cluster, "cloud", undefined);
  expect([cloud.instances, readdirSync(join(cluster.server.dataDir, "instances"))]).toEqual([[], []]);
});

story("an instance that appears after it was given up on is destroyed, and no stranger is", {}, async (cluster) => {
  const cloud = new Cloud(cluster.sandbox);
  const strangers = ["cloud-999-1", "database"];
  for (const name of strangers) cloud.set(`instances/${name}`);
  cloud.set("hold");
  await applyFleet(cluster, "cloud", { ...SMALL, nodes: "0..1", provider: cloud.provider, join_timeout: "27s" });
  const job = await submit(cluster.admin, { command: ["true"] });
  const late = await until(() => cloud.log("created")[0]);
  cloud.set(`hold.${late}`);
  cloud.clear("hold");

  await cluster.server.restart();
  expect(await outcome(cluster.admin, job)).toBe("succeeded");
  const [{ node: replacement }] = await attemptsOf(cluster.admin, job);
  expect(cloud.log("created")).toEqual([late, replacement]);
  expect(await eventsOf(cluster.admin, "fleet.failed")).toMatchObject([
    { message: expect.stringContaining(`the server stopped while it was creating ${late}`) },
  ]);

  cloud.clear(`hold.${late}`);
  await until(() => cloud.log("destroyed").length > 0);
  expect([cloud.log("destroyed"), cloud.instances]).toEqual([[late], [replacement, ...strangers].sort()]);
  expect((await cluster.admin.nodes()).map(({ name }) => name)).toEqual([replacement]);
});

story("a failing provider backs off and is shown, and what it cannot destroy is not forgotten", {}, async (cluster) => {
  const cloud = new Cloud(cluster.sandbox);
  cloud.set("create.fails", "Error: quota\nexceeded\n");
  await applyFleet(cluster, "cloud", { ...SMALL, nodes: "0..1", provider: cloud.provider });
  const job = await submit(cluster.admin, { command: ["true"] });
  await until(async () => (await eventsOf(cluster.admin, "fleet.failed")).length >= 2);
  const cause = "the create command exited with 7: Error: quota exceeded";
  const [why, fleets] = await Promise.all([cluster.berth("why", String(job)), cluster.berth("fleets")]);
  expect([why.stdout, fleets.stdout]).toEqual([expect.stringContaining(cause), expect.stringContaining(cause)]);

  cloud.clear("create.fails");
  expect(await outcome(cluster.admin, job)).toBe("succeeded");
  const failures = (await eventsOf(cluster.admin, "fleet.failed")).map(({ at }) => Date.parse(at));
  const orders = (await eventsOf(cluster.admin, "fleet.member")).filter(({ to }) => to === "joining");
  expect(orders).toHaveLength(failures.length + 1);
  for (const [index, failedAtMs] of failures.entries())
    expect(Date.parse(orders[index + 1].at) - failedAtMs).toBeGreaterThanOrEqual(2000 * 2 ** index);

  cloud.set("destroy.fails", "locked");
  await cluster.admin.removeFleet("cloud");
  const error = await until(async () => (await cluster.admin.fleets())[0].error);
  expect([error, await statesOf(cluster, "cloud")]).toEqual([
    "the destroy command exited with 1: locked",
    ["destroying"],
  ]);
  cloud.clear("destroy.fails");
  await fleetReaches(cluster, "cloud", undefined);
  expect(cloud.instances).toEqual([]);
});

story("sixteen are created at a time, and a server that is stopped does not break them off", {}, async (c) => {
  const begun = c.sandbox.write("begun", "");
  const pids = () => readFileSync(begun, "utf8").split("\n").filter(Boolean).map(Number);
  const provider = {
    create: ["sh", "-c", 'echo $$ >>"$0"; exec sleep 600', begun],
    list: ["true"],
    destroy: ["true"],
  };
  await applyFleet(c, "cloud", { nodes: 40, provider });
  await until(() => pids().length >= 16);
  signal(pids()[0], "SIGKILL");
  await until(() => pids().length >= 17);
  await c.server.stop();
  await c.server.start();
  expect([pids().length, pids().filter(isAlive).length]).toEqual([17, 16]);
});

describe.runIf(needsPostgres())("on PostgreSQL", () => {
  const postgres = usePostgres();
  const plan = async () => ({ servers: 2, lease: "3s", database: await postgres().createDatabase() });

  story("a standby takes over the instance that a killed leader was creating", plan, async (cluster) => {
    for (const server of cluster.servers) server.options.joinUrls = cluster.urls;
    await Promise.all(cluster.servers.map((server) => server.stop()));
    await Promise.all(cluster.servers.map((server) => server.start()));
    const cloud = new Cloud(cluster.sandbox);
    cloud.set("hold");
    await applyFleet(cluster, "cloud", { ...SMALL, nodes: "0..2", provider: cloud.provider, idle_duration: "1s" });
    const job = await submit(cluster.admin, { command: ["true"] });
    const name = await until(() => cloud.log("created")[0]);

    await (await cluster.leader()).kill();
    cloud.clear("hold");
    expect(await outcome(cluster.admin, job)).toBe("succeeded");
    await fleetReaches(cluster, "cloud", []);
    expect([cloud.log("created"), cloud.log("destroyed"), cloud.instances]).toEqual([[name], [name], []]);
  });
});
