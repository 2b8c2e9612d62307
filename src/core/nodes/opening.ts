import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { FleetRecord } from "../../model/fleet/records.ts";
import type { OpenTo } from "../../model/node/access.ts";
import type { Request } from "../../model/wire/requests.ts";
import type { NodeView } from "../../model/wire/views.ts";
import { reviewAccess } from "../lifecycle/redefine.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { nodeChanged } from "./liveness.ts";
import { nodeView } from "./view.ts";

/** How administrators open and close nodes. Work that has started goes on. */

interface Chosen {
  nodes: Node[];
  fleets: FleetRecord[];
}

function choose(state: State, names: { nodes: string[]; fleets: string[] }): Result<Chosen> {
  if (names.nodes.length + names.fleets.length === 0) return refuse("invalid", "name a node or a fleet");
  const unknownNode = names.nodes.find((name) => !state.nodes.has(name));
  if (unknownNode) return refuse("not_found", `there is no node ${unknownNode}`);
  const unknownFleet = names.fleets.find((name) => !state.fleets.has(name));
  if (unknownFleet) return refuse("not_found", `there is no fleet ${unknownFleet}`);
  const fleets = [...state.fleets.values()].filter(({ name }) => names.fleets.includes(name));
  const named = new Set([...names.nodes, ...fleets.flatMap(({ members }) => members.map(({ name }) => name))]);
  return ok({ nodes: [...named].flatMap((name) => state.nodes.get(name) ?? []), fleets });
}

function update(state: State, { nodes, fleets }: Chosen, next: (before?: OpenTo) => OpenTo, by: string): void {
  for (const fleet of fleets) setFleetOpenTo(state, fleet, next(fleet.openTo), by);
  for (const node of nodes) {
    setNodeOpenTo(state, node, next(node.record.openTo), by);
    nodeChanged(state, node);
  }
  reviewAccess(state);
}

/** A list takes the place of `everyone`: whoever names users does not mean all. */
export function openNodes(state: State, by: string, request: Request<"openNodes">): Result<NodeView[]> {
  const { to } = request;
  const stranger = to === "everyone" ? undefined : to.find((name) => !state.users.has(name));
  if (stranger) return refuse("not_found", `there is no user ${stranger}`);
  const chosen = choose(state, request);
  if (!chosen.ok) return chosen;
  const next = (before: OpenTo = []): OpenTo =>
    to === "everyone" ? to : [...new Set([...(before === "everyone" ? [] : before), ...to])].sort();
  update(state, chosen.value, next, by);
  return ok(chosen.value.nodes.map(nodeView));
}

export function closeNodes(state: State, by: string, request: Request<"closeNodes">): Result<NodeView[]> {
  const chosen = choose(state, request);
  if (!chosen.ok) return chosen;
  update(state, chosen.value, () => [], by);
  return ok(chosen.value.nodes.map(nodeView));
}

export function closeNodesTo(state: State, user: string, by: string): void {
  const lists = ({ openTo }: { openTo?: OpenTo }): boolean => Array.isArray(openTo) && openTo.includes(user);
  const nodes = [...state.nodes.values()].filter(({ record }) => lists(record));
  const fleets = [...state.fleets.values()].filter(lists);
  if (nodes.length + fleets.length === 0) return;
  update(state, { nodes, fleets }, (before) => (before as string[]).filter((name) => name !== user), by);
}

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
