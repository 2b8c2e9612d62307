import type { V1Node, V1Pod } from "@kubernetes/client-node";
import type { KubeNodePlan } from "../engine/plan.ts";
import { type Behaviour, commandFor } from "../nodes/task.ts";

/** Nodes and pods as the checks know them, and as the API server shows them. */

export const NAMESPACE = "default";
export const SCHEDULER = "berth";

const HOSTNAME = "kubernetes.io/hostname";
const YUNIKORN = "yunikorn.apache.org";

/** What decides where a pod may be. */
export interface PodNeeds {
  milliCpus: number;
  zone?: string;
  hostPort?: number;
  team?: string;
  /** It will not share a node with a pod of this team. */
  avoids?: string;
}

export interface PodPlan extends PodNeeds {
  name: string;
  behaviour: Behaviour;
  /** Another scheduler's pod is bound from the start. */
  foreignOn?: string;
  user?: string;
  app?: string;
  queue?: string;
  gang?: { members: number; soft: boolean };
}

export function clash(a: PodNeeds, b: PodNeeds): string | undefined {
  if (a.hostPort && a.hostPort === b.hostPort) return `host port ${a.hostPort}`;
  return (a.avoids && a.avoids === b.team) || (b.avoids && b.avoids === a.team) ? "anti-affinity" : undefined;
}

export function nodeObject({ name, milliCpus, mostPods, zone }: KubeNodePlan, cordoned: boolean): V1Node {
  return {
    metadata: { name, labels: { [HOSTNAME]: name, zone } },
    spec: { unschedulable: cordoned },
    status: { allocatable: { cpu: `${milliCpus}m`, memory: "8Gi", pods: `${mostPods}` } },
  };
}

export function podObject(plan: PodPlan): V1Pod {
  const { name, milliCpus, zone, hostPort, team = "none", avoids, foreignOn, user = "ann", app, queue, gang } = plan;
  const requests = { cpu: `${milliCpus}m` };
  const nodeSelector = zone ? { zone } : undefined;
  const terms = avoids ? [{ topologyKey: HOSTNAME, labelSelector: { matchLabels: { team: avoids } } }] : [];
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
      containers: [{ name: "main", args: commandFor(plan.behaviour), resources: { requests }, ports }],
    },
  };
}
