import { formatDuration } from "../../model/base/quantities.ts";
import type { Missing } from "../../model/base/results.ts";
import { planClearance } from "../allocation/clearance.ts";
import { finishAttempt } from "../lifecycle/attempts.ts";
import { strandUploads } from "../lifecycle/uploads.ts";
import type { Node } from "../state/live/node.ts";
import type { Delivery } from "../state/outbox.ts";
import type { State, Timer } from "../state/state.ts";

export function nodeChanged(state: State, node: Node): void {
  state.index.changed(node);
  planClearance(state, node);
  for (const { job } of node.attempts) if (job.record.service) state.unsettled.add(job);
  state.passDue = true;
  state.repairDue = true;
}

/** Ends a node's session. Its attempts stay as they are: the launcher runs them on. */
export function disconnect(state: State, node: Node, refusal: Delivery["refusal"]): void {
  if (!node.session) return;
  const { connection } = node.session;
  if (refusal) state.outbox.deliveryTo(connection).refusal = refusal;
  state.connections.delete(connection);
  node.session = null;
  state.index.relevel(node);
}

/** The same for all of Kubernetes' nodes, which share the bridge's. */
export function dropBridge(state: State, refusal: Delivery["refusal"]): void {
  const { kube } = state;
  if (kube.bridge && refusal) state.outbox.deliveryTo(kube.bridge.connection).refusal = refusal;
  kube.bridge = null;
  for (const node of kube.nodes.values()) disconnect(state, node, null);
}

function armSilence(state: State, node: Node): void {
  const atMs = node.heardAtMs + state.settings.nodeTimeoutMs;
  state.timers.push({ kind: "node-silence", atMs, node: node.name, generation: node.silenceGeneration });
}

/** Starts counting a node's silence from now. */
export function watchSilence(state: State, node: Node): void {
  node.heardAtMs = state.nowMs;
  node.silenceGeneration = state.nextGeneration();
  armSilence(state, node);
}

/** Heartbeats only note the time. The one timer finds out when it fires whether there have been any. */
export function checkSilence(state: State, timer: Extract<Timer, { kind: "node-silence" }>): void {
  const node = state.nodes.get(timer.node);
  if (node?.silenceGeneration !== timer.generation) return;
  const { nodeTimeoutMs } = state.settings;
  if (node.neighbours) node.heardAtMs = Math.max(node.heardAtMs, state.kube.heardAtMs);
  if (node.heardAtMs + nodeTimeoutMs > state.nowMs) {
    armSilence(state, node);
    return;
  }
  const message = `${node.name} was silent for ${formatDuration(nodeTimeoutMs)}`;
  if (node.neighbours && node.session) dropBridge(state, { message, final: false });
  disconnect(state, node, { message, final: false });
  loseNode(state, node, message);
}

/** Gives up on all that a node runs. */
export function loseNode(state: State, node: Node, message: string): void {
  node.record.lost = true;
  state.outbox.nodes.set(node.name, node.record);
  state.emit({ type: "node.lost", node: node.name });
  const missing: Missing[] = node.neighbours ? [] : [{ part: "all", state: "unreachable" }];
  for (const attempt of [...node.attempts]) finishAttempt(state, attempt, { ending: "lost", message, missing });
  strandUploads(state, node);
  nodeChanged(state, node);
}
