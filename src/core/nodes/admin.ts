import { credentialId } from "../../model/base/credentials.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { counted } from "../../model/base/words.ts";
import type { Reply, Request } from "../../model/wire/requests.ts";
import type { NodeView } from "../../model/wire/views.ts";
import { settle } from "../lifecycle/jobs.ts";
import { hasUploads } from "../lifecycle/retained.ts";
import { giveUp } from "../lifecycle/uploads.ts";
import { vacateSlots } from "../reservations/repair.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { removalOf, revokeNode } from "./joining.ts";
import { disconnect, loseNode, nodeChanged } from "./liveness.ts";
import { findMember } from "./membership.ts";
import { nodeView } from "./view.ts";

function findNode(state: State, name: string): Result<Node> {
  const node = state.nodes.get(name);
  return node ? ok(node) : refuse("not_found", `there is no node ${name}`);
}

/** A draining node takes no new work. With `force`, what it runs is stopped and requeued. */
export function setDraining(
  state: State,
  by: string,
  name: string,
  draining: boolean,
  force: boolean,
): Result<NodeView> {
  const found = findNode(state, name);
  if (!found.ok) return found;
  const node = found.value;
  const owner = draining ? undefined : findMember(state, name);
  if (owner?.member.state === "leaving")
    return refuse("conflict", `${name} is leaving the fleet ${owner.fleet.name}, and takes no more work`);
  if (node.record.draining !== draining) {
    node.record.draining = draining;
    state.nodes.save(node);
    state.emit({ type: draining ? "node.drained" : "node.undrained", node: name, by });
    nodeChanged(state, node);
  }
  for (const attempt of force ? node.attempts : []) {
    attempt.job.controller.stop(attempt, "drain");
    settle(state, attempt.job);
  }
  return ok(nodeView(node));
}

function refuseBusy(node: Node): Refused | undefined {
  const { name, attempts } = node;
  const orForce = node.manager ? "" : ", or use --force";
  if (attempts.size > 0)
    return refuse("conflict", `${name} is running ${counted(attempts.size, "task")}; drain it first${orForce}`);
  if (!hasUploads(node)) return undefined;
  return refuse("conflict", `${name} has results of tasks that are not yet stored; wait until it is drained${orForce}`);
}

/** A machine that was renamed has one credential for all its names, and could come back under any of them. */
function earlierNamesOf(state: State, { record, lastConnection }: Node): string[] {
  const isEarlier = (other: Node): boolean =>
    other.record.agent === record.agent && !other.session && other.lastConnection < lastConnection;
  return [...state.nodes.values()].filter(isEarlier).map(({ name }) => name);
}

export function removeNode(state: State, by: string, request: Request<"removeNode">): Result<Reply<"removeNode">> {
  const { node: name, force } = request;
  const found = findNode(state, name);
  if (!found.ok) return found;
  const node = found.value;
  if (node.manager && node.session) return refuse("conflict", `${name} is a node of Kubernetes; remove it there`);
  const busy = refuseBusy(node);
  if (busy && (!force || node.manager)) return busy;
  if (node.manager) {
    node.manager.remove(by);
    return ok({ name });
  }
  const earlierNames = earlierNamesOf(state, node);
  // A node that is not to be trusted need never report that its tasks have ended.
  if (busy) loseNode(state, node, `${name} was removed from the cluster by ${by}`);
  revokeNode(state, node, by);
  dropNode(state, node, by);
  for (const earlier of earlierNames) removeNode(state, by, { ...request, node: earlier, force: true });
  // They have one credential, whose record is to have the name that the machine last went by.
  if (earlierNames.length > 0) revokeNode(state, node, by);
  return ok({ name });
}

/** For a node that has no attempts. Its agent is told to exit. */
export function dropNode(state: State, node: Node, by: string): void {
  const { name } = node;
  const message = `${name} was removed from the cluster by ${by}`;
  const { agent } = node.record;
  const removal = removalOf(state, agent);
  disconnect(state, node, removal ?? { message, final: true, dismissed: true });
  for (const retained of [...node.retained]) giveUp(state, retained, `node ${message}`);
  // Whatever still refers to it must not count on it.
  node.record.lost = true;
  nodeChanged(state, node);
  vacateSlots(state, node);
  state.nodes.remove(node);
  state.emit({ type: "node.removed", node: name, by, ...(removal && { revoked: credentialId(agent) }) });
}
