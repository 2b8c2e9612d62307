import type { FleetMember, FleetRecord } from "../../model/fleet/records.ts";
import { openToView } from "../../model/node/access.ts";
import { isoTime, isoTimeOrNull } from "../../model/wire/record-views.ts";
import type { FleetView } from "../../model/wire/views.ts";
import { jobsWithLeftResults } from "../lifecycle/retained.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

const MOST_JOBS_NAMED = 20;

function memberState(member: FleetMember, node: Node | undefined): FleetView["nodes"][number]["state"] {
  if (member.state !== "joined") return member.state;
  if (!node?.open) return "unavailable";
  return node.attempts.size + node.retained.size > 0 ? "busy" : "idle";
}

export function fleetView(state: State, fleet: FleetRecord): FleetView {
  const { name, spec, members, removing, failure, openTo = state.settings.openNodes ? "everyone" : [] } = fleet;
  const hostnames = new Map(spec.kind === "ssh" ? spec.hosts.map(({ node, hostname }) => [node, hostname]) : []);
  const elastic = spec.kind === "elastic" ? spec : undefined;
  return {
    name,
    kind: spec.kind,
    state: removing ? "removing" : "active",
    provider: elastic?.provider.type ?? null,
    min: elastic?.min ?? null,
    max: elastic?.max ?? null,
    nodes: members.map((member) => {
      const node = state.nodes.get(member.name);
      return {
        name: member.name,
        hostname: hostnames.get(member.name) ?? null,
        state: memberState(member, node),
        since: isoTime(member.sinceMs),
        leftResults: node ? jobsWithLeftResults(node).slice(0, MOST_JOBS_NAMED) : [],
      };
    }),
    access: openToView(openTo),
    error: failure?.cause ?? null,
    retryAt: isoTimeOrNull(failure?.retryAtMs ?? null),
  };
}
