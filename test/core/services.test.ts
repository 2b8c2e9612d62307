import { describe, expect, test } from "vitest";
import { at, ms, scenario } from "./scenario.ts";

const apply = (c, replicas, version = "v1", service = {}, spec = {}) =>
  c.submit("a", {
    name: "web",
    command: [version],
    service: { port: "auto", replicas: { min: replicas, max: replicas }, ...service },
    ...spec,
  });
const route = (c) => c.cluster.routes()[0];
const nodesOf = (c) =>
  route(c)
    .replicas.map(({ node }) => node)
    .sort();
const versions = (c) =>
  c
    .attempts(1)
    .filter(({ endedAtMs }) => endedAtMs === null)
    .map(({ replica }) => replica.version)
    .sort();

/** Plays the proxy and the agents for the replicas that are being retired. */
function letGo(c) {
  for (const attempt of route(c).retiring) c.observe({ type: "quiet", attempt });
  return c.obey();
}

function cluster(nodes, node = { cpus: 4 }) {
  const c = scenario();
  for (let n = 1; n <= nodes; n++) c.join(`n${n}`, node);
  return c;
}

describe("placement", () => {
  test.each([
    ["one block", { cpus: 4, blocks: 1 }, 8000, 1],
    ["a block for each CPU", { cpus: 4, blocks: 4 }, "auto", 4],
    ["room for all four", { cpus: 16 }, "auto", 4],
  ])("four replicas go to four hosts with %s", (_, node, port, cpus) => {
    const c = cluster(4, node).queues([{ name: "default", nodeOrder: "pack" }]);
    expect(nodesOf(c.health(apply(c, 4, "v1", { port }, { cpus })))).toEqual(["n1", "n2", "n3", "n4"]);
  });

  test("a fixed port is taken once on a node, and automatic ones differ", () => {
    const c = cluster(1);
    const fixed = apply(c, 2, "v1", { port: 8000 });
    const auto = apply(c, 2, "v1", {}, { name: "other" });
    expect(c.why(fixed).reason).toContain("port 8000 is taken");
    expect(new Set(c.running().map(({ port }) => port)).size).toBe(3);
    expect(c.running({ job: auto })).toHaveLength(2);
  });

  test("two clusters that share a host do not begin with the same automatic port", () => {
    const ports = ["one", "another"].map((incarnation) => {
      const c = scenario().restart(incarnation).join("n1");
      apply(c, 1);
      return c.running()[0].port;
    });
    expect(ports[0]).not.toBe(ports[1]);
  });

  test("a task takes the fewest blocks that cover it, with their GPUs", () => {
    const c = cluster(1, { cpus: 16, memory: 64, gpus: 4, blocks: 4 });
    c.submit("a", { cpus: 1, memory: 17 });
    c.submit("a", { array: 3 });
    expect(c.running().map(({ gpus }) => `${gpus}`)).toEqual(["0,1", "2", "3"]);
    expect(c.node("n1").blocks).toEqual({ total: 4, used: 4 });
  });

  test("nothing is held for a job that would be waiting for a service to end", () => {
    const c = cluster(1);
    apply(c, 1);
    expect(c.why(c.submit("b", { cpus: 4 })).hold).toEqual([]);
    expect(c.running({ job: c.submit("b", { array: 3 }) })).toHaveLength(3);
  });

  test("an image needs a node with a runtime, and the warning mentions the way out", () => {
    const c = cluster(1);
    const { job, warnings } = c.trySubmit("a", { container: { image: "busybox" } }).value;
    expect(warnings[0]).toContain("--no-containers");
    expect(c.join("n2", { cpus: 1, runtime: "podman" }).running({ job: job.id })).toMatchObject([{ node: "n2" }]);
  });
});

describe("a replica", () => {
  test("that exits starts again after a pause that doubles", () => {
    const c = cluster(1);
    const job = apply(c, 1);
    expect(c.exit(job, 0).why(job)).toMatchObject({ code: "backoff", expectedStart: at("1s") });
    expect(c.wait("1s").exit(job, 1).restart().why(job).expectedStart).toBe(at("3s"));
    expect(c.wait("2s").running()).toMatchObject([{ restartCount: 2 }]);
  });

  test("takes requests only while its probes pass, and is replaced if they go on failing", () => {
    const c = cluster(1);
    const job = apply(c, 1);
    expect([nodesOf(c), nodesOf(c.health(job)), nodesOf(c.health(job, false))]).toEqual([[], ["n1"], []]);
    expect(c.wait("59s").running({ stopped: true })).toEqual([]);
    expect(c.wait("1s").obey().attempts(job)).toMatchObject([{ state: "failed", reason: "unhealthy" }]);
  });

  test("has its whole start-up time to get ready", () => {
    const c = cluster(1);
    const job = apply(c, 1);
    expect(c.health(job, false).wait("29m").running({ stopped: true })).toEqual([]);
    expect(c.wait("1m").obey().why(job).reason).toContain("not ready within 30m: refused");
  });

  test("moves off a draining node, and goes only when its successor is ready", () => {
    const c = cluster(2);
    const job = apply(c, 1);
    c.health(job).do("admin", { type: "drainNode", node: "n1", force: false });
    expect([c.running().length, nodesOf(c)]).toEqual([2, ["n1"]]);
    expect(nodesOf(letGo(c.health(job)))).toEqual(["n2"]);
    expect(c.node("n1").state).toBe("drained");
  });

  test("never blocks a reservation, and moves ahead of it", () => {
    const c = cluster(2);
    const job = apply(c, 1);
    c.health(job).reserve("r", { start: "2h", hosts: ["n1"] });
    expect(c.wait("89m").running()).toHaveLength(1);
    expect(nodesOf(letGo(c.wait("1m").health(job)))).toEqual(["n2"]);
  });
});

