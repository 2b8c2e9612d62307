import type { JobId } from "../../model/base/ids.ts";
import { isBeingUploaded, isUploading } from "../../model/base/results.ts";
import { shownJobOf } from "../../model/records/attempt.ts";
import type { Retained } from "../state/live/attempt.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

/** Lets the node delete what it has of the attempt. */
export function forget(state: State, retained: Retained): void {
  const { record, node } = retained;
  state.retained.evict(retained);
  state.order(node, { type: "forget", attempts: [record.id] });
  node.busyAtMs = state.nowMs;
  state.passDue ||= node.record.info.fleet !== undefined;
}

export function orderUploads(state: State, { record, node }: Retained): void {
  const parts = (record.missing ?? []).filter(isUploading).map(({ part, name }) => ({ part, name }));
  if (parts.length > 0) state.order(node, { type: "upload", attempt: record.id, parts });
}

/** The jobs, as users see them, with results that stay on the node until someone fetches or discards them. */
export function jobsWithLeftResults({ retained }: { retained: Iterable<Retained> }): JobId[] {
  const left = [...retained].filter(({ record }) => record.missing?.some(({ state }) => state === "left"));
  return [...new Set(left.map(({ record }) => shownJobOf(record)))].sort((a, b) => a - b);
}

export function hasUploads({ retained }: Node): boolean {
  for (const { record } of retained) if (isBeingUploaded(record)) return true;
  return false;
}
