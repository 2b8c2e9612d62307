import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import type { FleetMember, FleetRecord } from "../../model/fleet/records.ts";
import type { ElasticSpec, FleetSpec } from "../../model/fleet/spec.ts";
import type { FleetView } from "../../model/wire/views.ts";
import { setDraining } from "../nodes/admin.ts";
import { addMember, findMember, moveMember, saveFleet } from "../nodes/membership.ts";
import type { State } from "../state/state.ts";
import { orderInstances } from "./reconcile.ts";
import { fleetView } from "./view.ts";

function dismiss(state: State, fleet: FleetRecord, member: FleetMember, by: string): void {
  if (member.state === "leaving" || member.state === "destroying") return;
  moveMember(state, fleet, member, "leaving");
  if (state.nodes.has(member.name)) setDraining(state, by, member.name, true, false);
}

function refuseHosts(state: State, name: string, nodes: string[]): Refused | undefined {
  if (new Set(nodes).size < nodes.length) return refuse("invalid", "the fleet lists a host twice");
  for (const node of nodes) {
    const owner = findMember(state, node)?.fleet.name;
    if (owner === name || (!owner && !state.nodes.has(node))) continue;
    return refuse(
      "conflict",
      `there is already a node ${node}${owner ? `, in the fleet ${owner}` : "; remove it first"}`,
    );
  }
  return undefined;
}

/** What an instance would be, as opposed to how many there are. */
function makeUp({ provider, blocks, labels, resources }: ElasticSpec): string {
  return JSON.stringify([provider, blocks, labels, resources]);
}

function refuseChange(state: State, name: string, spec: FleetSpec): Refused | undefined {
  const before = state.fleets.get(name);
  // A removal that a broken provider holds up would never end if its commands could not be mended.
  if (before?.removing && !before.failure)
    return refuse("conflict", `the fleet ${name} is being removed; apply it again when it has gone`);
  if (before && before.spec.kind !== spec.kind)
    return refuse("conflict", `the fleet ${name} is of another kind; remove it first`);
  if (spec.kind === "ssh")
    return refuseHosts(
      state,
      name,
      spec.hosts.map(({ node }) => node),
    );
  if (spec.min > spec.target || spec.target > spec.max)
    return refuse("invalid", "a fleet's nodes must be min ≤ target ≤ max");
  const switches =
    before?.spec.kind === "elastic" && before.spec.provider.type !== spec.provider.type && before.members.length > 0;
  return switches
    ? refuse("conflict", `the fleet ${name} has instances that only its provider can destroy; remove it first`)
    : undefined;
}

function applyHosts(state: State, fleet: FleetRecord, nodes: Set<string>, by: string): void {
  for (const member of fleet.members) {
    if (!nodes.delete(member.name)) dismiss(state, fleet, member, by);
    else if (member.state === "leaving") {
      moveMember(state, fleet, member, "joined");
      if (state.nodes.has(member.name)) setDraining(state, by, member.name, false, false);
    }
  }
  for (const node of nodes) addMember(state, fleet, node);
}

export function applyFleet(state: State, by: string, name: string, spec: FleetSpec): Result<FleetView> {
  const refusal = refuseChange(state, name, spec);
  if (refusal) return refusal;
  state.emit({ type: "fleet.applied", fleet: name, by });
  const blank = {
    id: state.counters.lastSeq,
    members: [],
    removing: false,
    created: state.counters.instanceBase ?? 0,
    observed: null,
  };
  const fleet: FleetRecord = state.fleets.get(name) ?? { name, spec, ...blank, failure: null };
  if (fleet.spec.kind === "elastic" && spec.kind === "elastic" && makeUp(fleet.spec) !== makeUp(spec))
    fleet.observed = null;
  Object.assign(fleet, { spec, removing: false, failure: null });
  state.fleets.put(fleet);
  saveFleet(state, fleet);
  if (spec.kind === "ssh") applyHosts(state, fleet, new Set(spec.hosts.map(({ node }) => node)), by);
  else orderInstances(state, fleet, spec, spec.target);
  return ok(fleetView(state, fleet));
}

/** Its nodes drain, and the fleet goes with the last of them. */
export function removeFleet(state: State, by: string, name: string): Result<FleetView> {
  const fleet = state.fleets.get(name);
  if (!fleet) return refuse("not_found", `there is no fleet ${name}`);
  if (!fleet.removing) state.emit({ type: "fleet.removing", fleet: name, by });
  fleet.removing = true;
  for (const member of fleet.members) dismiss(state, fleet, member, by);
  saveFleet(state, fleet);
  return ok(fleetView(state, fleet));
}
