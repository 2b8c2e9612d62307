import type { AttemptId, Hash, JobId } from "../base/ids.ts";
import type { JobDefinition } from "../job/definition.ts";
import type { ServiceSettings } from "../service/spec.ts";

/** A replica that the service has or wants. It is the task at its place in `slots`, and restarts are its attempts. */
export interface Slot {
  version: number;
  /** In a row. */
  failures: number;
  restartAtMs: number;
}

export interface ServiceRecord {
  settings: ServiceSettings;
  /** Of the job's definition. */
  version: number;
  /** The definitions of the earlier versions that some slot still has. */
  earlier: Record<number, JobDefinition>;
  /** The latest version to have had all its replicas ready. */
  provenVersion: number;
  /** Null for a task that has been retired, and that a later replica may use again. */
  slots: (Slot | null)[];
  wanted: number;
  scaledAtMs: number;
  /** How many replicas take requests, and how many of those are of this version. */
  ready: number;
  updated: number;
  /** How the last replica to fail did. */
  lastFailure: string | null;
  tokenHash: Hash | null;
}

/** What the proxy needs to know of a live service. */
export interface Route {
  job: JobId;
  name: string;
  owner: string;
  settings: ServiceSettings;
  tokenHash: Hash | null;
  wanted: number;
  /** Those that take requests. One whose node is not connected cannot be reached for now. */
  replicas: { attempt: AttemptId; node: string; port: number }[];
  /** Those that wait to hear that their last request has been answered. */
  retiring: AttemptId[];
}
