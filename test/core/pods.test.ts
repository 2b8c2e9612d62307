import { describe, expect, test } from "vitest";
import { ANYWHERE, asks } from "../support/kube-facts.ts";
import { kubeStory } from "./kube-story.ts";

const is = (key, ...values) => ({ key, operator: "In", values });
const repels = (topologyKey, app) => [{ topologyKey, namespaces: null, labels: [is("app", app)] }];

describe("a pod", () => {
  test("is bound, runs and ends as a job, and gives its room back", () => {
    const c = kubeStory().kubeNode("k1", 1).pod("a").pod("b");
    expect(c.bindAll()).toEqual({ a: "k1" });
    expect(c.reason("b")).toBe("on 1 of 1 suitable node, there is not 1 CPU free");
    c.patch("a", { phase: "failed", failure: { ending: "exited", exitCode: 3, message: "" } });
    expect(c.attempts(c.jobOf("a").id)).toMatchObject([{ state: "failed", exitCode: 3 }]);
    expect(c.bindAll()).toMatchObject({ b: "k1" });
    c.remove("b").remove("a");
    expect(c.jobOf("b")).toMatchObject({ kind: "pod", name: "default/b", state: "cancelled" });
    expect(c.node("k1").used).toMatchObject({ cpus: 0, pods: 0 });
  });

  test("keeps its room while it is being deleted", () => {
    const c = kubeStory().kubeNode("k1", 1).pod("a").pod("b");
    c.bindAll();
    c.patch("a", { deleting: true });
    expect([c.jobOf("a").state, c.podOrders]).toEqual(["stopping", []]);
    expect(c.remove("a").bindAll()).toEqual({ b: "k1" });
  });

  test("of another scheduler counts against its node, also if it is seen before the node", () => {
    const c = kubeStory().pod("theirs", { foreign: true, node: "k1" }).pod("a").kubeNode("k1", 1);
    expect(c.podOrders).toEqual([]);
    expect(c.remove("theirs").bindAll()).toEqual({ a: "k1" });
  });

  test("that asks for nothing is held only by the count of pods", () => {
    const c = kubeStory().kubeNode("k1", 1, { capacity: { milliCpus: 1000, pods: 2 } });
    c.pod("a").pod("b", { cpus: 0 }).pod("c", { cpus: 0 });
    expect(c.bindAll()).toEqual({ a: "k1", b: "k1" });
  });

  test("never goes to an agent, nor a plain job or a reservation to Kubernetes", () => {
    const c = kubeStory().join("n1").pod("a");
    expect(c.reason("a")).toContain("none is a node of Kubernetes");
    c.kubeNode("k1", 8).submit("ann", { array: 2 });
    expect([c.running().length, c.bindAll()]).toEqual([1, { a: "k1" }]);
    expect(c.tryReserve("r", { start: "1d", hosts: ["k1"] }).refusal.message).toContain("node of Kubernetes");
    expect(c.try("admin", { type: "cancel", jobs: [c.jobOf("a").id], tasks: null }).refusal.message).toContain(
      "kubectl",
    );
  });

  test("waits under a taint or a gate until either is lifted", () => {
    const c = kubeStory().kubeNode("k1", 2, { taints: [{ key: "gpu", value: "", effect: "NoSchedule" }] });
    c.pod("a").pod("b", { blocked: "it has a gate" });
    expect([c.reason("a"), c.reason("b")]).toEqual([expect.stringContaining("the taint gpu"), "it has a gate"]);
    c.pod("a", { constraints: { ...ANYWHERE, tolerations: [{ key: "gpu", value: null, effect: null }] } });
    expect(c.bindAll()).toEqual({ a: "k1" });
    expect(c.kubeNode("k1", 2).pod("b").bindAll()).toEqual({ a: "k1", b: "k1" });
  });

  test("is kept from its like before their bindings are seen, and from a zone that a placed pod will not share", () => {
    const c = kubeStory();
    const web = { presence: { labels: { app: "web" }, repels: repels("host", "web") } };
    c.pod("a", web)
      .pod("b", web)
      .pod("plain")
      .kubeNode("k1", 8, { labels: { zone: "x" } });
    expect(c.bindAll()).toEqual({ a: "k1", plain: "k1" });
    c.pod("shy", { foreign: true, node: "k1", presence: { repels: repels("zone", "web") } });
    expect(c.kubeNode("k2", 8, { labels: { zone: "x" } }).podOrders).toEqual([]);
    expect(c.remove("shy").bindAll()).toMatchObject({ b: "k2" });
  });

  test("that no queue admits has a reason, and is let in when the queues change", () => {
    const c = kubeStory()
      .kubeNode("k1", 1)
      .queues([{ name: "other" }])
      .pod("a", { queue: "lab" });
    expect(c.reason("a")).toContain("there is no queue root.lab");
    expect(c.queues([{ name: "lab" }]).bindAll()).toEqual({ a: "k1" });
  });
});

