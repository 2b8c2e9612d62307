import { z } from "zod";
import { durationMs, groupName, id, label, nodeName, userName } from "../base/names.ts";

/** Kubernetes' nodes and pods, reduced by the bridge to what a placement depends on. */

const text = z.string().max(1024);
const pairs = z.record(text, text);

/** Named as Berth names them, and `pods` for the count of pods. */
const resources = z.record(text, z.int().nonnegative());

const requirement = z.strictObject({
  key: text,
  operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]),
  values: z.array(text),
});

/** A node meets a term if it meets all of both lists. One with no requirement at all is met by none. */
const nodeTerm = z.strictObject({ labels: z.array(requirement), names: z.array(requirement) });

const taint = z.strictObject({ key: text, value: text, effect: z.enum(["NoSchedule", "NoExecute"]) });

/** Null stands for any key, value or effect. */
const toleration = z.strictObject({ key: text.nullable(), value: text.nullable(), effect: text.nullable() });

/** Which nodes will do, whatever else runs on them. */
const constraints = z.strictObject({
  tolerations: z.array(toleration),
  /** A node must meet a term of each: the node selector, the required node affinity, that of each bound volume. */
  affinities: z.array(z.array(nodeTerm)),
});

/** What decides whether two pods can share a node. */
const presence = z.strictObject({
  namespace: text,
  labels: pairs,
  /** An address of null is every address. */
  hostPorts: z.array(z.strictObject({ address: text.nullable(), protocol: text, port: z.int() })),
  /** Required anti-affinity. `namespaces` of null is all of them. */
  repels: z.array(
    z.strictObject({ topologyKey: text, namespaces: z.array(text).nullable(), labels: z.array(requirement) }),
  ),
});

const taskGroup = z.strictObject({
  name: label,
  count: z.int().min(1),
  resources,
  constraints,
  /** Its members repel one another, or have a host port. */
  apart: z.boolean(),
});

/** What a pod that names Berth as its scheduler asks for. */
const claim = z.strictObject({
  user: userName,
  groups: z.array(groupName),
  app: label,
  queue: label.nullable(),
  tags: pairs,
  priority: z.int32(),
  timeLimitMs: durationMs.min(1).nullable(),
  graceMs: durationMs,
  mayBePreempted: z.boolean(),
  /** Its `preemptionPolicy` is `Never`. */
  neverPreempts: z.literal(true).optional(),
  constraints,
  /** Why it must not be bound: a scheduling gate, or a constraint that Berth does not evaluate. */
  blocked: text.nullable(),
  /** The task group that it belongs to. */
  group: label.nullable(),
  /** `timeoutMs`: how long resources are kept for members that do not come, and how long a `soft` gang waits to be whole. */
  gang: z
    .strictObject({ groups: z.array(taskGroup).min(1).max(100), timeoutMs: durationMs, soft: z.boolean() })
    .nullable(),
});

export const podSchema = z.strictObject({
  uid: label,
  name: text,
  node: text.nullable(),
  phase: z.enum(["pending", "running", "succeeded", "failed"]),
  /** Of one that has failed. */
  failure: z
    .strictObject({ ending: z.enum(["exited", "timeout", "memory"]), exitCode: z.int().nullable(), message: text })
    .nullable(),
  deleting: z.boolean(),
  /** Its effective request, with `pods: 1`. */
  resources,
  presence,
  /** Null for another scheduler's pod. */
  claim: claim.nullable(),
  /** Set for a pod that the bridge made, in this incarnation of the cluster, to run a Berth job. */
  attempt: id.nullable(),
});

export const kubeNodeSchema = z.strictObject({
  name: nodeName,
  /** What is allocatable. */
  capacity: resources,
  labels: pairs,
  /** A cordon is the taint `node.kubernetes.io/unschedulable`. */
  taints: z.array(taint),
  address: text,
  version: text,
});

export const presenceSchema = presence;

export type Requirement = z.infer<typeof requirement>;
export type NodeTerm = z.infer<typeof nodeTerm>;
export type Taint = z.infer<typeof taint>;
export type Toleration = z.infer<typeof toleration>;
export type NodeConstraints = z.infer<typeof constraints>;
export type Presence = z.infer<typeof presence>;
export type TaskGroup = z.infer<typeof taskGroup>;
export type PodClaim = z.infer<typeof claim>;
export type PodFacts = z.infer<typeof podSchema>;
export type KubeNode = z.infer<typeof kubeNodeSchema>;

/** What a node's record has besides, if it is Kubernetes'. */
export interface KubeInfo {
  cluster: string;
  taints: Taint[];
  /** That of the pods which the bridge makes for Berth's jobs. Null if it makes none. */
  jobPresence: Presence | null;
}

/** The job that stands for a pod. `gang`: its application has task groups. */
export interface PodRecord {
  uid: string;
  gang: boolean;
}

/** The job that keeps a gang's resources until its pods take it over. Its parts are these groups. */
export interface PlaceholderRecord {
  groups: string[];
  timeoutMs: number;
  soft: boolean;
}
