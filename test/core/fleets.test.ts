import { describe, expect, test } from "vitest";
import { ms, scenario } from "./scenario.ts";

const members = (c, state) =>
  c.cluster
    .fleets()[0]
    .nodes.filter((node) => !state || node.state === state)
    .map(({ name }) => name);

function elastic(settings = {}) {
  const c = scenario();
  const sizes = { min: 0, target: 0, max: 8, idleMs: ms("5m"), joinTimeoutMs: ms("10m") };
  const spec = {
    kind: "elastic",
    provider: { type: "local" },
    ...sizes,
    blocks: "shared",
    labels: {},
    resources: { cpus: 4 },
    ...settings,
  };
  c.do("admin", { type: "applyFleet", name: "cloud", spec });
  return c;
}

function boot(c, cpus = 4) {
  for (const name of members(c, "joining")) c.join(name, { cpus, fleet: "cloud" });
  return c;
}

describe("an elastic fleet", () => {
  test("grows for what waits, counting the instances on their way, up to its maximum", () => {
    const c = elastic();
    const { job, warnings } = c.trySubmit("a", { array: 6 }).value;
    expect([members(c).length, warnings, c.why(job.id).reason]).toEqual([
      2,
      [],
      "the fleet cloud is making 2 instances",
    ]);
    c.restart().submit("a", { array: 2 });
    expect(members(c)).toHaveLength(2);
    c.submit("a", { array: 999 });
    expect(boot(c).running()).toHaveLength(32);
  });

  test("keeps an instance for as long as it has the only copy of a result", () => {
    const c = elastic();
    const job = c.submit("a");
    boot(c).exitWithFile(job).wait("1h").upload(job, "left", { cause: "unreadable" }).wait("1h");
    expect(members(c.restart().wait("1h"), "destroying")).toEqual([]);
    c.do("a", { type: "collect", job, task: null, discard: true });
    expect(members(c.wait("5m"), "destroying")).toHaveLength(1);
  });

  test("reuses idle instances first, and lets them go after their idle time, down to its minimum", () => {
    const c = elastic({ min: 1, target: 3 });
    const job = boot(c).wait("4m").submit("a", { array: 2, cpus: 4 });
    expect(members(c)).toHaveLength(3);
    expect(members(c.wait("1m"), "destroying")).toHaveLength(1);
    expect(members(c.exit(job).wait("5m"), "idle")).toHaveLength(1);
    for (const name of members(c, "destroying")) c.observe({ type: "instance-gone", name });
    expect([members(c).length, c.cluster.nodes().length]).toEqual([1, 1]);
  });

  test("keeps an idle instance that is reserved, or that a gang is counting on", () => {
    const c = boot(elastic({ target: 2 }));
    c.reserve("r", { start: "now" });
    const gang = c.submit("a", { nodes: 3 });
    expect([members(c.wait("6m"), "idle").length, members(c, "joining").length]).toEqual([2, 2]);
    expect(boot(c).state(gang)).toBe("running");
  });

  test.each([
    ["no instance would fit", { cpus: 5 }],
    ["needs more nodes than it may have", { nodes: 9 }],
    ["asks for another fleet", { fleets: ["other"] }],
    ["is preemptible", { preemptible: true }],
  ])("does not grow for work that %s", (_, spec) => {
    const c = elastic();
    c.submit("a", spec);
    expect(members(c)).toEqual([]);
  });

  test("grows no further than a quota would let the work run", () => {
    const c = elastic().queues([{ name: "default", max: { cpus: 8 } }]);
    c.submit("a", { array: 99 });
    expect(members(c)).toHaveLength(2);
    expect(members(boot(c))).toHaveLength(2);
  });

  test("grows for a gang whose quota allows it whole instances, but not the larger nodes that are there", () => {
    const c = elastic().queues([{ name: "default", max: { cpus: 8 } }]);
    const job = c.join("big-1", { cpus: 8 }).join("big-2", { cpus: 8 }).submit("a", { nodes: 2, exclusive: true });
    expect(members(c, "joining")).toHaveLength(2);
    expect(boot(c).state(job)).toBe("running");
  });

  test("learns what its instances really have from the first to join", () => {
    const c = elastic({ resources: {} });
    c.submit("a", { cpus: 64 });
    expect(members(boot(c).wait("1m"))).toHaveLength(1);
  });

  test("backs off from a failing provider, says so, and refuses an instance that it has given up on", () => {
    const c = elastic();
    const job = c.submit("a");
    const [first] = members(c);
    c.observe({ type: "instance-failed", name: first, cause: "quota exceeded" });
    expect(c.why(job).reason).toContain("quota exceeded");
    expect(c.join(first, { cpus: 4, fleet: "cloud" }).refusalOf(first)).toMatchObject({ final: true });
    expect(members(c.wait("1999ms"), "joining")).toEqual([]);
    expect(boot(c.wait("1ms")).state(job)).toBe("running");
    expect(c.cluster.fleets()[0].error).toBeNull();
  });

  test("is named by work that only one of its instances would keep within quota", () => {
    const c = elastic()
      .queues([{ name: "default", max: { cpus: 4 } }])
      .join("large", { cpus: 16 });
    const job = c.submit("a", { exclusive: true });
    expect(c.why(job)).toMatchObject({
      code: "provisioning",
      details: [expect.stringContaining("maximum of root.default")],
    });
  });

  test("is not blamed for an old failure by work that it would not grow for", () => {
    const c = elastic({ target: 1, max: 1 });
    const [name] = members(c);
    c.observe({ type: "instance-failed", name, cause: "quota exceeded" }).observe({ type: "instance-gone", name });
    expect(c.why(c.wait("2s").submit("a", { nodes: 2 })).code).toBe("no-nodes");
  });

  test("replaces an instance that never joins, or is lost", () => {
    const c = elastic({ min: 1, target: 1 });
    const [second] = members(c.wait("10m").wait("2s"), "joining");
    boot(c).cut(second).wait("30s");
    expect([members(c, "destroying").length, members(c, "joining").length]).toEqual([2, 1]);
  });

  test("that is being removed cannot have its nodes undrained, or it might never go", () => {
    const c = elastic();
    c.submit("a");
    boot(c).do("admin", { type: "removeFleet", name: "cloud" });
    const [node] = members(c, "leaving");
    expect(c.try("admin", { type: "undrainNode", node }).refusal.message).toContain("is leaving the fleet cloud");
    expect(c.running({ job: c.submit("a") })).toEqual([]);
  });

  test("that is removed refuses an instance which joins in the same batch", () => {
    const c = elastic();
    const job = c.submit("a");
    const [late] = members(c);
    c.try("admin", { type: "removeFleet", name: "cloud" }, false);
    expect(c.join(late, { cpus: 4, fleet: "cloud" }).refusalOf(late)).toMatchObject({ final: true });
    expect([c.state(job), members(c, "destroying")]).toEqual(["pending", [late]]);
  });

  test("that is removed lets its tasks finish, and goes with its last instance", () => {
    const c = elastic();
    const job = c.submit("a");
    boot(c).do("admin", { type: "removeFleet", name: "cloud" });
    const [name] = members(c, "leaving");
    expect(members(c.exit(job), "destroying")).toEqual([name]);
    expect(c.observe({ type: "instance-gone", name }).cluster.fleets()).toEqual([]);
  });

  test.each([
    [
      "is stored",
      (c, job) => c.do("a", { type: "collect", job, task: null, discard: false }) && c.upload(job, "stored"),
    ],
    ["is discarded", (c, job) => c.do("a", { type: "collect", job, task: null, discard: true })],
    ["goes with its node", (c, _, node) => c.do("admin", { type: "removeNode", node })],
    ["is on a lost instance", (c, _, node) => c.cut(node).wait("1h")],
  ])("that is removed waits until a result that was left %s", (_, end) => {
    const c = elastic();
    const job = c.submit("a");
    boot(c).exitWithFile(job).upload(job, "left").do("admin", { type: "removeFleet", name: "cloud" });
    const { nodes } = c.wait("1h").cluster.fleets()[0];
    expect(nodes).toMatchObject([{ state: "leaving", leftResults: [job] }]);
    end(c, job, nodes[0].name);
    expect(members(c, "destroying")).toEqual([nodes[0].name]);
  });

  test("whose removal is held up by its provider can be applied again, and only then", () => {
    const c = elastic({ min: 1, target: 1 });
    const [
      {
        spec,
        members: [{ name }],
      },
    ] = c.cluster.fleetRecords();
    c.do("admin", { type: "removeFleet", name: "cloud" });
    const apply = () => c.try("admin", { type: "applyFleet", name: "cloud", spec });
    expect(apply().refusal.message).toContain("is being removed");
    c.observe({ type: "instance-failed", name, cause: "no such program" });
    expect(apply().value).toMatchObject({ state: "active", error: null });
    expect(members(c, "destroying")).toEqual([name]);
  });
});