describe("recovery", () => {
  test("a lost binding is ordered again, and one that was made is not", () => {
    const c = kubeStory().kubeNode("k1", 2).pod("made").pod("lost");
    c.pods.get("made").node = "k1";
    c.podOrders.length = 0;
    c.restart().sync();
    expect(c.podOrders).toMatchObject([{ type: "bind", uid: "lost" }]);
    expect(c.node("k1")).toMatchObject({ attempts: 2, used: { cpus: 2 } });
  });

  test("a refused binding frees its room, and is tried again after a rest", () => {
    const c = kubeStory().kubeNode("k1", 1).pod("a");
    c.update({ unbound: [{ attempt: c.take("bind").attempt, message: "denied" }] });
    expect([c.node("k1").used.cpus, c.reason("a")]).toEqual([0, "Kubernetes refused to bind it to k1: denied"]);
    expect(c.wait("1s").bindAll()).toEqual({ a: "k1" });
  });

  test("a pod is followed to wherever it was bound, beyond any capacity", () => {
    const c = kubeStory().kubeNode("k1", 1).pod("a").kubeNode("k2", 0.5).patch("a", { node: "k2" });
    expect(c.attempts(c.jobOf("a").id)).toMatchObject([{ state: "lost" }, { node: "k2", adopted: true }]);
    expect([c.node("k1").used.cpus, c.node("k2").used.cpus]).toEqual([0, 1]);
  });

  test("pods outlive any number of absences of the bridge", () => {
    const c = kubeStory().kubeNode("k1", 1).pod("a").pod("b");
    c.bindAll();
    for (let absence = 0; absence < 5; absence++) {
      expect(c.cutBridge().wait("31s").node("k1").state).toBe("lost");
      expect(c.sync().podOrders).toEqual([]);
    }
    expect([c.jobOf("a").id, c.jobOf("a").state, c.node("k1").used.cpus]).toEqual([1, "running", 1]);
    c.cutBridge().pods.delete("a");
    expect(c.sync().bindAll()).toEqual({ b: "k1" });
  });

  test("a second bridge stands by", () => {
    expect(kubeStory().sync({ bridge: "second" }).bridgeRefusal).toContain("stands by");
  });
});

describe("preemption", () => {
  const contested = () => {
    const c = kubeStory()
      .kubeNode("k1", 2)
      .queues([{ name: "low" }, { name: "high", guaranteed: { cpus: 1 } }]);
    c.pod("old", { queue: "low" }).pod("young", { queue: "low" }).bindAll();
    return c.pod("due", { queue: "high", app: "other" }).pod("greedy", { queue: "low" }).wait("30s");
  };

  test("evicts the youngest, and the room goes to the pod that it was made for", () => {
    const c = contested();
    expect(c.take("evict").uid).toBe("young");
    expect(c.patch("young", { deleting: true }).remove("young").bindAll()).toEqual({ old: "k1", due: "k1" });
    expect(c.attempts(c.jobOf("young").id)).toMatchObject([{ state: "preempted" }]);
    expect(c.jobOf("young").state).toBe("cancelled");
  });

  test("gives the room up if its node is lost while a new leader waits for the bridge", () => {
    const c = contested().restart().wait("2m");
    expect(c.jobOf("due")).toMatchObject({ state: "pending", nominations: [] });
    expect(c.remove("young").sync().bindAll()).toMatchObject({ due: "k1" });
  });

  test("is never for a pod whose policy forbids it, and such a pod holds up no other", () => {
    const c = kubeStory()
      .kubeNode("k1", 2)
      .queues([{ name: "low" }, { name: "high", guaranteed: { cpus: 2 } }]);
    c.pod("old", { queue: "low" }).pod("young", { queue: "low" }).bindAll();
    c.pod("meek", { queue: "high", app: "other", neverPreempts: true });
    expect(c.wait("30s").take("evict")).toBeUndefined();
    expect(c.pod("due", { queue: "high", app: "other" }).wait("30s").take("evict").uid).toBe("young");
    expect(c.remove("young").bindAll()).toEqual({ old: "k1", due: "k1" });
  });

  test("turns to another when a disruption budget spares one", () => {
    const c = contested();
    c.update({ spared: [c.take("evict").attempt] }).wait("1ms");
    expect([c.jobOf("young").state, c.take("evict")?.uid]).toEqual(["running", "old"]);
  });
});

