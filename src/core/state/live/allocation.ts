import type { ReservationId } from "../../../model/base/ids.ts";
import { accumulate, type Resources } from "../../../model/base/resources.ts";
import type { Shape } from "../../../model/job/definition.ts";
import type { Submitter } from "./backlog.ts";
import type { Demand } from "./demand.ts";
import type { Job } from "./job.ts";
import type { Node } from "./node.ts";

/** Where one task could go: a node, and the amounts that it would book there. Plans and holds are made of these. */
export interface Placement {
  node: Node;
  shape: Shape;
  booking: Resources;
}

/** The share of a device that leaves none for others. */
export const WHOLE_DEVICE = 1000;

/** The concrete part of one node that a placement comes to. The search proposes it, and the gate verifies it. */
export interface Allocation {
  readonly node: Node;
  readonly resources: Resources;
  readonly devices: readonly { id: string; share: number }[];
  /** One of the cluster's choosing comes first, and then those that the task asks for by number. */
  readonly ports: readonly number[];
}

/** An allocation that the gate has booked, with the accounts that it is charged to. Attempts run in it, one at a time. */
export interface BookedAllocation extends Allocation {
  readonly job: Job;
  /** Set if it is charged to a reservation, and not to quotas. */
  readonly reservation: ReservationId | null;
  /** Whose share it counts towards: nobody's, if it was loaded after its reservation had ended. */
  readonly submitter: Submitter | null;
  /** What runs in it has been told to stop, so it no longer counts towards a guarantee. */
  stopping: boolean;
}

export function placementOn(node: Node, shape: Shape): Placement {
  return { node, shape, booking: node.bookingFor(shape) };
}

/** The placements of a demand's ranks on these nodes, in order. */
export function placementsOn(nodes: readonly Node[], demand: Demand): Placement[] {
  const shapes = demand.parts.flatMap(({ shape, count }) => new Array<Shape>(count).fill(shape));
  return nodes.map((node, rank) => placementOn(node, shapes[rank] as Shape));
}

export function totalOf(placements: readonly Placement[]): Resources {
  const total: Record<string, number> = {};
  for (const { booking } of placements) accumulate(total, booking);
  return total;
}

/** Whatever counts use takes 1 to charge and -1 to release, so that the two cannot differ. */
export type Sign = 1 | -1;
