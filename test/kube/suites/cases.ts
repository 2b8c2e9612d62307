import { container, HOSTNAME, type NodePlan, type PodPlan } from "../objects.ts";

/** A pod, and the node that it can be placed on: only that one, `true` for any, or `false` for none. */
type Trial = PodPlan & { on: string | boolean };

export interface Case {
  nodes: Record<string, NodePlan>;
  /** Another scheduler's pods, by their nodes. */
  placed?: Record<string, PodPlan>;
  /** How many volumes each node may have attached. */
  attachLimits?: Record<string, number>;
  /** Each is bound to a claim of its name. */
  volumes?: Record<string, { labels?: object; spec?: object; accessModes?: string[] }>;
  /** In turn, each once the one before has its verdict. */
  pods: Trial[];
}

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const ZONE = "topology.kubernetes.io/zone";

const is = (key: string, operator: string, ...values: string[]) => ({ key, operator, values });
const terms = (...all: object[][]) => ({ nodeSelectorTerms: all.map((matchExpressions) => ({ matchExpressions })) });
const affine = (selector: object) => ({ spec: { affinity: { nodeAffinity: { [REQUIRED]: selector } } } });
const tolerant = (...tolerations: object[]) => ({ spec: { tolerations } });
const tainted = (effect: string) => ({ spec: { taints: [{ key: "team", value: "x", effect }] } });
const limited = (limits: object) => ({ container: { resources: { limits } } });
const port = (hostPort: number, more = {}) => ({ container: { ports: [{ containerPort: 80, hostPort, ...more }] } });
const mounts = (claimName: string) => ({ spec: { volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] } });
const sidecar = (cpu: number) => container("sidecar", cpu, { restartPolicy: "Always" });
const starts = (...initContainers: object[]) => ({ spec: { initContainers } });

export function shuns(app: string, topologyKey = HOSTNAME, more = {}) {
  const term = { topologyKey, labelSelector: { matchLabels: { app } }, ...more };
  return { spec: { affinity: { podAntiAffinity: { [REQUIRED]: [term] } } } };
}

const web = { labels: { app: "web" } };
const sized = { a: { labels: { size: "2", disk: "ssd" } }, b: { labels: { size: "10" } } };
const zoned = { a: { labels: { [ZONE]: "x" } }, b: { labels: { [ZONE]: "y" } } };