describe("a gang", () => {
  const member = (app, count, { apart = false, soft = false } = {}) => {
    const groups = [{ name: "w", count, resources: asks(1), constraints: ANYWHERE, apart }];
    return { app, group: "w", gang: { groups, timeoutMs: 60_000, soft } };
  };

  test("starts only whole, and keeps room for pods that come later", () => {
    const c = kubeStory().kubeNode("k1", 2).pod("driver", member("spark", 3));
    expect([c.podOrders, c.reason("driver")]).toEqual([[], expect.stringContaining("3 pods need 3 CPUs")]);
    c.kubeNode("k2", 1).pod("outsider");
    expect(Object.keys(c.bindAll())).toEqual(["driver"]);
    c.restart().sync().pod("e1", member("spark", 3)).pod("e2", member("spark", 3));
    expect(Object.keys(c.bindAll())).toEqual(["driver", "e1", "e2"]);
    expect(c.past.jobs.find((job) => job.kind === "placeholder").state).toBe("succeeded");
  });

  test("goes singly, and does not wait for ever, if one of its places is cancelled while the bridge is away", () => {
    const c = kubeStory().kubeNode("k1", 1).pod("g1", member("g", 2)).pod("g2", member("g", 2));
    const placeholder = c.past.jobs.find((job) => job.kind === "placeholder");
    c.restart().cancel(placeholder.id, [[1, 1, 1]]);
    expect(Object.keys(c.sync().kubeNode("k2", 1).bindAll())).toEqual(["g1", "g2"]);
  });

  test("and another that each need most of the cluster run one after the other", () => {
    const c = kubeStory();
    for (const uid of ["a1", "b1", "a2", "b2", "a3", "b3"]) c.pod(uid, member(uid[0], 3));
    expect(Object.keys(c.kubeNode("k1", 2).kubeNode("k2", 2).bindAll())).toEqual(["a1", "a2", "a3"]);
    expect(Object.keys(c.remove("a1").remove("a2").remove("a3").bindAll())).toEqual(["b1", "b2", "b3"]);
  });

  test("is not starved by single pods", () => {
    const c = kubeStory().kubeNode("k1", 2).pod("s1").pod("s2");
    c.bindAll();
    c.pod("g1", member("g", 2)).pod("g2", member("g", 2)).pod("s3").remove("s1");
    expect(c.podOrders).toEqual([]);
    expect(Object.keys(c.remove("s2").bindAll())).toEqual(["g1", "g2"]);
  });

  test("gives up the room of pods that never come", () => {
    const c = kubeStory()
      .kubeNode("k1", 1)
      .kubeNode("k2", 4)
      .pod("a", member("g", 2, { apart: true }));
    expect([c.node("k1").used.cpus, c.node("k2").used.cpus]).toEqual([1, 1]);
    expect(c.wait("20s").wait("20s").wait("20s").cluster.queues()[0].used.cpus).toBe(1);
  });

  test("that is soft goes singly once it has waited its time", () => {
    const c = kubeStory()
      .kubeNode("k1", 1)
      .pod("a", member("g", 2, { soft: true }));
    expect(c.wait("20s").wait("20s").podOrders).toEqual([]);
    expect(c.wait("20s").bindAll()).toEqual({ a: "k1" });
  });
});

describe("a job with an image", () => {
  const container = { image: "busybox" };

  test("runs as a pod, which is counted once", () => {
    const c = kubeStory().kubeNode("k1", 2);
    const id = c.submit("ann", { container });
    const { attempt, node } = c.take("start");
    c.pod("p", { foreign: true, node, attempt });
    expect(c.node("k1").used).toMatchObject({ cpus: 1, pods: 1 });
    c.update({
      pods: [{ ...c.pods.get("p"), phase: "succeeded" }],
      exited: [{ attempt, ending: "exited", exitCode: 0 }],
    });
    expect([c.state(id), c.take("forget").attempts]).toEqual(["succeeded", [attempt]]);
  });

  test("that cannot be started leaves its room to its pod until that is gone", () => {
    const c = kubeStory().kubeNode("k1", 1);
    c.submit("ann", { container });
    const { attempt, node } = c.take("start");
    c.pod("p", { foreign: true, node, attempt }).pod("next");
    c.update({ exited: [{ attempt, ending: "unstartable" }] });
    expect(c.take("bind")).toBeUndefined();
    expect(c.remove("p").bindAll()).toEqual({ next: "k1" });
  });

  test("is never started twice under one attempt, and a pod that comes late is deleted", () => {
    const c = kubeStory().kubeNode("k1", 2);
    c.submit("ann", { container });
    const { attempt } = c.take("start");
    expect(c.sync().take("start").attempt).toBe(attempt + 1);
    c.pod("late", { foreign: true, node: "k1", attempt });
    expect([c.take("forget").attempts, c.node("k1").used.cpus]).toEqual([[attempt], 2]);
  });
});

test("what Kubernetes' nodes cannot be used for is said by name", () => {
  const c = kubeStory().kubeNode("k1", 2);
  expect(c.tryReserve("r", { start: "1h" }).refusal.message).toContain("nodes of Kubernetes cannot be reserved");
  const id = c.submit("ann", { container: { image: "tool" }, output: "log" });
  expect(c.why(id).reason).toContain("what a pod cannot give");
});
