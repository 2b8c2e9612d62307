import { credentialId, type JoinProof } from "../../model/base/credentials.ts";
import type { AttemptId, ConnectionId, Hash } from "../../model/base/ids.ts";
import { sum } from "../../model/base/resources.ts";
import type { ExitReport, Hello, Report } from "../../model/wire/protocol.ts";
import { finishAttempt, markStarted } from "../lifecycle/attempts.ts";
import { orderLimit } from "../lifecycle/orders.ts";
import { hasUploads } from "../lifecycle/retained.ts";
import { isUnreported, noteLateExit, noteUpload, resumeUploads } from "../lifecycle/uploads.ts";
import type { Attempt, Retained } from "../state/live/attempt.ts";
import { type ConnectionRefusal, Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { joinProblem, mayBeRemoved, removalOf } from "./joining.ts";
import { disconnect, nodeChanged, watchSilence } from "./liveness.ts";
import { memberJoined, membershipProblem } from "./membership.ts";
import { openOnJoining } from "./opening.ts";

/** A hello whose secret has been replaced by its hash, with the join token that its connection showed. */
export type Greeting = Omit<Hello, "secret" | "protocol"> & { agent: Hash; proof: JoinProof | null };

function ownAttempt(state: State, node: Node, id: AttemptId): Attempt | undefined {
  const attempt = state.attempts.get(id);
  return attempt?.node === node ? attempt : undefined;
}

function ownRetained(state: State, node: Node, id: AttemptId): Retained | undefined {
  const retained = state.retained.get(id);
  return retained?.node === node ? retained : undefined;
}

function applyExits(state: State, node: Node, exits: ExitReport[]): void {
  const done: AttemptId[] = [];
  for (const exit of exits) {
    const attempt = ownAttempt(state, node, exit.attempt);
    const retained = ownRetained(state, node, exit.attempt);
    if (attempt) finishAttempt(state, attempt, exit);
    else if (retained && isUnreported(retained)) noteLateExit(state, retained, exit);
    if (node.stale.delete(exit.attempt)) nodeChanged(state, node);
    if (!retained && !ownRetained(state, node, exit.attempt)) done.push(exit.attempt);
  }
  if (done.length > 0) state.order(node, { type: "forget", attempts: done });
}

function applyReport(state: State, node: Node, { started, exited, health = [], uploads = [] }: Report): void {
  for (const { attempt: id, startedAtMs } of started) {
    const attempt = ownAttempt(state, node, id);
    const retained = ownRetained(state, node, id);
    if (attempt) markStarted(state, attempt, startedAtMs);
    // An exit that did not fit in the hello is listed as a start.
    else if (!retained || isUnreported(retained)) {
      node.stale.add(id);
      state.order(node, { type: "stop", attempt: id, graceMs: 0 });
      state.index.useChanged(node);
    }
  }
  for (const verdict of health) {
    const attempt = ownAttempt(state, node, verdict.attempt);
    if (!attempt) continue;
    // A task that answers a probe has started, whichever report arrives first.
    if (verdict.ready) markStarted(state, attempt, state.nowMs);
    attempt.job.controller.probed?.(attempt, verdict);
  }
  applyExits(state, node, exited);
  for (const upload of uploads) noteUpload(state, node, upload);
}

export function report(state: State, connection: ConnectionId, news: Report): void {
  const node = state.nodes.connections.get(connection);
  if (!node) return;
  node.heardAtMs = state.nowMs;
  if (node.session && news.heldBack) node.session.heldBack = news.heldBack;
  applyReport(state, node, news);
}

function objection(
  node: Node,
  connection: ConnectionId,
  { name, agent, launcher }: Greeting,
): ConnectionRefusal | null {
  // Held up on its way, it describes the node as it was before orders that a later connection has carried.
  if (connection <= node.lastConnection) return { message: "a newer connection has said hello", final: false };
  if (node.manager) return { message: `${name} is a node of Kubernetes; choose another --name`, final: true };
  if (agent !== node.record.agent) {
    if (node.session) return { message: `another agent is connected as ${name}; choose another --name`, final: true };
    if (node.attempts.size === 0 && !hasUploads(node)) return null;
    return { message: `another agent holds the name ${name}, and may still be running tasks`, final: false };
  }
  // A copied data directory, or a connection that outlived its launcher and is about to close.
  if (!node.session || node.session.launcher === launcher) return null;
  return { message: `${name} is still connected with another launcher`, final: false };
}

export function register(state: State, greeting: Pick<Greeting, "name" | "agent" | "info"> & Partial<Greeting>): Node {
  const { name, agent, info, proof = null } = greeting;
  const known = state.nodes.get(name);
  const node = known ?? new Node({ name, agent, info, lost: false, draining: false });
  const { record } = node;
  if (!known && mayBeRemoved(state, name, proof)) record.rejoined = true;
  const joined = !known || record.lost || JSON.stringify(record.info) !== JSON.stringify(info);
  if (!joined && record.agent === agent) return node;
  node.free = sum(sum(node.free, record.info.capacity, -1), info.capacity);
  Object.assign(record, { agent, info, lost: false });
  state.nodes.put(node);
  state.emit({ type: "node.joined", node: name, info, credential: credentialId(agent), rejoined: record.rejoined });
  return node;
}

/** The node's list is whole, and newer than every order sent so far: what it lacks, this launcher never began. */
function settleUnlisted(state: State, attempt: Attempt, launcher: string): void {
  const { record } = attempt;
  if (record.launcher !== launcher || record.startedAtMs !== null) {
    finishAttempt(state, attempt, { ending: "lost", message: `the launcher on ${record.node} was restarted` });
  } else if (record.stopCause !== null) finishAttempt(state, attempt, { ending: "stopped" });
  else attempt.job.controller.orderStart(attempt);
}

function refusalOf(state: State, connection: ConnectionId, greeting: Greeting): ConnectionRefusal | null {
  const { name, agent, info, proof } = greeting;
  const known = state.nodes.get(name);
  // A machine that was renamed has one credential for both names, and keeps the new one when the old one is removed.
  const holdsName = known?.record.agent === agent;
  const removal = holdsName ? null : removalOf(state, agent);
  if (removal) return removal;
  const stranger = membershipProblem(state, name, info);
  if (stranger) return { message: stranger, final: true, ...(info.fleet && { dismissed: true }) };
  const objected = known ? objection(known, connection, greeting) : null;
  if (objected?.final || holdsName) return objected;
  const message = joinProblem(state, name, proof);
  return message ? { message, final: true } : objected;
}

export function hello(state: State, connection: ConnectionId, greeting: Greeting): void {
  const known = state.nodes.get(greeting.name);
  const delivery = state.outbox.deliveryTo(connection);
  delivery.refusal = refusalOf(state, connection, greeting);
  if (delivery.refusal) return;
  delivery.accepted = true;

  const node = register(state, greeting);
  openOnJoining(state, node);
  memberJoined(state, node.name, greeting.info);
  if (!known) node.busyAtMs = state.nowMs;
  disconnect(state, node, { message: "a newer connection has said hello", final: false });
  node.session = { connection, launcher: greeting.launcher };
  node.lastConnection = connection;
  node.stale.clear();
  state.nodes.connections.set(connection, node);
  watchSilence(state, node);
  const listed = new Set([...greeting.started, ...greeting.exited].map(({ attempt }) => attempt));
  for (const retained of [...node.retained]) resumeUploads(state, retained, listed.has(retained.record.id));
  applyReport(state, node, greeting);

  for (const attempt of [...node.attempts]) {
    const { id, stopBy, stopCause } = attempt.record;
    if (!listed.has(id)) settleUnlisted(state, attempt, greeting.launcher);
    else {
      state.order(node, { type: "stopBy", attempt: id, stopBy });
      orderLimit(state, attempt);
      if (stopCause !== null) attempt.job.controller.orderStop(attempt);
    }
  }
  nodeChanged(state, node);
}
