import { besidePins, mayTakeSeat, quotaInTheWay, windowInTheWay } from "../allocation/rules.ts";
import { firstConflict } from "../allocation/windows.ts";
import { type DemandPart, type Seat, seatOn } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { affordableSeats } from "./affordable.ts";
import type { Holds } from "./holds.ts";
import { type Fit, NOW } from "./packing.ts";

function* willingNodes(state: State, job: Job, part: DemandPart, holds: Holds): Generator<Node> {
  for (const node of job.reservation?.nodes ??
    state.index.vacancies.withRoom(job.demand, part.shape, job.queue.policy.nodeOrder, state.nowMs)) {
    const seat = seatOn(node, part.shape);
    if (!mayTakeSeat(job, seat, state.nowMs) || holds.inTheWay(job, seat)) continue;
    if (state.jobsWithRooms.size > 0 && windowInTheWay(job, besidePins(seat), state.nowMs)) continue;
    if (seat.booking === part.shape.resources || !quotaInTheWay(job, seat.booking)) yield node;
  }
}

/** Replicas go to the nodes that have the fewest of their service's, not counting those on their way out. */
function* spreadOut({ attempts }: Job, nodes: Iterable<Node>): Generator<Node> {
  const replicas = new Map<Node, number>();
  for (const { node, record } of attempts) {
    if (record.replica?.retireByMs === null) replicas.set(node, (replicas.get(node) ?? 0) + 1);
  }
  const shared: Node[] = [];
  for (const node of nodes) {
    if (replicas.has(node)) shared.push(node);
    else yield node;
  }
  yield* shared.sort((a, b) => (replicas.get(a) as number) - (replicas.get(b) as number));
}

/** Work without a limit goes where a window will stop it only if nothing else will have it. */
function* undisturbedFirst({ shape }: DemandPart, nodes: Iterable<Node>, nowMs: number): Generator<Node> {
  const reserved: Node[] = [];
  for (const node of nodes) {
    if (firstConflict(node, node.bookingFor(shape), { fromMs: nowMs, lengthMs: Number.POSITIVE_INFINITY }))
      reserved.push(node);
    else yield node;
  }
  yield* reserved;
}

/** Where a job's demand could start now without delaying a hold. A node that refuses it rules out that node alone. */
export function findSeats(state: State, job: Job, holds: Holds): Seat[] | undefined {
  const hasHope =
    job.reservation || state.index.vacancies.mayHaveRoom(job.demand, state.nowMs, (node) => holds.fenceOn(node));
  if (!hasHope) return undefined;
  const fit: Fit = (seat) => NOW(seat) && !holds.inTheWay(job, seat);
  const candidatesFor = (part: DemandPart): Iterable<Node> => {
    const mayBeStopped = state.reservations.size > 0 && !job.reservation && !Number.isFinite(job.demand.limitMs);
    const all = willingNodes(state, job, part, holds);
    const willing = mayBeStopped ? undisturbedFirst(part, all, state.nowMs) : all;
    return job.record.service ? spreadOut(job, willing) : willing;
  };
  return affordableSeats(job, candidatesFor, [fit]);
}
