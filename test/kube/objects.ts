/** Kubernetes' objects, as short as a story needs them. */

export const HOSTNAME = "kubernetes.io/hostname";
export const YUNIKORN = "yunikorn.apache.org";

type Pairs = Record<string, string>;

export interface NodePlan {
  cpu?: number | string;
  labels?: Pairs;
  allocatable?: Pairs;
  spec?: object;
}

export function node(name: string, { cpu = 4, labels, allocatable: more, spec }: NodePlan = {}) {
  const allocatable = { cpu: `${cpu}`, memory: "16Gi", pods: "110", ...more };
  const metadata = { name, labels: { [HOSTNAME]: name, ...labels } };
  return { apiVersion: "v1", kind: "Node", metadata, spec, status: { allocatable, capacity: allocatable } };
}

export interface PodPlan {
  namespace?: string;
  cpu?: number | string;
  labels?: Pairs;
  annotations?: Pairs;
  /** Of its one container. */
  container?: object;
  spec?: object;
}

export function container(name: string, cpu: number | string, more: object = {}) {
  return { name, image: "example.invalid/idle", resources: { requests: { cpu: `${cpu}` } }, ...more };
}

export function pod(name: string, { namespace = "default", cpu = 1, labels, annotations, ...more }: PodPlan = {}) {
  const spec = { schedulerName: "berth", containers: [container("main", cpu, more.container)], ...more.spec };
  return { apiVersion: "v1", kind: "Pod", metadata: { name, namespace, labels, annotations }, spec };
}

export function podPath(name: string, namespace = "default"): string {
  return `/api/v1/namespaces/${namespace}/pods/${name}`;
}
