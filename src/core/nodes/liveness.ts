import { formatDuration } from "../../model/base/quantities.ts";
import type { Missing } from "../../model/base/results.ts";
import { planClearance } from "../allocation/clearance.ts";
import { finishAttempt } from "../lifecycle/attempts.ts";
import { strandUploads } from "../lifecycle/uploads.ts";
import type { ConnectionRefusal, Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

export function nodeChanged(state: State, node: Node): void {
  state.index.changed(node);
  planClearance(state, node);
  for (const { job } of node.attempts) if (job.traits.longRunning) state.jobs.unsettled.add(job);
  state.passDue = true;
  state.repairDue = true;
}

/** Ends a node's session. Its attempts stay as they are: the launcher runs them on. */
export function disconnect(state: State, node: Node, refusal: ConnectionRefusal | null): void {
  if (!node.session) return;
  const { connection } = node.session;
  if (refusal) state.outbox.deliveryTo(connection).refusal = refusal;
  state.nodes.connections.delete(connection);
  node.session = null;
  state.index.useChanged(node);
}

function armSilence(state: State, node: Node): void {
  const atMs = node.heardAtMs + state.settings.nodeTimeoutMs;
  const generation = node.silenceGeneration;
  state.timers.set({
    atMs,
    isCurrent: () => state.nodes.get(node.name)?.silenceGeneration === generation,
    fire: () => checkSilence(state, node),
  });
}

/** Starts counting a node's silence from now. */
export function watchSilence(state: State, node: Node): void {
  node.heardAtMs = state.nowMs;
  node.silenceGeneration = state.nextGeneration();
  armSilence(state, node);
}

/** Heartbeats only note the time. The one timer finds out when it fires whether there have been any. */
function checkSilence(state: State, node: Node): void {
  const { nodeTimeoutMs } = state.settings;
  if (node.manager) node.heardAtMs = Math.max(node.heardAtMs, node.manager.heardAtMs);
  if (node.heardAtMs + nodeTimeoutMs > state.nowMs) {
    armSilence(state, node);
    return;
  }
  const message = `${node.name} was silent for ${formatDuration(nodeTimeoutMs)}`;
  if (node.session) node.manager?.disconnect({ message, final: false });
  disconnect(state, node, { message, final: false });
  loseNode(state, node, message);
}

/** Gives up on all that a node runs. */
export function loseNode(state: State, node: Node, message: string): void {
  node.record.lost = true;
  state.nodes.save(node);
  state.emit({ type: "node.lost", node: node.name });
  const missing: Missing[] = node.manager ? [] : [{ part: "all", state: "unreachable" }];
  for (const attempt of [...node.attempts]) finishAttempt(state, attempt, { ending: "lost", message, missing });
  strandUploads(state, node);
  nodeChanged(state, node);
}
