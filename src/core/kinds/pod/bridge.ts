import type { AttemptId, ConnectionId } from "../../../model/base/ids.ts";
import type { PodFacts } from "../../../model/kube/spec.ts";
import type { KubeSync, KubeUpdate } from "../../../model/wire/kube-protocol.ts";
import { finishAttempt, markStarted } from "../../lifecycle/attempts.ts";
import { orderStop } from "../../lifecycle/stop.ts";
import { giveUp, noteUpload, resumeUploads } from "../../lifecycle/uploads.ts";
import { dropBridge } from "../../nodes/liveness.ts";
import type { Attempt } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { forgetNode, lodge, observeNode } from "./nodes.ts";
import { orderBinding } from "./orders.ts";
import type { Pod } from "./pod.ts";
import { bindingRefused, evictionRefused } from "./refusals.ts";

/** What the bridge says is noted at once, so that no pass runs on less than is known. `tendPods` draws the rest. */

export type BridgeInput =
  | { type: "kube-sync"; connection: ConnectionId; sync: Omit<KubeSync, "protocol"> }
  | { type: "kube-update"; connection: ConnectionId; update: KubeUpdate };

function attemptOn(state: State, id: number | null | undefined): Attempt | undefined {
  const attempt = state.attempts.get(id as AttemptId);
  return attempt?.node.neighbours ? attempt : undefined;
}

/** A pod stays for as long as its log is not stored. */
function forget(state: State, attempt: number): void {
  const { bridge } = state.kube;
  if (bridge && !state.retained.has(attempt as AttemptId))
    state.outbox.deliveryTo(bridge.connection).orders.push({ type: "forget", attempts: [attempt as AttemptId] });
}

/** A pod that the bridge made for an attempt that has since been given up on is deleted, and counted until it is gone. */
function observeOwnPod(state: State, { attempt: id, phase, deleting }: PodFacts): void {
  const attempt = attemptOn(state, id);
  if (attempt && phase !== "pending") markStarted(state, attempt, state.nowMs);
  if (id !== null && !attempt && !deleting) forget(state, id);
}

function observePod(state: State, facts: PodFacts): void {
  const { kube } = state;
  const pod = Object.assign(kube.pod(facts.uid), { facts, gone: false });
  if (kube.neighbours.note(facts.presence))
    for (const other of kube.pods.values()) if (other.job?.lane) kube.changed(other);
  lodge(state, pod);
  observeOwnPod(state, facts);
  if (facts.claim || pod.job) kube.changed(pod);
}

/** Without an exit report, nothing is known of how the Berth job in it ended. */
function removePod(state: State, pod: Pod): void {
  pod.gone = true;
  lodge(state, pod);
  const attempt = attemptOn(state, pod.facts?.attempt);
  if (attempt) finishAttempt(state, attempt, { ending: "stopped", message: "its pod was deleted" });
  const retained = state.retained.get(pod.facts?.attempt as AttemptId);
  if (retained?.node.neighbours) giveUp(state, retained, "its pod was deleted");
  if (pod.job) state.kube.changed(pod);
  else state.kube.pods.delete(pod.uid);
}

function objection(
  { kube, nowMs, settings }: State,
  connection: ConnectionId,
  sync: Omit<KubeSync, "protocol">,
): string | undefined {
  if (connection <= kube.lastConnection) return "a newer connection has spoken";
  if (kube.bridge && kube.bridge.id !== sync.bridge && nowMs - kube.heardAtMs < settings.nodeTimeoutMs / 2) {
    return "another berth kube is connected; this one stands by";
  }
  const others = [...kube.nodes.values()].some(
    ({ record }) => !record.lost && record.info.kube?.cluster !== sync.cluster,
  );
  return others ? "Berth has the nodes of another Kubernetes cluster, and serves one at a time" : undefined;
}

