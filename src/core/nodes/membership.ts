import type { FleetMember, FleetRecord } from "../../model/fleet/records.ts";
import type { NodeInfo } from "../../model/node/node.ts";
import type { State } from "../state/state.ts";

const BACKOFF_MS = { first: 2000, most: 600_000 };

export function saveFleet(state: State, fleet: FleetRecord): void {
  state.fleets.save(fleet);
  state.passDue = true;
}

export function moveMember(
  state: State,
  fleet: FleetRecord,
  member: FleetMember,
  to: FleetMember["state"] | "gone",
): void {
  if (to === "gone") fleet.members = fleet.members.filter((other) => other !== member);
  else Object.assign(member, { state: to, sinceMs: state.nowMs });
  state.emit({ type: "fleet.member", fleet: fleet.name, node: member.name, to });
  saveFleet(state, fleet);
}

export function addMember(state: State, fleet: FleetRecord, name: string): void {
  const member: FleetMember = { name, state: "joining", sinceMs: state.nowMs, epoch: state.settings.epoch };
  fleet.members = [...fleet.members, member];
  moveMember(state, fleet, member, "joining");
}

export function findMember(state: State, name: string): { fleet: FleetRecord; member: FleetMember } | undefined {
  for (const fleet of state.fleets.values()) {
    const member = fleet.members.find((candidate) => candidate.name === name);
    if (member) return { fleet, member };
  }
  return undefined;
}

/** Why an agent may not join under this name. It keeps out removed hosts, and instances that were given up on. */
export function membershipProblem(state: State, name: string, { fleet }: NodeInfo): string | undefined {
  const found = findMember(state, name);
  // One that was dismissed before it joined had no node to drain, and would take work for ever.
  const isGivenUp =
    found?.member.state === "destroying" || (found?.member.state === "leaving" && !state.nodes.has(name));
  if (found?.fleet.name === fleet && !isGivenUp) return undefined;
  return fleet
    ? `${name} is no longer part of the fleet ${fleet}`
    : `the name ${name} belongs to the fleet ${found?.fleet.name}`;
}

export function memberJoined(state: State, name: string, info: NodeInfo): void {
  const found = findMember(state, name);
  if (found?.member.state !== "joining") return;
  const { fleet, member } = found;
  if (fleet.spec.kind === "elastic") Object.assign(fleet, { observed: info, failure: null });
  moveMember(state, fleet, member, "joined");
}

/** What a failed creation left behind is destroyed, and the fleet waits longer each time before it orders more. */
export function instanceFailed(state: State, name: string, cause: string): void {
  const found = findMember(state, name);
  if (found?.fleet.spec.kind !== "elastic") return;
  const { fleet, member } = found;
  if (member.state !== "joining" && member.state !== "destroying") return;
  // Instances that were ordered together fail together, and count as one failure.
  const isRepeat = fleet.failure !== null && fleet.failure.retryAtMs > state.nowMs;
  const count = (fleet.failure?.count ?? 0) + (isRepeat ? 0 : 1);
  fleet.failure = {
    count,
    cause,
    retryAtMs: state.nowMs + Math.min(BACKOFF_MS.most, BACKOFF_MS.first * 2 ** (count - 1)),
  };
  state.emit({ type: "fleet.failed", fleet: fleet.name, node: name, cause });
  if (member.state === "joining") moveMember(state, fleet, member, "destroying");
  else saveFleet(state, fleet);
}

export function instanceGone(state: State, name: string): void {
  const found = findMember(state, name);
  if (found?.member.state === "destroying") moveMember(state, found.fleet, found.member, "gone");
}