/** In `{NODE}` goes the case's own name for that node. */
export const CASES: Record<string, Case> = {
  cpu: {
    nodes: { a: { cpu: "1500m" } },
    pods: [{ on: true }, { cpu: "501m", on: false }, { cpu: 0.5, on: true }, { cpu: 0, on: true }],
  },
  memory: {
    nodes: { a: { allocatable: { memory: "1Gi" } } },
    pods: [
      { ...limited({ memory: "1074M" }), on: false },
      { ...limited({ memory: "1024Mi" }), on: true },
    ],
  },
  "another scheduler's pods": {
    nodes: { a: {}, b: {} },
    placed: { a: { cpu: 3 }, b: { cpu: 2 } },
    pods: [
      { cpu: 3, on: false },
      { cpu: 2, on: "b" },
    ],
  },
  "init containers": {
    nodes: { a: {} },
    pods: [
      { ...starts(container("init", 5)), on: false },
      { ...starts(container("one", 4), container("two", 4)), cpu: 4, on: true },
    ],
  },
  sidecars: {
    nodes: { a: {} },
    pods: [
      { ...starts(sidecar(2)), cpu: 3, on: false },
      { ...starts(sidecar(2), container("init", 3)), on: false },
      { ...starts(container("init", 4), sidecar(2)), cpu: 2, on: true },
    ],
  },
  overhead: {
    nodes: { a: {} },
    pods: [
      { spec: { runtimeClassName: "heavy" }, cpu: 4, on: false },
      { spec: { runtimeClassName: "heavy" }, cpu: 3, on: true },
    ],
  },
  "pod-level requests": {
    nodes: { a: {} },
    pods: [
      { spec: { resources: { requests: { cpu: "5" } } }, on: false },
      { spec: { resources: { requests: { cpu: "4" } } }, on: true },
    ],
  },
  "extended resources": {
    nodes: { a: { allocatable: { "nvidia.com/gpu": "2" } }, b: { allocatable: { "example.org/fpga": "1" } } },
    pods: [
      { ...limited({ "nvidia.com/gpu": "2" }), on: "a" },
      { ...limited({ "nvidia.com/gpu": "1" }), on: false },
      { ...limited({ "example.org/fpga": "1" }), on: "b" },
      { ...limited({ "ephemeral-storage": "1Gi" }), on: false },
    ],
  },
  "the count of pods": {
    nodes: { a: { allocatable: { pods: "2" } } },
    placed: { a: { cpu: 0 } },
    pods: [
      { cpu: 0, on: true },
      { cpu: 0, on: false },
    ],
  },
  "node selectors": {
    nodes: sized,
    pods: [
      { spec: { nodeSelector: { size: "10" } }, on: "b" },
      { spec: { nodeSelector: { size: "10", disk: "ssd" } }, on: false },
    ],
  },
  "node affinity": {
    nodes: sized,
    pods: [
      { ...affine(terms([is("disk", "In", "nvme", "ssd")])), on: "a" },
      { ...affine(terms([is("disk", "NotIn", "ssd")])), on: "b" },
      { ...affine(terms([is("size", "Gt", "9")])), on: "b" },
      { ...affine(terms([is("size", "Lt", "2")])), on: false },
    ],
  },
  "terms of node affinity": {
    nodes: sized,
    pods: [
      { ...affine(terms([is("disk", "Exists"), is("size", "Gt", "2")])), on: false },
      { ...affine(terms([is("size", "DoesNotExist")], [is("disk", "DoesNotExist")])), on: "b" },
      { ...affine({ nodeSelectorTerms: [{}] }), on: false },
      { ...affine({ nodeSelectorTerms: [{ matchFields: [is("metadata.name", "In", "{b}")] }] }), on: "b" },
    ],
  },
  taints: {
    nodes: { a: tainted("NoSchedule"), b: tainted("NoExecute") },
    pods: [
      { on: false },
      { ...tolerant({ key: "team", value: "y" }), on: false },
      { ...tolerant({ key: "team", value: "x", effect: "NoExecute" }), on: "b" },
      { ...tolerant({ operator: "Exists", effect: "NoSchedule" }), on: "a" },
    ],
  },
  "taints that are only preferences": { nodes: { a: tainted("PreferNoSchedule") }, pods: [{ on: true }] },
  cordons: {
    nodes: { a: { spec: { unschedulable: true } } },
    pods: [{ on: false }, { ...tolerant({ key: "node.kubernetes.io/unschedulable", operator: "Exists" }), on: true }],
  },
  "host ports": {
    nodes: { a: {} },
    placed: { a: port(8000, { hostIP: "192.0.2.1" }) },
    pods: [
      { ...port(8000), on: false },
      { ...port(8000, { hostIP: "192.0.2.2" }), on: true },
      { ...port(8000, { protocol: "UDP" }), on: true },
      { ...port(8000, { protocol: "UDP", hostIP: "192.0.2.3" }), on: false },
    ],
  },
  "anti-affinity by host": {
    nodes: { a: {}, b: {} },
    placed: { a: web },
    pods: [
      { ...web, ...shuns("web"), on: "b" },
      { ...shuns("web"), on: false },
      { ...shuns("web", HOSTNAME, { namespaces: ["elsewhere"] }), on: true },
      { ...shuns("web", HOSTNAME, { namespaceSelector: {} }), on: false },
    ],
  },
  "the anti-affinity of placed pods": {
    nodes: { ...zoned, c: zoned.a },
    placed: { a: shuns("web", ZONE), b: shuns("db") },
    pods: [
      { ...web, cpu: 3, on: "b" },
      { ...web, cpu: 2, on: false },
      { labels: { app: "db" }, cpu: 4, on: "c" },
    ],
  },
  "bound volumes": {
    nodes: zoned,
    volumes: {
      local: { spec: { nodeAffinity: { required: terms([is(HOSTNAME, "In", "{b}")]) } } },
      zonal: { labels: { [ZONE]: "w__x" } },
      far: { labels: { [ZONE]: "z" } },
    },
    pods: [
      { ...mounts("local"), on: "b" },
      { ...mounts("zonal"), on: "a" },
      { ...mounts("far"), on: false },
      { ...mounts("missing"), on: false },
    ],
  },
  ReadWriteOncePod: {
    nodes: { a: {} },
    volumes: { single: { accessModes: ["ReadWriteOncePod"] } },
    pods: [
      { ...mounts("single"), on: true },
      { ...mounts("single"), on: false },
    ],
  },
  "limits on attached volumes": {
    nodes: { a: {}, b: {} },
    attachLimits: { a: 1, b: 1 },
    volumes: { one: {}, two: {}, three: {} },
    placed: { a: mounts("one") },
    pods: [
      { ...mounts("two"), on: "b" },
      { ...mounts("three"), on: false },
    ],
  },
  "scheduling gates": {
    nodes: { a: {} },
    pods: [{ spec: { schedulingGates: [{ name: "wait" }] }, on: false }, { on: true }],
  },
};
