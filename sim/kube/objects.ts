import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { commandFor, type Habits } from "../nodes/task.ts";

/** Nodes and pods as the checks know them, and as the API server shows them. */

export const NAMESPACE = "default";
export const SCHEDULER = "berth";

const HOSTNAME = "kubernetes.io/hostname";
const YUNIKORN = "yunikorn.apache.org";

export interface KubeNodePlan {
  name: string;
  milliCpus: number;
  mostPods: number;
  zone: string;
}

/** What decides where a pod may be. */
export interface Footprint {
  milliCpus: number;
  zone?: string;
  hostPort?: number;
  team?: string;
  /** It will not share a node with a pod of this team. */
  shuns?: string;
}

export interface PodPlan extends Footprint {
  name: string;
  habits: Habits;
  /** Another scheduler's pod is bound from the start. */
  foreignOn?: string;
  user?: string;
  app?: string;
  queue?: string;
  gang?: { members: number; soft: boolean };
}

export function clash(a: Footprint, b: Footprint): string | undefined {
  if (a.hostPort && a.hostPort === b.hostPort) return `host port ${a.hostPort}`;
  return (a.shuns && a.shuns === b.team) || (b.shuns && b.shuns === a.team) ? "anti-affinity" : undefined;
}

export function nodeObject({ name, milliCpus, mostPods, zone }: KubeNodePlan, cordoned: boolean): V1Node {
  return {
    metadata: { name, labels: { [HOSTNAME]: name, zone } },
    spec: { unschedulable: cordoned },
    status: { allocatable: { cpu: `${milliCpus}m`, memory: "8Gi", pods: `${mostPods}` } },
  };
}

export function podObject(plan: PodPlan): V1Pod {
  const { name, milliCpus, zone, hostPort, team = "none", shuns, foreignOn, user = "ann", app, queue, gang } = plan;
  const requests = { cpu: `${milliCpus}m` };
  const nodeSelector = zone ? { zone } : undefined;
  const terms = shuns ? [{ topologyKey: HOSTNAME, labelSelector: { matchLabels: { team: shuns } } }] : [];
  const groups = [{ name: "all", minMember: gang?.members, minResource: requests, nodeSelector }];
  const annotations = {
    [`${YUNIKORN}/user.info`]: JSON.stringify({ user }),
    ...(gang && {
      [`${YUNIKORN}/task-group-name`]: "all",
      [`${YUNIKORN}/task-groups`]: JSON.stringify(groups),
      [`${YUNIKORN}/schedulingPolicyParameters`]: `placeholderTimeoutInSeconds=1 gangSchedulingStyle=${gang.soft ? "Soft" : "Hard"}`,
    }),
  };
  const labels = { team, ...(app && { applicationId: app }), ...(queue && { queue }) };
  const ports = hostPort ? [{ containerPort: 80, hostPort }] : [];
  return {
    metadata: { namespace: NAMESPACE, name, labels, annotations },
    spec: {
      schedulerName: foreignOn ? "default-scheduler" : SCHEDULER,
      nodeName: foreignOn,
      nodeSelector,
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } },
      containers: [{ name: "main", args: commandFor(plan.habits), resources: { requests }, ports }],
    },
  };
}
