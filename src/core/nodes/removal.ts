import { credentialId } from "../../model/base/credentials.ts";
import { giveUp } from "../lifecycle/uploads.ts";
import { vacateSlots } from "../reservations/repair.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { removalOf } from "./joining.ts";
import { disconnect, nodeChanged } from "./liveness.ts";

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
