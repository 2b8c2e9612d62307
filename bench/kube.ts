import { TestBridge } from "../test/kube/bridge.ts";
import { ControlPlane } from "../test/kube/control-plane.ts";
import { node, pod, podPath } from "../test/kube/objects.ts";
import { inParallel, watchPods } from "../test/kube/pod-watch.ts";
import { findProgram } from "../test/support/programs.ts";
import { type Benchmark, type Lab, verify, verifyHistory } from "./benchmark.ts";
import { figure, interleave, median, summary } from "./samples.ts";

const AT_ONCE = 32;

interface Size {
  pods: number;
  nodes: number;
}

interface Prepared {
  launch(): unknown;
  /** Of its own records, afterwards. */
  check?(): Promise<void>;
}

interface Binder {
  name: string;
  schedulerName: string;
  prepare(lab: Lab, plane: ControlPlane, size: Size): Promise<Prepared>;
}

interface Sample {
  /** From the first binding to the last. */
  perSecond: number;
  /** From the launch to the last binding. */
  seconds: number;
}

const BINDERS: Binder[] = [
  {
    name: "Berth",
    schedulerName: "berth",
    async prepare(lab, plane, { pods }): Promise<Prepared> {
      const cluster = await lab.cluster({});
      const bridge = new TestBridge(cluster, await plane.bridgeKubeconfig());
      const check = async (): Promise<void> =>
        verify((await verifyHistory(cluster)) === pods, "Berth did not record one attempt for each pod");
      return { launch: () => bridge.start(), check };
    },
  },
  {
    name: "kube-scheduler, rate limit lifted",
    schedulerName: "default-scheduler",
    prepare: async (_, plane) => ({ launch: () => plane.startKubeScheduler() }),
  },
  {
    name: `Ready-made bindings, ${AT_ONCE} at a time`,
    schedulerName: "none",
    async prepare(_, plane, { pods, nodes }): Promise<Prepared> {
      const bind = (index: number): Promise<unknown> => {
        const binding = { metadata: { name: `pod-${index}` }, target: { name: `node-${index % nodes}` } };
        return plane.call("POST", `${podPath(`pod-${index}`)}/binding`, binding);
      };
      return { launch: () => inParallel(pods, AT_ONCE, bind) };
    },
  },
];

/** Each run has an API server of its own, in which all the pods wait before the scheduler is launched. */
async function measure(lab: Lab, { schedulerName, prepare }: Binder, size: Size): Promise<Sample> {
  const plane = new ControlPlane();
  lab.defer(() => plane.destroy());
  await plane.start();
  const cpu = Math.ceil(size.pods / size.nodes) + 4;
  await inParallel(size.nodes, AT_ONCE, (index) => plane.create(node(`node-${index}`, { cpu })));
  await inParallel(size.pods, AT_ONCE, (index) => plane.create(pod(`pod-${index}`, { spec: { schedulerName } })));
  const { launch, check } = await prepare(lab, plane, size);

  const hosts = new Map<string, string>();
  let firstMs: number | undefined;
  const watch = await watchPods(plane, ({ object: { metadata, spec } }) => {
    if (!spec.nodeName) return false;
    firstMs ??= performance.now();
    return hosts.set(metadata.uid, spec.nodeName).size === size.pods;
  });
  const launchedMs = performance.now();
  await Promise.all([launch(), watch.done]);
  const lastMs = performance.now();

  const loads = new Map<string, number>();
  for (const host of hosts.values()) loads.set(host, (loads.get(host) ?? 0) + 1);
  verify(Math.max(...loads.values()) <= cpu, "a node was overbooked");
  await check?.();
  await lab.clear();
  return {
    perSecond: (1000 * (size.pods - 1)) / (lastMs - (firstMs ?? launchedMs)),
    seconds: (lastMs - launchedMs) / 1000,
  };
}

export const kube: Benchmark = async (lab, quick) => {
  const missing = ["kube-apiserver", "kube-scheduler", "etcd"].filter((program) => !findProgram(program));
  verify(missing.length === 0, `it needs ${missing.join(", ")}: conda-forge's kubernetes-server and etcd`);
  const size = quick ? { pods: 100, nodes: 5 } : { pods: 2000, nodes: 100 };
  const samples = await interleave(
    BINDERS.map((binder) => ({ name: binder.name, repeats: quick ? 1 : 3, measure: () => measure(lab, binder, size) })),
  );
  const rates = samples.map((runs) => runs.map(({ perSecond }) => perSecond));
  const [berth = 0, stock = 0] = rates.map(median);
  return {
    title: `Binding ${figure(size.pods)} pods to ${size.nodes} nodes`,
    rows: [
      ["", "Pods/s, first binding to last", "Seconds from launch to last"],
      ...BINDERS.map(({ name }, index) => [
        name,
        summary(rates[index] ?? []),
        summary(samples[index]?.map(({ seconds }) => seconds) ?? [], 1),
      ]),
    ],
    notes: [
      "kube-scheduler also scores the nodes, and writes an event for each binding. Berth commits each placement first.",
    ],
    targets: [{ what: "Berth's rate over kube-scheduler's", value: berth / stock, bound: "at least", limit: 1.5 }],
  };
};
