import { expect, test } from "vitest";
import { until } from "../../support/until.ts";
import { stop } from "../control-plane.ts";
import { node, type PodPlan, podPath } from "../objects.ts";
import type { Rig } from "../rig.ts";
import { CASES, type Case, shuns } from "./cases.ts";

async function addVolume(
  { plane }: Rig,
  namespace: string,
  name: string,
  volume: NonNullable<Case["volumes"]>[string],
) {
  const { labels, spec, accessModes = ["ReadWriteMany"] } = volume;
  const volumeName = `${namespace}-${name}`;
  const csi = { driver: `${namespace}.example.org`, volumeHandle: volumeName };
  await plane.call("POST", "/api/v1/persistentvolumes", {
    metadata: { name: volumeName, labels },
    spec: { accessModes, capacity: { storage: "1Gi" }, csi, claimRef: { namespace, name }, ...spec },
  });
  await plane.call("POST", `/api/v1/namespaces/${namespace}/persistentvolumeclaims`, {
    metadata: { name, annotations: { "pv.kubernetes.io/bind-completed": "yes" } },
    spec: { accessModes, resources: { requests: { storage: "1Gi" } }, volumeName },
  });
}

/** Each scheduler gets a case's nodes and namespace to itself, and zones too. Returns the step that asks it. */
async function stage(rig: Rig, namespace: string, schedulerName: string, general: Case) {
  const text = JSON.stringify(general).replace(/\{(\w)\}/g, `${namespace}-$1`);
  const {
    nodes,
    placed = {},
    volumes = {},
    attachLimits = {},
    pods,
  }: Case = JSON.parse(text.replace(/(zone":"(?:w__)?)/g, `$1${namespace}-`));
  await rig.plane.addNamespace(namespace);
  for (const [name, plan] of Object.entries(nodes))
    await rig.plane.create(node(`${namespace}-${name}`, { ...plan, labels: { ...plan.labels, namespace } }));
  for (const [name, count] of Object.entries(attachLimits)) {
    const drivers = [{ name: `${namespace}.example.org`, nodeID: name, allocatable: { count } }];
    const metadata = { name: `${namespace}-${name}` };
    await rig.plane.create({ apiVersion: "storage.k8s.io/v1", kind: "CSINode", metadata, spec: { drivers } });
  }
  for (const [name, volume] of Object.entries(volumes)) await addVolume(rig, namespace, name, volume);
  for (const [name, plan] of Object.entries(placed)) {
    const spec = { ...plan.spec, schedulerName: "other", nodeName: `${namespace}-${name}` };
    await rig.addPod(`placed-${name}`, { ...plan, namespace, spec });
  }
  return async () => {
    const outcomes: (string | boolean)[] = [];
    for (const [index, { on, ...plan }] of pods.entries()) {
      const { nodeSelector, ...rest } = (plan.spec ?? {}) as { nodeSelector?: object };
      const spec = { ...rest, schedulerName, nodeSelector: { ...nodeSelector, namespace } };
      await rig.addPod(`pod-${index}`, { ...plan, namespace, spec });
      const fits = (await rig.verdict(`pod-${index}`, namespace)) === null;
      // Berth would hold the node for it, which is a matter of order and no constraint.
      if (!fits) await rig.removePod(`pod-${index}`, namespace);
      outcomes.push(fits && (on === true || (await rig.bound(`pod-${index}`, namespace)).slice(-1)));
    }
    return outcomes;
  };
}

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const anyPod = { topologyKey: "zone", labelSelector: {} };

const UNEVALUATED: Record<string, PodPlan> = {
  "required pod affinity": { spec: { affinity: { podAffinity: { [REQUIRED]: [anyPod] } } } },
  "anti-affinity over zone": shuns("web", "zone"),
  "with a namespaceSelector": shuns("web", undefined, { namespaceSelector: { matchLabels: { team: "x" } } }),
  "topology spread": {
    spec: { topologySpreadConstraints: [{ ...anyPod, maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }] },
  },
  "a resource claim": { spec: { resourceClaims: [{ name: "gpu", resourceClaimName: "gpu" }] } },
  "an inline iscsi volume": {
    spec: {
      volumes: [{ name: "disk", iscsi: { targetPortal: "192.0.2.9", iqn: "iqn.2001-04.org.example:disk", lun: 0 } }],
    },
  },
};

export function constraints(rig: Rig): void {
  test("Berth and kube-scheduler agree on where each pod can go", async ({ onTestFinished }) => {
    const heavy = { metadata: { name: "heavy" }, handler: "heavy", overhead: { podFixed: { cpu: "1" } } };
    await rig.plane.create({ apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", ...heavy });
    const cases = Object.entries(CASES);
    const stageAll = (schedulerName: string) =>
      Promise.all(cases.map(([, each], index) => stage(rig, `${schedulerName}-${index}`, schedulerName, each)));
    const staged = await Promise.all([stageAll("berth"), stageAll("default-scheduler")]);

    // Both start now, and so list what was staged before they decide anything.
    const stock = rig.plane.startKubeScheduler();
    onTestFinished(() => stop(stock));
    await rig.bridge.restart();
    const byName = (outcomes: unknown[]) => Object.fromEntries(cases.map(([name], index) => [name, outcomes[index]]));
    const [berth, kubernetes] = await Promise.all(
      staged.map((asks) => Promise.all(asks.map((ask) => ask())).then(byName)),
    );

    expect(kubernetes).toEqual(byName(cases.map(([, { pods }]) => pods.map(({ on }) => on))));
    expect(berth).toEqual(kubernetes);
  });

  test("a pod under a constraint that Berth does not evaluate stays pending, and says so", async () => {
    await rig.addNode("k1", { cpu: 16, labels: { zone: "x" } });
    const asked = Object.entries(UNEVALUATED).map(async ([words, plan], index) => {
      await rig.addPod(`unknown-${index}`, plan);
      expect(await rig.verdict(`unknown-${index}`)).toMatch(new RegExp(`${words}.*Berth does not evaluate`));
    });
    await Promise.all(asked);
  });

  test("a pod is placed once its volume is bound, its gate lifted and its node uncordoned", async () => {
    const claims = "/api/v1/namespaces/default/persistentvolumeclaims";
    await rig.addNode("k1", { spec: { unschedulable: true } });
    await addVolume(rig, "default", "late", {});
    const completed = (value: string | null) =>
      rig.plane.call("PATCH", `${claims}/late`, {
        metadata: { annotations: { "pv.kubernetes.io/bind-completed": value } },
      });
    await completed(null);
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "late" } }];
    await rig.addPod("patient", { spec: { volumes, schedulingGates: [{ name: "quota" }] } });
    const { id } = await rig.job("patient");
    const waitsFor = (words: string) =>
      until(async () => (await rig.admin.why(id)).reason.includes(words), { what: words });

    await waitsFor("scheduling gate quota");
    await rig.plane.call("PATCH", podPath("patient"), { spec: { schedulingGates: [] } });
    await waitsFor("default/late is unbound");
    await completed("yes");
    await waitsFor("unschedulable");
    await rig.plane.call("PATCH", "/api/v1/nodes/k1", { spec: { unschedulable: false } });
    expect(await rig.bound("patient")).toBe("k1");
  });
}
