import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { ask, deploy, openEcho, SteadyLoad, serviceSpec, settled } from "../support/services.ts";
import { attemptsOf, eventsOf, needsPostgres, nodeReaches, outcome, story, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";

const urlOf = (server, name) => `${server.url}/services/${name}/`;
const distinct = (answers, field) => [...new Set(answers.map((answer) => answer[field]))].sort();

async function rollsOutUnderLoad(c, server) {
  await deploy(c.admin, "rolling", { replicas: 2 });
  const load = new SteadyLoad(urlOf(server, "rolling"));
  expect(distinct(await load.more(), "version")).toEqual(["1"]);
  await deploy(c.admin, "rolling", { replicas: 2, env: { VERSION: "2" } });
  const later = await load.more();
  expect(await load.stop()).toEqual([]);
  expect([distinct(later, "version"), distinct(later, "node")]).toEqual([["2"], ["n1", "n2"]]);
}

describe("on two nodes", () => {
  const c = new TestCluster();
  const url = (name) => urlOf(c.server, name);
  beforeAll(() => c.start({ agents: { n1: { cpus: 1 }, n2: { cpus: 1 } } }));
  afterEach(async () => {
    for (const { id } of await c.admin.jobs({ live: true })) {
      await c.admin.cancel(id);
      expect(await outcome(c.admin, id)).toBe("cancelled");
    }
  });
  afterAll(async () => {
    const audit = await c.admin.audit().finally(() => c.destroy());
    expect(audit.violations).toEqual([]);
  });

  test("a rolling update under steady load fails no request", () => rollsOutUnderLoad(c, c.server));

  test("an old replica gets no new request, and is stopped only when its last has been answered", async () => {
    await deploy(c.admin, "web");
    const echo = await openEcho(url("web"));
    await c.admin.submit(serviceSpec("web", { env: { VERSION: "2" } }));
    await until(async () => (await c.admin.job("web")).service.updated === 1);
    for (let n = 0; n < 5; n++) expect((await ask(url("web"))).json().version).toBe("2");
    expect(await echo.say("still here")).toBe("still here");
    expect((await attemptsOf(c.admin, "web")).map(({ state }) => state)).toEqual(["running", "running"]);
    expect(await echo.end()).toBe(true);
    await settled(c.admin, "web", 1);
  });

  test("a version that never gets ready leaves the old one serving", async () => {
    await deploy(c.admin, "web");
    const load = new SteadyLoad(url("web"));
    await c.admin.submit(serviceSpec("web", { startupTimeoutMs: 1000, env: { VERSION: "2", NEVER_READY: "1" } }));
    await until(async () => (await c.admin.why("web")).reason.includes("not ready within 1s"));
    await load.more();
    expect(await load.stop()).toEqual([]);
    expect(distinct(load.answers, "version")).toEqual(["1"]);
    await deploy(c.admin, "web", { env: { VERSION: "3" } });
    expect((await ask(url("web"))).json().version).toBe("3");
  });

  test("on a full cluster a rollout waits, and with rollout: replace it stops a replica first", async () => {
    await deploy(c.admin, "full", { replicas: 2 }, { cpus: 1 });
    const load = new SteadyLoad(url("full"));
    const next = { replicas: 2, env: { VERSION: "2" } };
    await c.admin.submit(serviceSpec("full", next, { cpus: 1 }));
    expect((await c.admin.why("full")).suggestions.join()).toContain("rollout: replace");
    await deploy(c.admin, "full", { ...next, rollout: "replace" }, { cpus: 1 });
    expect(distinct(await load.more(), "version")).toEqual(["2"]);
    expect(await load.stop()).toEqual([]);
  });

  test("a replica that exits starts again, after a pause that doubles", async () => {
    await c.admin.submit(serviceSpec("crash", {}, { command: ["sh", "-c", "exit 3"] }));
    const ended = async () => (await attemptsOf(c.admin, "crash")).filter((attempt) => attempt.endedAt);
    await until(async () => (await ended()).length >= 3);
    const [first, second, third] = await ended();
    const pauseMs = (before, after) => Date.parse(after.endedAt) - Date.parse(before.endedAt);
    expect(pauseMs(first, second)).toBeGreaterThanOrEqual(1000);
    expect(pauseMs(second, third)).toBeGreaterThanOrEqual(2000);
    expect(third.exitCode).toBe(3);
  });

  test("a replica that stays unhealthy is replaced, and a request waits for its successor", async () => {
    await deploy(c.admin, "sick", { unhealthyTimeoutMs: 300 });
    const { pid } = (await ask(`${url("sick")}sicken`)).json();
    await until(async () => (await attemptsOf(c.admin, "sick"))[0].reason === "unhealthy");
    expect((await ask(url("sick"), { method: "POST", body: "kept" })).json().pid).not.toBe(pid);
  });

  test("a drain starts a replica elsewhere before it stops the one that is there", async () => {
    await deploy(c.admin, "moving");
    const load = new SteadyLoad(url("moving"));
    const [{ node }] = await load.more();
    await c.admin.drainNode(node);
    await nodeReaches(c, node, "drained");
    expect(distinct(await load.more(), "node")).not.toContain(node);
    expect(await load.stop()).toEqual([]);
    const [old, moved] = await attemptsOf(c.admin, "moving");
    expect(moved.startedAt < old.endedAt).toBe(true);
    await c.admin.undrainNode(node);
  });

  test("autoscaling goes from zero, up with the load, and back to zero", async () => {
    const scaling = { targetRps: 2, windowMs: 1000, upDelayMs: 0, downDelayMs: 0 };
    await deploy(c.admin, "elastic", { replicas: { min: 0, max: 2 }, scaling });
    expect((await ask(`${url("elastic")}slow`, { method: "POST", body: "first" })).status).toBe(200);
    const load = new SteadyLoad(url("elastic"));
    await until(async () => distinct(await load.more(), "pid").length === 2);
    expect(await load.stop()).toEqual([]);
    await settled(c.admin, "elastic", 0);
    const steps = (await eventsOf(c.admin, "service.scaled")).map(({ to }) => to);
    expect([steps[0], Math.max(...steps), steps.at(-1)]).toEqual([1, 2, 0]);
  });
});

// A paused agent is to the server as a machine without power: its connections stay open, and say nothing.
for (const fault of ["killNode", "pause"]) {
  const plan = { nodeTimeout: "5s", agents: { n1: {}, n2: {} } };
  story(`${fault} under load fails only what the node held and cannot be sent twice`, plan, async (c) => {
    await deploy(c.admin, "web", { replicas: 2 });
    const url = urlOf(c.server, "web");
    const streams = [await openEcho(url), await openEcho(url)];
    const load = new SteadyLoad(url);
    expect(distinct(await load.more(), "node")).toEqual(["n1", "n2"]);
    await c.agent("n1")[fault]();
    await nodeReaches(c, "n1", "lost");
    await settled(c.admin, "web", 2);
    const later = await load.more();
    const failures = await load.stop();
    expect([distinct(later, "node"), distinct(later, "pid").length]).toEqual([["n2"], 2]);
    expect(failures.filter(({ method }) => method !== "POST")).toEqual([]);
    expect(failures.length, "one for each caller that posts").toBeLessThanOrEqual(2);
    const heard = await Promise.all(streams.map((stream) => stream.say("alive").catch(() => "cut")));
    expect(heard.sort()).toEqual(["alive", "cut"]);
  });
}

describe.runIf(needsPostgres())("two servers on PostgreSQL", () => {
  const postgres = usePostgres();
  const plan = async () => ({
    servers: 2,
    lease: "30s",
    database: await postgres().createDatabase(),
    agents: { n1: {}, n2: {} },
  });

  story("a rollout through the standby fails no request, and the replicas outlive the leader", plan, async (c) => {
    const leader = await c.leader();
    const standby = c.servers.find((server) => server !== leader);
    await rollsOutUnderLoad(c, standby);
    const before = await attemptsOf(c.admin, "rolling");
    await leader.stop();
    await c.leader([standby]);
    expect((await ask(urlOf(standby, "rolling"), { method: "POST" })).json().version).toBe("2");
    expect((await attemptsOf(c.admin, "rolling")).map(({ id }) => id)).toEqual(before.map(({ id }) => id));
  });
});
