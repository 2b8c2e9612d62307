import type { AttemptId, ConnectionId } from "../../../model/base/ids.ts";
import type { PodFacts } from "../../../model/kube/spec.ts";
import type { KubeSync, KubeUpdate } from "../../../model/wire/kube-protocol.ts";
import { finishAttempt, markStarted } from "../../lifecycle/attempts.ts";
import { giveUp, noteUpload, resumeUploads } from "../../lifecycle/uploads.ts";
import type { Attempt } from "../../state/live/attempt.ts";
import type { State } from "../../state/state.ts";
import { chargeUnbooked, dropBridge, forgetNode, observeNode } from "./nodes.ts";
import { bindingRefused, evictionRefused, orderBinding } from "./orders.ts";
import type { Kube, Pod } from "./pod.ts";

/** What the bridge says is noted at once, so that no pass runs on less than is known. `reconcilePods` draws the rest. */

export type BridgeInput =
  | { type: "kube-sync"; connection: ConnectionId; sync: Omit<KubeSync, "protocol"> }
  | { type: "kube-update"; connection: ConnectionId; update: KubeUpdate };

function attemptOn(state: State, id: number | null | undefined): Attempt | undefined {
  const attempt = state.attempts.get(id as AttemptId);
  return attempt?.node.manager ? attempt : undefined;
}

/** A pod stays for as long as its log is not stored. */
function forgetPod(kube: Kube, attempt: number): void {
  const { state } = kube;
  const { bridge } = kube;
  if (bridge && !state.retained.get(attempt as AttemptId))
    state.outbox.deliveryTo(bridge.connection).orders.push({ type: "forget", attempts: [attempt as AttemptId] });
}

/** A pod that the bridge made for an attempt that has since been given up on is deleted, and counted until it is gone. */
function observeOwnPod(kube: Kube, { attempt: id, phase, deleting }: PodFacts): void {
  const { state } = kube;
  const attempt = attemptOn(state, id);
  if (attempt && phase !== "pending") markStarted(state, attempt, state.nowMs);
  if (id !== null && !attempt && !deleting) forgetPod(kube, id);
}

function observePod(kube: Kube, facts: PodFacts): void {
  const pod = Object.assign(kube.pod(facts.uid), { facts, gone: false });
  if (kube.neighbours.note(facts.presence))
    for (const other of kube.pods.values()) if (other.job?.jobClass) kube.changed(other);
  chargeUnbooked(kube, pod);
  observeOwnPod(kube, facts);
  if (facts.claim || pod.job) kube.changed(pod);
}

/** Without an exit report, nothing is known of how the Berth job in it ended. */
function removePod(kube: Kube, pod: Pod): void {
  const { state } = kube;
  pod.gone = true;
  chargeUnbooked(kube, pod);
  const attempt = attemptOn(state, pod.facts?.attempt);
  if (attempt) finishAttempt(state, attempt, { ending: "stopped", message: "its pod was deleted" });
  const retained = state.retained.get(pod.facts?.attempt as AttemptId);
  if (retained?.node.manager) giveUp(state, retained, "its pod was deleted");
  if (pod.job) kube.changed(pod);
  else kube.pods.delete(pod.uid);
}

function objection(kube: Kube, connection: ConnectionId, sync: Omit<KubeSync, "protocol">): string | undefined {
  const { nowMs, settings } = kube.state;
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
function resume(kube: Kube, attempt: Attempt, made: ReadonlySet<number | null>): void {
  const { job, record } = attempt;
  if (!job.traits.external && !made.has(record.id)) {
    finishAttempt(kube.state, attempt, { ending: "stopped", message: "its pod is not there" });
  } else if (record.stopCause !== null) job.controller.orderStop(attempt);
  else orderBinding(kube, attempt);
}

function sync(kube: Kube, connection: ConnectionId, all: Omit<KubeSync, "protocol">): void {
  const { state } = kube;
  const message = objection(kube, connection, all);
  Object.assign(
    state.outbox.deliveryTo(connection),
    message ? { refusal: { message, final: false } } : { accepted: true },
  );
  if (message) return;
  dropBridge(kube, { message: "a newer connection has spoken", final: false });
  const { bridge: id, cluster, jobPresence } = all;
  Object.assign(kube, {
    bridge: { connection, id, cluster, jobPresence },
    lastConnection: connection,
    heardAtMs: state.nowMs,
  });

  const names = new Set(all.nodes.map(({ name }) => name));
  for (const node of [...kube.nodes.values()]) if (!names.has(node.name)) forgetNode(kube, node, "Kubernetes");
  for (const node of all.nodes) observeNode(kube, node);
  const uids = new Set(all.pods.map(({ uid }) => uid));
  for (const pod of [...kube.pods.values()]) if (!uids.has(pod.uid)) removePod(kube, pod);
  for (const facts of all.pods) observePod(kube, facts);
  const made = new Set(all.pods.map(({ attempt }) => attempt));
  for (const node of kube.nodes.values()) for (const attempt of [...node.attempts]) resume(kube, attempt, made);
  for (const node of kube.nodes.values())
    for (const retained of [...node.retained]) resumeUploads(state, retained, made.has(retained.record.id));
  for (const gang of kube.groups.values()) kube.changedGroups.add(gang);
}

function updateNodes(kube: Kube, { nodes, removedNodes }: KubeUpdate): void {
  for (const name of removedNodes) {
    const node = kube.nodes.get(name);
    if (node) forgetNode(kube, node, "Kubernetes");
  }
  const added = new Set(nodes.filter((node) => observeNode(kube, node)).map(({ name }) => name));
  // Nodes and pods are watched apart, so a pod may have been seen on a node before the node was.
  for (const { facts, gone } of added.size > 0 ? kube.pods.values() : []) {
    if (facts?.node && !gone && added.has(facts.node)) observePod(kube, facts);
  }
}

function update(kube: Kube, news: KubeUpdate): void {
  const { state } = kube;
  kube.heardAtMs = state.nowMs;
  updateNodes(kube, news);
  for (const facts of news.pods) observePod(kube, facts);
  for (const exit of news.exited) {
    const attempt = attemptOn(state, exit.attempt);
    if (attempt && !attempt.job.traits.external) finishAttempt(state, attempt, exit);
    // A pod whose image cannot be had has not ended, and takes its resources until it is gone.
    const bound = attempt && [...kube.podsOn(attempt.node)].find(({ facts }) => facts?.attempt === exit.attempt);
    if (bound) chargeUnbooked(kube, bound);
    forgetPod(kube, exit.attempt);
  }
  for (const upload of news.uploads) {
    const node = state.retained.get(upload.attempt)?.node;
    if (node?.manager) noteUpload(state, node, upload);
  }
  for (const uid of news.removedPods) {
    const pod = kube.pods.get(uid);
    if (pod) removePod(kube, pod);
  }
  for (const { attempt, message } of news.unbound) bindingRefused(kube, state.attempts.get(attempt), message);
  for (const attempt of news.spared) evictionRefused(kube, state.attempts.get(attempt));
}

/** Says whether that is the bridge's connection, whose heartbeats and whose end hold for all of Kubernetes' nodes. */
export function noteBridgeConnection(kube: Kube, connection: ConnectionId, isOpen: boolean): boolean {
  if (kube.bridge?.connection !== connection) return false;
  if (isOpen) kube.heardAtMs = kube.state.nowMs;
  else dropBridge(kube, null);
  return true;
}

export function hearBridge(kube: Kube, input: BridgeInput): void {
  if (input.type === "kube-sync") sync(kube, input.connection, input.sync);
  else if (kube.bridge?.connection === input.connection) update(kube, input.update);
}