test("a host that is taken out of a fleet drains, is dismissed, and cannot come back", () => {
  const c = scenario();
  const list = (...nodes) =>
    c.try("admin", {
      type: "applyFleet",
      name: "lab",
      spec: { kind: "ssh", hosts: nodes.map((node) => ({ node, hostname: node })) },
    });
  c.join("own", { cpus: 1 });
  expect(list("own").refusal.message).toContain("already a node own");
  list("h1", "h2");
  const job = c.join("h1", { cpus: 1, fleet: "lab" }).submit("a", { fleets: ["lab"] });
  list("h2");
  expect(c.node("h1").state).toBe("draining");
  expect([c.exit(job).node("h1"), members(c)]).toEqual([undefined, ["h2"]]);
  expect(c.hello("h1").refusalOf("h1").message).toBe("h1 is no longer part of the fleet lab");
});

test("a host that is no longer listed keeps a result that was left on it, even while it is off", () => {
  const c = scenario();
  const list = (...nodes) => {
    const spec = { kind: "ssh", hosts: nodes.map((node) => ({ node, hostname: node })) };
    c.do("admin", { type: "applyFleet", name: "lab", spec });
  };
  list("h1", "h2");
  const job = c.join("h1", { cpus: 1, fleet: "lab" }).submit("a");
  c.exitWithFile(job).upload(job, "left");
  list("h2");
  expect(members(c.cut("h1").wait("1h").restart().wait("1h"), "leaving")).toEqual(["h1"]);
  c.do("a", { type: "collect", job, task: null, discard: true });
  expect(members(c)).toEqual(["h2"]);
});
