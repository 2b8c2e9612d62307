import type { V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import { z } from "zod";
import { LIMITS } from "../../model/base/limits.ts";
import { groupName, label } from "../../model/base/names.ts";
import { PODS } from "../../model/base/resources.ts";
import { repulsions } from "../../model/kube/rules.ts";
import type { PodClaim, TaskGroup } from "../../model/kube/spec.ts";
import { orUndefined } from "../../platform/errors.ts";
import { antiAffinityOf, type Constrained, constraintsOf, presenceOf, unevaluated } from "./constraints.ts";
import { parseQuantity, resourcesOf } from "./resources.ts";

/** The labels and annotations that manifests written for YuniKorn have. */

const PREFIX = "yunikorn.apache.org/";
const DEFAULT_GANG_TIMEOUT_MS = 900_000;

export function annotation(metadata: V1ObjectMeta | undefined, name: string): string | undefined {
  return metadata?.annotations?.[PREFIX + name] || undefined;
}

/** Limits that YuniKorn puts on a namespace's queue. Here a queue's limits come from the queues' file alone. */
export function unreadLimits(namespace: V1ObjectMeta | undefined): string[] {
  const names = ["namespace.quota", "namespace.guaranteed", "namespace.maxApps"];
  return names.filter((name) => annotation(namespace, name)).map((name) => PREFIX + name);
}

function labelOrAnnotation(metadata: V1ObjectMeta | undefined, name: string): string | undefined {
  return metadata?.labels?.[PREFIX + name] || annotation(metadata, name);
}

export function appOf({ metadata }: V1Pod): string {
  const { applicationId, "spark-app-selector": spark } = metadata?.labels ?? {};
  const generated = `yunikorn-${metadata?.namespace}-autogen`.slice(0, 63);
  return labelOrAnnotation(metadata, "app-id") || applicationId || spark || generated;
}

export function queueOf({ metadata }: V1Pod): string | null {
  return labelOrAnnotation(metadata, "queue") || metadata?.labels?.queue || null;
}

/** Operators written in Go give null for what is not set. */
function parseJson(text: string): unknown {
  return orUndefined(() => JSON.parse(text, (_, value: unknown) => value ?? undefined));
}

const userInfo = z.object({ user: z.string().min(1), groups: z.array(z.string()).optional() });

/** A group whose name Berth does not allow can be in no queue's rules. */
export function ownerOf({ metadata }: V1Pod): Pick<PodClaim, "user" | "groups"> {
  const text = annotation(metadata, "user.info");
  const info = text ? userInfo.safeParse(parseJson(text)).data : undefined;
  return {
    user: info?.user ?? "nobody",
    groups: info?.groups?.filter((name) => groupName.safeParse(name).success) ?? [],
  };
}

const quantity = z
  .union([z.string(), z.number()])
  .refine((each) => parseQuantity(each) !== undefined, "is no quantity");

const taskGroups = z.array(
  z.looseObject({
    name: label,
    minMember: z.int().min(0).max(LIMITS.nodesPerGang),
    minResource: z.record(z.string(), quantity),
  }),
);

/** Whether the pod and a copy of it could not share a node. */
function conflictsWithOwnCopy(pod: V1Pod): boolean {
  const presence = presenceOf(pod);
  return presence.hostPorts.length + repulsions(presence, presence).length > 0;
}

function readGroups(pod: V1Pod, text: string): TaskGroup[] | string {
  const json = parseJson(text);
  const { data, error } = taskGroups.safeParse(json);
  const [issue] = error?.issues ?? [];
  if (!data) return json === undefined ? "is not JSON" : `is wrong at [${issue?.path.join(".")}]: ${issue?.message}`;
  if (new Set(data.map(({ name }) => name)).size < data.length) return "names a group twice";
  const groups = data.filter(({ minMember }) => minMember > 0) as ((typeof data)[number] & Constrained)[];
  const unknown = groups.map(unevaluated).find(Boolean);
  if (unknown) return `has ${unknown}, which Berth does not evaluate`;
  const own = annotation(pod.metadata, "task-group-name");
  return groups.map((group) => ({
    name: group.name,
    count: group.minMember,
    resources: { ...resourcesOf(group.minResource), [PODS]: 1 },
    constraints: constraintsOf(group),
    apart: antiAffinityOf(group).length > 0 || (group.name === own && conflictsWithOwnCopy(pod)),
  }));
}

/** Its application's gang, or why that cannot be read. */
export function gangOf(pod: V1Pod): PodClaim["gang"] | string {
  const text = annotation(pod.metadata, "task-groups");
  if (!text) return null;
  // Unlike a pod's own, a group's constraints have not been checked by the API server.
  const groups =
    orUndefined(() => readGroups(pod, text)) ?? "has a malformed affinity, toleration or spread constraint";
  if (typeof groups === "string") return `its annotation ${PREFIX}task-groups ${groups}`;
  const parameters = annotation(pod.metadata, "schedulingPolicyParameters")?.split(/\s+/) ?? [];
  const seconds = parameters.map((each) => /^placeholderTimeoutInSeconds=(\d+)$/.exec(each)?.[1]).find(Boolean);
  const timeoutMs = Math.min(Number(seconds) * 1000 || DEFAULT_GANG_TIMEOUT_MS, LIMITS.durationMs);
  return groups.length > 0 ? { groups, timeoutMs, soft: parameters.includes("gangSchedulingStyle=Soft") } : null;
}
