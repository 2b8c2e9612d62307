import type { Resources } from "../base/resources.ts";
import type { QueueSettings, QueuesConfig } from "./spec.ts";

export interface QueuesRecord {
  /** Null until one is applied. */
  config: QueuesConfig | null;
  /** Queues that the configuration does not list, parents first: made on demand, or removed and draining. */
  unlisted: { path: string; leaf: boolean; draining: boolean; settings: QueueSettings }[];
}

/** What a leaf queue remembers of a submitter. It is kept only where the queue's order uses it. */
export interface SubmitterRecord {
  queue: string;
  user: string;
  /** A moving average of the resources held, as it stood at `atMs`. */
  pastUse: Resources;
  atMs: number;
  lastRunsMs: number[];
}
