import type { FleetRecord } from "../../model/fleet/records.ts";
import type { OpenTo } from "../../model/node/access.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

/**
 * Nodes see a submitter only as an access class, which is part of each demand. Most users have none, so their equal
 * demands still share one entry in every index.
 */

/** The caller tells the index. */
export function setNodeOpenTo(state: State, node: Node, to: OpenTo, by: string | null): void {
  node.record.openTo = to;
  state.nodes.save(node);
  state.emit({ type: "node.opened", node: node.name, to, by });
}

export function setFleetOpenTo(state: State, fleet: FleetRecord, to: OpenTo, by: string | null): void {
  fleet.openTo = to;
  state.fleets.save(fleet);
  state.emit({ type: "fleet.opened", fleet: fleet.name, to, by });
  state.passDue = true;
}

/** A node about which nobody has decided follows its fleet, or else the servers' setting. */
export function openOnJoining(state: State, node: Node): void {
  const { info, openTo, rejoined } = node.record;
  if (!info.sharedAccount || openTo || rejoined) return;
  const fleet = state.fleets.get(info.fleet ?? "");
  const to = fleet?.openTo ?? (state.settings.openNodes ? "everyone" : undefined);
  if (to) setNodeOpenTo(state, node, to, null);
  if (to && fleet && !fleet.openTo) setFleetOpenTo(state, fleet, to, null);
}
