import { expect, test } from "vitest";
import { scenario } from "./scenario.ts";

const three = () => scenario().join("n1").join("n2").join("n3");

test("two gangs that each need most of the cluster run one after the other", () => {
  const c = scenario();
  const [first, second] = [c.submit("a", { nodes: 2 }), c.submit("b", { nodes: 2 })];
  expect(c.join("n1").running()).toEqual([]);
  expect(c.join("n2").join("n3").runningBy("id")).toEqual({ [first]: 2 });
  expect(c.exit(first).runningBy("id")).toEqual({ [second]: 2 });
});

test("ranks are told of each other, and each gang has its own port", () => {
  const c = scenario().join("n1", { cpus: 2 }).join("n2", { cpus: 2 });
  const [first, second] = [c.submit("a", { nodes: 2 }), c.submit("a", { nodes: 2 })];
  const ranks = c.running({ job: first });
  expect(ranks.map(({ index }) => index)).toEqual([0, 1]);
  for (const { gang } of ranks)
    expect(gang.peers.map(({ address }) => address)).toEqual(ranks.map(({ node }) => `${node}.test`));
  expect(c.running({ job: second })[0].gang.masterPort).not.toBe(ranks[0].gang.masterPort);
});

test("mixed shapes are placed even where the first part would rather have the node that the second needs", () => {
  const c = scenario().join("gpu", { cpus: 4, gpus: 1 }).join("plain", { cpus: 4 });
  c.submit("a", { groups: [{ nodes: 1 }, { nodes: 1, gpus: 1 }] });
  expect(c.running().map(({ node, part }) => [node, part])).toEqual([
    ["plain", 0],
    ["gpu", 1],
  ]);
});

test("a rank's failure stops the rest, and the retry waits for all and reruns all", () => {
  const c = three();
  const job = c.submit("a", { nodes: 3, retries: 1 });
  c.exit(c.running({ index: 0 }), 0)
    .exit(c.running({ index: 1 }), 1)
    .restart();
  expect([c.state(job), c.running().map(({ stopped }) => stopped)]).toEqual(["stopping", [true]]);
  expect(
    c
      .obey()
      .running()
      .map(({ restartCount }) => restartCount),
  ).toEqual([1, 1, 1]);
  c.exit(c.running({ index: 2 }), 1).obey();
  expect(c.job(job)).toMatchObject({ state: "failed", counts: { failed: 1, cancelled: 2 } });
  c.do("a", { type: "retry", job, tasks: null });
  expect(c.exit(job).state(job)).toBe("succeeded");
});

test("a drain of one node requeues the gang without a retry, even if a peer fails for it first", () => {
  const c = three();
  const job = c.submit("a", { nodes: 2 });
  c.do("admin", { type: "drainNode", node: "n1", force: true });
  c.exit(c.running({ node: "n2" }), 1, "exited").obey();
  expect(
    c
      .running({ job })
      .map(({ node }) => node)
      .sort(),
  ).toEqual(["n2", "n3"]);
});

test("a lost rank stops the gang, which is placed again whole", () => {
  const c = three();
  const job = c.submit("a", { nodes: 2 });
  c.cut("n1").wait("30s").obey();
  expect(c.attempts(job).map(({ state }) => state)).toEqual(["lost", "cancelled", "starting", "starting"]);
});

test("with master-done, the gang succeeds when rank 0 does", () => {
  const c = three();
  const job = c.submit("a", { nodes: 3, stopWhen: "master-done" });
  expect(
    c
      .exit(c.running({ index: 0 }))
      .exit(job, 143)
      .state(job),
  ).toBe("succeeded");
});

test("a waiting gang holds each node as it falls free", () => {
  const c = three();
  const small = c.submit("a", { array: 99 });
  const gang = c.submit("b", { nodes: 3 });
  for (const process of c.running({ job: small })) c.exit(process);
  expect(c.runningBy("id")).toEqual({ [gang]: 3 });
});

test("a gang of whole nodes takes those that its quota allows, whichever come first", () => {
  const c = scenario().queues([{ name: "default", max: { cpus: 5 } }]);
  for (const [name, cpus] of Object.entries({ n1: 4, n2: 4, n3: 2, n4: 2 })) c.join(name, { cpus });
  c.submit("a", { nodes: 2, exclusive: true });
  expect(c.running().map(({ node }) => node)).toEqual(["n3", "n4"]);
});

test("no node is held for a job whose quota could not pay for it, and the quota is the reason given", () => {
  const c = scenario().join("small", { cpus: 1 });
  c.queues([{ name: "default", max: { cpus: 3 } }]).submit("a", { name: "web", service: { port: "auto" } });
  const job = c.join("large", { cpus: 4 }).submit("a", { exclusive: true });
  expect(c.why(job)).toMatchObject({ code: "quota", hold: [] });
  expect(c.running({ job: c.submit("a") })).toHaveLength(1);
});

test("a gang of mixed shapes that has room only for its small rank says what the large one lacks", () => {
  const c = scenario().join("n1", { cpus: 4 }).join("n2", { cpus: 1 });
  c.submit("ann", { cpus: 2 });
  const groups = [
    { nodes: 1, cpus: 1 },
    { nodes: 1, cpus: 3 },
  ];
  expect(c.why(c.submit("bob", { groups })).reason).toContain("there is not 3 CPUs free");
});
