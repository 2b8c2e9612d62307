import { expect, test } from "vitest";
import { TestCluster } from "../../support/cluster.ts";
import { startPostgres } from "../../support/postgres.ts";
import { attemptStates, needsPostgres, nodeReaches } from "../../support/stories.ts";
import { until } from "../../support/until.ts";
import { TestBridge } from "../bridge.ts";
import { shipped } from "../control-plane.ts";
import { podPath } from "../objects.ts";
import type { Rig } from "../rig.ts";

export function recovery(rig: Rig): void {
  const statesOf = async (name: string) => attemptStates(rig.admin, (await rig.job(name)).id);

  /** While it is away, a pod ends, one is deleted, one is bound by someone else, and one comes. */
  async function outlives(leave: () => unknown, comeBack: () => Promise<unknown>): Promise<void> {
    await rig.addNode("k1", { cpu: 3 });
    for (const name of ["stays", "ends", "goes"]) {
      await rig.addPod(name);
      await rig.bound(name);
    }
    const { id } = await rig.job("stays");
    await leave();
    await rig.setStatus("ends", { phase: "Succeeded" });
    await rig.removePod("goes");
    await rig.addPod("found", { spec: { nodeName: "k1" } });
    await rig.addPod("fits");
    await rig.addPod("large", { cpu: 2 });
    await comeBack();

    await Promise.all([rig.job("ends", "succeeded"), rig.job("goes", "cancelled")]);
    await rig.removePod("large");
    await rig.bound("fits");
    await until(async () => (await statesOf("found")).join() === "starting");
    expect([(await rig.job("stays")).id, await statesOf("stays")]).toEqual([id, ["starting"]]);
    expect(await rig.cluster.node("k1")).toMatchObject({ attempts: 3, used: { cpus: 3 } });
  }

  test("from the bridge's restart", () =>
    outlives(
      () => rig.bridge.kill(),
      () => rig.bridge.start(),
    ));

  test("from the server's restart", () =>
    outlives(
      () => rig.cluster.server.kill(),
      () => rig.cluster.server.start(),
    ));

  test("from the API server's restart, which expires the watches", async () => {
    const { pid } = rig.bridge;
    await outlives(
      () => rig.link.cut(),
      () => rig.plane.restartApiServer().then(() => rig.link.mend()),
    );
    expect(rig.bridge.log()).toMatch(/"kind":"pods".*too old resource version/);
    expect([rig.bridge.running, rig.bridge.pid]).toEqual([true, pid]);
  });

  test.for([false, true])("from a binding that gets no answer (it took effect: %s)", async (tookEffect) => {
    await rig.addNode("k1", { cpu: 1 });
    await rig.admin.drainNode("k1");
    await rig.addPod("doubtful");
    await rig.job("doubtful", "pending");
    rig.link.stall();
    await rig.admin.undrainNode("k1");
    await until(async () => (await statesOf("doubtful")).length > 0);
    const binding = { metadata: { name: "doubtful" }, target: { name: "k1" } };
    if (tookEffect) await rig.plane.call("POST", `${podPath("doubtful")}/binding`, binding);
    rig.link.cut();
    rig.link.mend();

    expect(await rig.bound("doubtful")).toBe("k1");
    await rig.setStatus("doubtful", { phase: "Running" });
    await until(async () => (await statesOf("doubtful")).includes("running"));
    expect(await statesOf("doubtful")).toEqual(["running"]);
  });

  test("from a binding that is refused, which frees its resources", async () => {
    const role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/berth-kube";
    const { rules } = shipped("rbac.yaml").find(({ kind }) => kind === "ClusterRole")!;
    await rig.plane.call("PATCH", role, { rules: JSON.parse(JSON.stringify(rules).replace('"pods/binding",', "")) });
    const resourceAttributes = { verb: "create", resource: "pods", subresource: "binding" };
    const review = { spec: { user: "system:serviceaccount:berth-system:berth-kube", resourceAttributes } };
    const reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    await until(async () => !(await rig.plane.call("POST", reviews, review)).status.allowed);
    await rig.addNode("k1", { cpu: 1 });
    await rig.addPod("denied");
    expect(await rig.verdict("denied")).toMatch(/refused to bind it to k1: .*forbidden/);
    await until(async () => (await rig.cluster.node("k1"))?.used.cpus === 0);

    await rig.plane.call("PATCH", role, { rules });
    expect(await rig.bound("denied")).toBe("k1");
  });

  test.runIf(needsPostgres())("through a standby, from the leader's death", async ({ onTestFinished }) => {
    const postgres = await startPostgres();
    const cluster = new TestCluster();
    onTestFinished(() => cluster.destroy().then(() => postgres.stop()));
    await cluster.start({ servers: 2, database: await postgres.createDatabase(), lease: "2s" });
    const leader = await cluster.leader();
    const bridge = new TestBridge(cluster, rig.bridge.options.kubeconfig!);
    const standby = cluster.servers.find((server) => server !== leader)!;
    Object.assign(bridge.options, { server: standby.url, schedulerName: "twin" });
    await bridge.start();
    await rig.addNode("k1");
    for (const name of ["before", "after"]) {
      await rig.addPod(name, { spec: { schedulerName: "twin" } });
      expect(await rig.bound(name)).toBe("k1");
      await leader.kill();
    }
    expect(await cluster.node("k1")).toMatchObject({ attempts: 2 });
  });

  test("by a second bridge, which stands by until the first has gone", async ({ onTestFinished }) => {
    await rig.addNode("k1");
    const second = new TestBridge(rig.cluster, rig.bridge.options.kubeconfig!, "second");
    onTestFinished(() => second.kill());
    await second.start();
    await until(() => second.log().includes("stands by"));
    await rig.bridge.stop();
    await rig.addPod("later");
    expect(await rig.bound("later")).toBe("k1");
    await second.stop();
    await nodeReaches(rig.cluster, "k1", "disconnected");
    await rig.bridge.start();
  });
}
