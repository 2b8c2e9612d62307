import type { Job } from "../jobs/job.ts";
import type { Node } from "../nodes/node.ts";
import type { State } from "../state.ts";
import { type DemandPart, type Seat, seatOn, seatsOn } from "./demand.ts";
import type { Holds } from "./holds.ts";
import { matchNodes } from "./matching.ts";
import { mayTakeSeat, quotaInTheWay } from "./rules.ts";

function* willingNodes(state: State, job: Job, part: DemandPart, holds: Holds): Generator<Node> {
  for (const node of job.reservation?.nodes ?? state.index.withRoom(part, job.queue.policy.nodeOrder)) {
    const seat = seatOn(node, part.shape);
    if (!mayTakeSeat(job, seat, state.nowMs) || holds.inTheWay(job, seat)) continue;
    // What an exclusive task is charged depends on the node.
    if (!part.shape.exclusive || !quotaInTheWay(job, seat.booking)) yield node;
  }
}

/** Where a job's demand could start now without delaying a hold. A node that refuses it rules out that node alone. */
export function findSeats(state: State, job: Job, holds: Holds): Seat[] | undefined {
  const nodes = matchNodes(job.demand, (part) => willingNodes(state, job, part, holds));
  return nodes && seatsOn(nodes, job.demand);
}
