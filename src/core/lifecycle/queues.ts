import type { Queue } from "../state/live/queue.ts";
import type { State } from "../state/state.ts";

export function saveQueues(state: State, by: string | null): void {
  state.queues.unsaved = true;
  state.emit({ type: "queues.changed", by, queues: state.queues.record });
}

export function ensureQueue(state: State, path: string): Queue {
  const existing = state.queues.get(path);
  if (existing) return existing;
  const queue = state.queues.create(path);
  saveQueues(state, null);
  return queue;
}

/** Removes the draining queues that this leaf's last job was keeping. */
export function finishDraining(state: State, leaf: Queue): void {
  const drained = leaf.lineage.filter((queue) => queue.draining && queue.jobs === 0);
  for (const queue of drained) state.queues.remove(queue);
  if (drained.length > 0) saveQueues(state, null);
}
