import type { Hash } from "../base/ids.ts";
import type { Resources } from "../base/resources.ts";
import type { KubeInfo } from "../kube/spec.ts";
import type { OpenTo } from "./access.ts";

export interface Gpu {
  /** What `CUDA_VISIBLE_DEVICES` calls it. */
  id: string;
  model: string | null;
  vendor: string | null;
  memoryBytes: number | null;
}

/** What an agent says about its machine. `capacity.gpus` is the length of `gpus`. */
export interface NodeInfo {
  capacity: Resources;
  gpus: Gpu[];
  labels: Record<string, string>;
  address: string;
  enforcesMemory: boolean;
  /** All its tasks run under one account. See node-access.ts. */
  sharedAccount?: true;
  /** How many equal blocks it is cut into. Without it, the node is shared. */
  blocks?: number;
  /** What runs its containers, if anything does. */
  runtime?: "podman" | "docker";
  /** The fleet that set it up, which must list it. */
  fleet?: string;
  kube?: KubeInfo;
  version: string;
}

export interface NodeRecord {
  name: string;
  /** The hash of the secret by which the agent that holds this name is known. */
  agent: Hash;
  info: NodeInfo;
  lost: boolean;
  draining: boolean;
  /** It took a removed node's name with a join token that that node may have had. See node-access.ts. */
  rejoined?: true;
  openTo?: OpenTo;
  standing?: NodeStanding;
}

/** How many results a node must agree with before it is trusted again. */
export const PROBATION = 10;

/** Counts only tasks that were settled by several nodes. */
export interface NodeStanding {
  agreed: number;
  outvoted: number;
  probation: number;
}

export const NO_STANDING: Readonly<NodeStanding> = { agreed: 0, outvoted: 0, probation: 0 };