describe("applying again", () => {
  test("a new warning signal alone makes a new version", () => {
    const c = scenario().join("n1", { cpus: 2 });
    apply(c, 1);
    apply(c, 1, "v1", {}, { warning: { signal: "SIGUSR1", leadMs: 1000 } });
    c.obey();
    expect(c.running().map(({ warning }) => warning?.signal)).toEqual(["SIGUSR1"]);
    expect(c.job(1).service.version).toBe(2);
  });

  test("replaces one replica at a time, never has fewer ready, and waits for each one's last request", () => {
    const c = cluster(3, { cpus: 1 });
    const job = apply(c, 2);
    c.health(job);
    expect(apply(c, 2, "v2")).toBe(job);
    for (const expected of [
      [1, 1, 2],
      [1, 2, 2],
    ]) {
      expect([versions(c.restart()), route(c).replicas.length]).toEqual([expected, 2]);
      expect([route(c.health(job)).replicas.length, c.running({ stopped: true })]).toEqual([2, []]);
      letGo(c);
    }
    expect(versions(c)).toEqual([2, 2]);
    expect(c.job(job).service).toMatchObject({ provenVersion: 2, earlier: {}, ready: 2 });
  });

  test("with a version that never gets ready, leaves the old one serving, and restarts it as it was", () => {
    const c = cluster(1);
    const job = apply(c, 2);
    const [old] = c.health(job).running();
    apply(c, 2, "broken");
    c.wait("30m").obey().exit(old, 1).wait("1s");
    expect(versions(c)).toEqual([1, 1, 2]);
    expect(c.running().filter(({ payload }) => payload === old.payload)).toHaveLength(2);
    apply(c, 2, "mended");
    expect(versions(c.obey())).toEqual([1, 3, 3]);
  });

  test("on a full cluster waits, saying so, unless the rollout is to replace", () => {
    const c = cluster(2, { cpus: 1 });
    const job = apply(c, 2);
    c.health(job);
    apply(c, 2, "v2");
    expect(c.why(job).suggestions.join()).toContain("rollout: replace");
    apply(c, 2, "v2", { rollout: "replace" });
    expect(versions(letGo(c))).toEqual([1, 2]);
    expect(versions(letGo(c.health(job)))).toEqual([2, 2]);
  });

  test("unchanged does nothing, and is for the owner alone", () => {
    const c = cluster(1);
    apply(c, 1);
    const spec = { name: "web", command: ["v1"], service: { port: "auto" } };
    expect(c.trySubmit("a", spec).value.change).toBe("none");
    expect(c.trySubmit("admin", spec).refusal.message).toContain("belongs to a");
  });
});

test("scale changes the number of replicas, and cancel ends them all and frees the name", () => {
  const c = cluster(1);
  const job = apply(c, 1);
  c.do("a", { type: "scale", job, replicas: 3 });
  c.health(job).do("a", { type: "scale", job, replicas: 2 });
  expect(c.wait("30s").obey().running()).toHaveLength(2);
  c.cancel(job);
  expect(apply(c, 1)).not.toBe(job);
  expect(c.obey().state(job)).toBe("cancelled");
});

test("autoscaling leaves zero at once, and otherwise waits out its delays", () => {
  const c = cluster(1);
  const scaling = { targetRps: 10, upDelayMs: ms("1m"), downDelayMs: ms("5m") };
  const job = apply(c, 0, "v1", { replicas: { min: 0, max: 3 }, scaling });
  const wantedAt = (requestsPerSecond) => route(c.observe({ type: "traffic", job, requestsPerSecond })).wanted;
  expect([c.state(job), wantedAt(0.1), wantedAt(99)]).toEqual(["pending", 1, 1]);
  c.wait("1m");
  expect([wantedAt(99), wantedAt(0)]).toEqual([3, 3]);
  c.wait("5m");
  expect([wantedAt(0), c.obey().state(job)]).toEqual([0, "pending"]);
});

test("a job may use only its own submitter's secrets", () => {
  const c = cluster(1);
  const spec = { secretEnv: { KEY: [{ secret: "KEY" }] } };
  c.do("a", { type: "setSecret", name: "KEY", sealed: "xyzzy" });
  expect(c.trySubmit("b", spec).refusal.message).toContain("you have no secret KEY");
  c.restart().submit("a", spec);
  expect(c.running()[0].sealed).toEqual({ KEY: "xyzzy" });
  expect(JSON.stringify(c.events)).not.toContain("xyzzy");
});

test("a service that also forwards its own port books it once, and starts", () => {
  const c = cluster(1);
  const job = apply(c, 1, "v1", { port: 8000 }, { ports: [{ local: 8000, remote: 8000 }] });
  expect(c.attempts(job)).toMatchObject([{ ports: [8000] }]);
});
