import type { Hash, JobId } from "../base/ids.ts";
import type { IndexRange } from "../base/ranges.ts";
import type { Resources } from "../base/resources.ts";
import type { NodeConstraints } from "../kube/spec.ts";
import type { AccessClass } from "../node/access.ts";
import type { JobPolicy } from "./policy.ts";

export interface GpuFilter {
  models: string[] | null;
  memoryBytes: number | null;
  vendor: string | null;
}

/** What one task takes of a node, and which nodes will do. */
export interface Shape {
  resources: Resources;
  labels?: Record<string, string>;
  gpu?: GpuFilter;
  /** Any of these. */
  fleets?: string[];
  /** Needs a container runtime. */
  container?: true;
  /** The port that a replica listens on. No two attempts on a node have the same. */
  port?: number | "auto";
  /** Those of a task, which are booked in the same way. */
  ports?: number[];
  /** Never stored: the core adds it to a job's demand, since it changes with the job's owner. */
  access?: AccessClass;
  /** Books the node's whole capacity, and is charged for it. */
  exclusive?: true;
  /** It may go only to Kubernetes' nodes. `apart`: no two tasks of its part share a node. */
  kube?: NodeConstraints & { apart?: true; neverPreempts?: true };
  /** It may go to those nodes too. */
  portable?: true;
}

/** `count` tasks of one shape that start together. A job that is no gang has one part, of one. */
export interface Part {
  shape: Shape;
  count: number;
}

/** The other jobs and the time that a job waits for. */
export interface Dependencies {
  after: JobId[];
  afterAny: JobId[];
  /** Those of `afterAny` that must not succeed. */
  afterFailure?: JobId[];
  startAtMs: number | null;
}

/**
 * What a job of any kind asks for: its needs, its tasks, its payload and its policy. A job that only makes other jobs has no
 * parts. A service has one definition for each version.
 */
export interface JobDefinition extends Dependencies {
  parts: Part[];
  /** Set if a task may have to run on this many different nodes. */
  copies?: number;
  /** The indices of the job's tasks. A task's position, counted from 0, is its place among them. */
  indices: IndexRange[];
  taskCount: number;
  payload: Hash;
  /** Content that leads to the job's items and parameters: see `storeSweep`. */
  items: Hash | null;
  /** The names of the submitter's secrets that the payload refers to. */
  secrets: string[];
  policy: JobPolicy;
}

/** The ports that a task or a replica asks for by number. */
export function fixedPorts({ port, ports = [] }: Shape): number[] {
  return typeof port === "number" ? [...new Set([port, ...ports])] : ports;
}

export function sharePort(a: Shape, b: Shape): boolean {
  const wanted = fixedPorts(a);
  return wanted.length > 0 && fixedPorts(b).some((port) => wanted.includes(port));
}
