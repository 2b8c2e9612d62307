import { reservationView } from "../../model/record-views.ts";
import { sum, toAmounts, toListedAmounts } from "../../model/resources.ts";
import type { NodeView, QueueView, ReservationView } from "../../model/views.ts";
import type { Node } from "../nodes/node.ts";
import type { Queue } from "../queues/queue.ts";
import type { Reservation } from "../reservations/reservation.ts";

export function nodeState({ record, attempts, session, stale }: Node): NodeView["state"] {
  if (record.lost) return "lost";
  if (record.draining) return attempts.size > 0 ? "draining" : "drained";
  if (!session) return "disconnected";
  return stale.size > 0 ? "recovering" : "ready";
}

export function nodeView(node: Node): NodeView {
  const { capacity, gpus, labels, address, enforcesMemory, version } = node.record.info;
  return {
    name: node.name,
    state: nodeState(node),
    capacity: toAmounts(capacity),
    used: toAmounts(sum(capacity, node.free, -1)),
    attempts: node.attempts.size,
    gpus: gpus.map(({ id, model, vendor, memoryBytes }) => ({ id, model, vendor, memory: memoryBytes })),
    labels,
    address,
    enforcesMemory,
    version,
    reservations: [...node.reservations].map(({ name }) => name),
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
    runningApplications: quota.applications.size,
    jobs: queue.jobs,
  };
  return [view, ...[...queue.children].sort((a, b) => (a.path < b.path ? -1 : 1)).flatMap(queueViews)];
}

export function liveReservationView({ record, jobs }: Reservation): ReservationView {
  const ids = [...jobs].map((job) => job.record.id).sort((a, b) => a - b);
  return reservationView(record, ids.slice(0, 1000));
}
