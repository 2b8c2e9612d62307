import { formatDuration } from "../../model/base/quantities.ts";
import { MILLI_CPUS } from "../../model/base/resources.ts";
import type { FleetMember, FleetRecord } from "../../model/fleet/records.ts";
import type { ElasticSpec } from "../../model/fleet/spec.ts";
import { hasUploads, jobsWithLeftResults } from "../lifecycle/retained.ts";
import { dropNode } from "../nodes/admin.ts";
import { addMember, findMember, instanceFailed, moveMember } from "../nodes/membership.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { planScaling } from "./scale-up.ts";
import { type ElasticFleet, elasticFleets } from "./template.ts";

function isDue(state: State, atMs: number): boolean {
  if (atMs > state.nowMs) state.nextPassAtMs = Math.min(state.nextPassAtMs, atMs);
  return atMs <= state.nowMs;
}

function sizeOf({ members }: FleetRecord): number {
  return members.filter(({ state }) => state === "joining" || state === "joined").length;
}

/** Brings a fleet up to `size`. Instances that are still being destroyed count against its maximum. */
export function orderInstances(state: State, fleet: FleetRecord, { max }: ElasticSpec, size: number): void {
  if (!isDue(state, fleet.failure?.retryAtMs ?? 0)) return;
  for (let lacking = Math.min(size - sizeOf(fleet), max - fleet.members.length); lacking > 0; ) {
    // The fleet's id keeps an instance from being mistaken for one of an earlier fleet of the same name.
    const name = `${fleet.name}-${fleet.id}-${++fleet.created}`;
    if (state.nodes.has(name) || findMember(state, name)) continue;
    addMember(state, fleet, name);
    lacking--;
  }
}

function release(state: State, fleet: FleetRecord, member: FleetMember): void {
  const node = state.nodes.get(member.name);
  if (node) dropNode(state, node, `the fleet ${fleet.name}`);
  moveMember(state, fleet, member, fleet.spec.kind === "elastic" ? "destroying" : "gone");
}

/** A host keeps its disk while it is off, and may come back. A lost instance is destroyed whatever it has. */
function mayLeave({ spec }: FleetRecord, node: Node): boolean {
  if (node.attempts.size > 0 || hasUploads(node)) return false;
  return (spec.kind === "elastic" && node.record.lost) || jobsWithLeftResults(node).length === 0;
}

function review(state: State, fleet: FleetRecord, member: FleetMember): void {
  const { spec } = fleet;
  const node = state.nodes.get(member.name);
  if (member.state === "leaving" && (!node || mayLeave(fleet, node))) release(state, fleet, member);
  else if (spec.kind === "ssh") {
    if (member.state === "joined" && !node) moveMember(state, fleet, member, "joining");
  } else if (member.state === "joined" && (!node || node.record.lost)) release(state, fleet, member);
  else if (
    member.state === "joining" &&
    isDue(state, Math.max(member.sinceMs, state.loadedAtMs) + spec.joinTimeoutMs)
  ) {
    instanceFailed(state, member.name, `${member.name} did not join within ${formatDuration(spec.joinTimeoutMs)}`);
  }
}

/**
 * An instance that is out of touch may have work waiting for it, and is lost soon enough if it stays so. One that has
 * results which the store lacks has their only copy.
 */
function isIdle({ session, attempts, retained, reservations, nominated }: Node): boolean {
  return session !== null && attempts.size + retained.size + reservations.size === 0 && !nominated[MILLI_CPUS];
}

function shrink(state: State, fleet: ElasticFleet, spokenFor: ReadonlySet<string>): void {
  const { min, max, idleMs } = fleet.spec;
  for (const member of fleet.members) {
    const node = state.nodes.get(member.name);
    if (member.state !== "joined" || !node || !isIdle(node) || sizeOf(fleet) <= min) continue;
    const expired = idleMs !== null && !spokenFor.has(node.name) && isDue(state, node.busyAtMs + idleMs);
    if (expired || sizeOf(fleet) > max) release(state, fleet, member);
  }
}

/** Runs after each complete pass, so that idle instances have been offered the waiting work before any is made. */
export function reconcileFleets(state: State): void {
  for (const fleet of state.fleets.values()) {
    for (const member of fleet.members) review(state, fleet, member);
    if (!fleet.removing || fleet.members.length > 0) continue;
    state.fleets.remove(fleet);
    state.emit({ type: "fleet.removed", fleet: fleet.name });
  }
  const fleets = elasticFleets(state);
  if (fleets.length === 0) return;
  for (const fleet of fleets) orderInstances(state, fleet, fleet.spec, fleet.spec.min);
  const { orders, spokenFor } = planScaling(state, fleets);
  for (const fleet of fleets) {
    orderInstances(state, fleet, fleet.spec, sizeOf(fleet) + (orders.get(fleet) ?? 0));
    shrink(state, fleet, spokenFor);
  }
}
