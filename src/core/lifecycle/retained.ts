import type { JobId } from "../../model/base/ids.ts";
import { isBeingUploaded, isOnNode, isUploading, type Missing } from "../../model/base/results.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import type { Attempt } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

/** An attempt whose processes are gone, and of whose results its node still has some that the store lacks. */
export interface Retained {
  readonly record: AttemptRecord;
  readonly node: Node;
  /** Set while its end waits for the uploads. */
  waiting: Attempt | null;
  /** By part, as the node last told. It is not stored. */
  readonly sentBytes: Map<Missing, number>;
}

function jobsOf({ job, step }: AttemptRecord): JobId[] {
  return step ? [job, step.workflow] : [job];
}

export function retainedBy(state: State, job: JobId): Retained[] {
  return [...(state.retainedByJob.get(job) ?? [])];
}

/** Keeps track of an attempt if its node has something of it. */
export function retain(state: State, record: AttemptRecord, node: Node): Retained | undefined {
  if (!record.missing?.some(isOnNode)) return undefined;
  const retained: Retained = { record, node, waiting: null, sentBytes: new Map() };
  state.retained.set(record.id, retained);
  node.retained.add(retained);
  for (const job of jobsOf(record))
    state.retainedByJob.set(job, (state.retainedByJob.get(job) ?? new Set()).add(retained));
  return retained;
}

/** Lets the node delete what it has of the attempt. */
export function forget(state: State, retained: Retained): void {
  const { record, node } = retained;
  state.retained.delete(record.id);
  node.retained.delete(retained);
  for (const job of jobsOf(record)) {
    const ofJob = state.retainedByJob.get(job);
    if (ofJob?.delete(retained) && ofJob.size === 0) state.retainedByJob.delete(job);
  }
  state.order(node, { type: "forget", attempts: [record.id] });
  node.busyAtMs = state.nowMs;
  state.passDue ||= node.record.info.fleet !== undefined;
}

export function orderUploads(state: State, { record, node }: Retained): void {
  const parts = (record.missing ?? []).filter(isUploading).map(({ part, name }) => ({ part, name }));
  if (parts.length > 0) state.order(node, { type: "upload", attempt: record.id, parts });
}

/** The jobs, or their workflows, with results that stay on the node until someone fetches or discards them. */
export function jobsWithLeftResults({ retained }: { retained: Iterable<Retained> }): JobId[] {
  const left = [...retained].filter(({ record }) => record.missing?.some(({ state }) => state === "left"));
  return [...new Set(left.map(({ record }) => record.step?.workflow ?? record.job))].sort((a, b) => a - b);
}

export function hasUploads({ retained }: Node): boolean {
  for (const { record } of retained) if (isBeingUploaded(record)) return true;
  return false;
}
