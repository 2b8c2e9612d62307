import type { ClusterEvent } from "../../model/records/events.ts";
import { toStored } from "./text.ts";

/**
 * Some events say how a node, the queues or a reservation stands, and the audit needs them however old they are. Such
 * an event has a subject, and is not pruned until a later event that is itself old enough has made it obsolete.
 * A schedule's occurrences go the same way, since the job that they belong to may never end.
 */

function aspect(node: string, name: string): string {
  return `node ${name} ${toStored(node)}`;
}

export function subjectOf(event: ClusterEvent): string | null {
  switch (event.type) {
    case "node.joined":
    case "node.lost":
    case "node.drained":
    case "node.opened":
      return aspect(event.node, event.type.slice("node.".length));
    case "queues.changed":
      return "queues";
    case "reservation.granted":
    case "reservation.changed":
    case "reservation.moved":
      return `reservation ${event.reservation.id}`;
    case "reservation.degraded":
    case "reservation.repaired":
    case "reservation.opened":
    case "reservation.closed":
      return `reservation ${event.id}`;
    case "schedule.fired":
    case "schedule.skipped":
      return `schedule ${event.job}`;
    default:
      return null;
  }
}

/** The subjects whose earlier events this one makes obsolete. */
export function obsoletedBy(event: ClusterEvent): string[] {
  switch (event.type) {
    case "node.joined":
      return [aspect(event.node, "joined"), aspect(event.node, "lost")];
    case "node.drained":
    case "node.undrained":
      return [aspect(event.node, "drained")];
    case "node.opened":
      return [aspect(event.node, "opened")];
    case "node.removed":
      return ["joined", "lost", "drained", "opened"].map((name) => aspect(event.node, name));
    case "queues.changed":
      return ["queues"];
    case "reservation.ended":
    case "reservation.cancelled":
      return [`reservation ${event.id}`];
    case "schedule.fired":
    case "schedule.skipped":
      return [`schedule ${event.job}`];
    default:
      return [];
  }
}