/** Repeats the orders that may have been lost. A Berth job's pod that is not there may have been, so it is not made again. */
function resume(state: State, attempt: Attempt, made: ReadonlySet<number | null>): void {
  const { job, record } = attempt;
  if (job.record.kind !== "pod" && !made.has(record.id)) {
    finishAttempt(state, attempt, { ending: "stopped", message: "its pod is not there" });
  } else if (record.stopCause !== null) orderStop(state, attempt);
  else orderBinding(state, attempt);
}

function sync(state: State, connection: ConnectionId, all: Omit<KubeSync, "protocol">): void {
  const { kube } = state;
  const message = objection(state, connection, all);
  Object.assign(
    state.outbox.deliveryTo(connection),
    message ? { refusal: { message, final: false } } : { accepted: true },
  );
  if (message) return;
  dropBridge(state, { message: "a newer connection has spoken", final: false });
  const { bridge: id, cluster, jobPresence } = all;
  Object.assign(kube, {
    bridge: { connection, id, cluster, jobPresence },
    lastConnection: connection,
    heardAtMs: state.nowMs,
  });

  const names = new Set(all.nodes.map(({ name }) => name));
  for (const node of [...kube.nodes.values()]) if (!names.has(node.name)) forgetNode(state, node, "Kubernetes");
  for (const node of all.nodes) observeNode(state, node);
  const uids = new Set(all.pods.map(({ uid }) => uid));
  for (const pod of [...kube.pods.values()]) if (!uids.has(pod.uid)) removePod(state, pod);
  for (const facts of all.pods) observePod(state, facts);
  const made = new Set(all.pods.map(({ attempt }) => attempt));
  for (const node of kube.nodes.values()) for (const attempt of [...node.attempts]) resume(state, attempt, made);
  for (const node of kube.nodes.values())
    for (const retained of [...node.retained]) resumeUploads(state, retained, made.has(retained.record.id));
  for (const gang of kube.gangs.values()) kube.changedGangs.add(gang);
}

function updateNodes(state: State, { nodes, removedNodes }: KubeUpdate): void {
  const { kube } = state;
  for (const name of removedNodes) {
    const node = kube.nodes.get(name);
    if (node) forgetNode(state, node, "Kubernetes");
  }
  const added = new Set(nodes.filter((node) => observeNode(state, node)).map(({ name }) => name));
  // Nodes and pods are watched apart, so a pod may have been seen on a node before the node was.
  for (const { facts, gone } of added.size > 0 ? kube.pods.values() : []) {
    if (facts?.node && !gone && added.has(facts.node)) observePod(state, facts);
  }
}

function update(state: State, news: KubeUpdate): void {
  const { kube } = state;
  kube.heardAtMs = state.nowMs;
  updateNodes(state, news);
  for (const facts of news.pods) observePod(state, facts);
  for (const exit of news.exited) {
    const attempt = attemptOn(state, exit.attempt);
    if (attempt && attempt.job.record.kind !== "pod") finishAttempt(state, attempt, exit);
    // A pod whose image cannot be had has not ended, and takes its room until it is gone.
    const tenant = [...(attempt?.node.tenants ?? [])].find(({ facts }) => facts?.attempt === exit.attempt);
    if (tenant) lodge(state, tenant);
    forget(state, exit.attempt);
  }
  for (const upload of news.uploads) {
    const node = state.retained.get(upload.attempt)?.node;
    if (node?.neighbours) noteUpload(state, node, upload);
  }
  for (const uid of news.removedPods) {
    const pod = kube.pods.get(uid);
    if (pod) removePod(state, pod);
  }
  for (const { attempt, message } of news.unbound) bindingRefused(state, state.attempts.get(attempt), message);
  for (const attempt of news.spared) evictionRefused(state, state.attempts.get(attempt));
}

export function hearBridge(state: State, input: BridgeInput): void {
  if (input.type === "kube-sync") sync(state, input.connection, input.sync);
  else if (state.kube.bridge?.connection === input.connection) update(state, input.update);
}
