import { MILLI_CPUS, sum, toAmounts, toListedAmounts } from "../../model/base/resources.ts";
import type { FleetMember, FleetRecord } from "../../model/fleet/records.ts";
import { accessView, openToView } from "../../model/node/access.ts";
import { NO_STANDING } from "../../model/node/node.ts";
import { isoTime, isoTimeOrNull, reservationView } from "../../model/wire/record-views.ts";
import type { FleetView, NodeView, QueueView, ReservationView } from "../../model/wire/views.ts";
import { hasUploads, jobsWithLeftResults } from "../lifecycle/retained.ts";
import type { Node } from "../state/live/node.ts";
import type { Queue } from "../state/live/queue.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";

const MOST_JOBS_NAMED = 20;

export function nodeState(node: Node): NodeView["state"] {
  const { record, attempts, session, stale } = node;
  if (record.lost) return "lost";
  if (record.draining) return attempts.size > 0 || hasUploads(node) ? "draining" : "drained";
  if (!session) return "disconnected";
  return stale.size > 0 ? "recovering" : "ready";
}

export function nodeView(node: Node): NodeView {
  const { capacity, gpus, labels, address, enforcesMemory, version, blocks, runtime, fleet } = node.record.info;
  const used = sum(capacity, node.free, -1);
  return {
    name: node.name,
    state: nodeState(node),
    connected: Boolean(node.session),
    capacity: toAmounts(capacity),
    used: toAmounts(used),
    attempts: node.attempts.size,
    gpus: gpus.map(({ id, model, vendor, memoryBytes }) => ({ id, model, vendor, memory: memoryBytes })),
    labels,
    address,
    enforcesMemory,
    sharedAccount: node.record.info.sharedAccount ?? false,
    ...(node.record.rejoined && { rejoined: true }),
    access: accessView(node.record),
    blocks: blocks
      ? { total: blocks, used: Math.round((blocks * (used[MILLI_CPUS] ?? 0)) / (capacity[MILLI_CPUS] ?? 1)) }
      : null,
    runtime: runtime ?? null,
    fleet: fleet ?? null,
    version,
    reservations: [...node.reservations].map(({ name }) => name),
    standing: node.record.standing ?? NO_STANDING,
  };
}

/** A queue and all below it, parents first. */
export function queueViews(queue: Queue): QueueView[] {
  const { settings, quota } = queue;
  const view: QueueView = {
    name: queue.path,
    parent: queue.parent?.path ?? null,
    leaf: queue.leaf,
    state: queue.draining ? "draining" : "active",
    onDemand: !queue.listed && !queue.draining,
    order: queue.policy.order,
    weight: settings.weight ?? 1,
    priority: settings.priority ?? 0,
    guaranteed: toListedAmounts(queue.guaranteed),
    max: toListedAmounts(quota.max),
    used: toAmounts(quota.used),
    maxApplications: settings.maxApplications ?? null,
    maxTimeMs: queue.policy.maxTimeMs ?? null,
    runningApplications: quota.applications.size,
    jobs: queue.jobs,
  };
  return [view, ...[...queue.children].sort((a, b) => (a.path < b.path ? -1 : 1)).flatMap(queueViews)];
}

export function liveReservationView({ record, jobs }: Reservation): ReservationView {
  const ids = [...jobs].map((job) => job.record.id).sort((a, b) => a - b);
  return reservationView(record, ids.slice(0, 1000));
}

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
