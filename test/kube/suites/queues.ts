import { expect, test } from "vitest";
import { attemptStates } from "../../support/stories.ts";
import { until } from "../../support/until.ts";
import { YUNIKORN } from "../objects.ts";
import type { Rig } from "../rig.ts";

const QUEUES = `
partitions:
  - name: default
    placementrules:
      - { name: provided }
      - { name: tag, value: namespace, create: true, parent: { name: tag, value: namespace.parentqueue } }
    queues:
      - name: root
        submitacl: "*"
        queues:
          - { name: low }
          - { name: teams, parent: true }
          - name: high
            properties: { preemption.delay: 100ms }
            resources: { guaranteed: { vcore: 1 } }
`;

export function queues(rig: Rig): void {
  const applyQueues = async () => {
    const applied = await rig.cluster.berth("apply", "-f", rig.cluster.sandbox.write("queues.yaml", QUEUES));
    expect(applied.code, applied.stderr).toBe(0);
  };

  test("preemption evicts, and turns to another pod when a disruption budget spares one", async () => {
    await applyQueues();
    await rig.addNode("k1", { cpu: 3 });
    const spec = { selector: { matchLabels: { name: "guarded" } }, minAvailable: 1 };
    const metadata = { name: "guard", namespace: "default" };
    await rig.plane.create({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec });
    const status = {
      observedGeneration: 1,
      disruptionsAllowed: 0,
      currentHealthy: 1,
      desiredHealthy: 1,
      expectedPods: 1,
    };
    await rig.plane.call("PATCH", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/guard/status", { status });
    for (const name of ["victim", "guarded", "exempt"]) {
      const annotations = { [`${YUNIKORN}/allow-preemption`]: `${name !== "exempt"}` };
      await rig.addPod(name, { labels: { name, queue: "root.low" }, annotations });
      await rig.bound(name);
      await rig.setStatus(name, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
      await rig.job(name, "running");
    }

    await rig.addPod("due", { labels: { applicationId: "due", queue: "root.high" } });
    await until(async () => (await rig.pod("victim")).metadata.deletionTimestamp);
    expect(rig.bridge.log()).toMatch(/default\/guarded.*disruption budget/);
    expect((await rig.pod("victim")).status.conditions).toContainEqual(
      expect.objectContaining({ reason: "EvictionByEvictionAPI" }),
    );
    expect((await rig.pod("due")).spec.nodeName).toBeUndefined();

    await rig.removePod("victim");
    expect(await rig.bound("due")).toBe("k1");
    const states = ["victim", "guarded", "exempt"].map(async (name) =>
      attemptStates(rig.admin, (await rig.job(name)).id),
    );
    expect(await Promise.all(states)).toEqual([["preempted"], ["running"], ["running"]]);
  });

  test("a manifest for YuniKorn keeps its scheduler's name, user, application and queue", async () => {
    await applyQueues();
    rig.bridge.options.schedulerName = "yunikorn";
    await rig.bridge.restart();
    await rig.addNode("k1");
    await rig.plane.addNamespace("lab", { [`${YUNIKORN}/parentqueue`]: "root.teams" });
    const annotations = { [`${YUNIKORN}/user.info`]: '{"user": "ann", "groups": ["staff", "odd group"]}' };
    const labels = { "spark-app-selector": "spark-1" };
    await rig.addPod("driver", { namespace: "lab", labels, annotations, spec: { schedulerName: "yunikorn" } });
    await rig.bound("driver", "lab");
    expect(await rig.job("driver", undefined, "lab")).toMatchObject({
      user: "ann",
      app: "spark-1",
      queue: "root.teams.lab",
    });
  });
}
