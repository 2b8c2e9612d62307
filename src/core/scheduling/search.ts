import { besideNominations, mayPlace, quotaInTheWay, windowInTheWay } from "../allocation/rules.ts";
import { firstConflict } from "../allocation/windows.ts";
import { type Placement, placementOn } from "../state/live/allocation.ts";
import type { DemandPart } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { affordablePlacements } from "./affordable.ts";
import type { Holds } from "./holds.ts";
import { type Fit, NOW } from "./packing.ts";

function* willingNodes(state: State, job: Job, part: DemandPart, holds: Holds): Generator<Node> {
  for (const node of job.reservation?.nodes ??
    state.index.freeNodes.thatFit(job.demand, part.shape, job.queue.policy.nodeOrder, state.nowMs)) {
    const placement = placementOn(node, part.shape);
    if (!mayPlace(job, placement, state.nowMs) || holds.inTheWay(job, placement)) continue;
    if (state.jobs.nominated.size > 0 && windowInTheWay(job, besideNominations(placement), state.nowMs)) continue;
    if (placement.booking === part.shape.resources || !quotaInTheWay(job, placement.booking)) yield node;
  }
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
export function findPlacements(state: State, job: Job, holds: Holds): Placement[] | undefined {
  const hasHope =
    job.reservation || state.index.freeNodes.mayFit(job.demand, state.nowMs, (node) => holds.limitOn(node));
  if (!hasHope) return undefined;
  const fit: Fit = (placement) => NOW(placement) && !holds.inTheWay(job, placement);
  const candidatesFor = (part: DemandPart): Iterable<Node> => {
    const mayBeStopped = state.reservations.size > 0 && !job.reservation && !Number.isFinite(job.demand.limitMs);
    const all = willingNodes(state, job, part, holds);
    const willing = mayBeStopped ? undisturbedFirst(part, all, state.nowMs) : all;
    return job.controller.prefer?.(willing) ?? willing;
  };
  return affordablePlacements(job, candidatesFor, [fit]);
}
