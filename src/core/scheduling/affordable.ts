import { MILLI_CPUS, type Resources, sum } from "../../model/base/resources.ts";
import { quotaInTheWay } from "../allocation/rules.ts";
import { type Placement, placementOn, placementsOn, totalOf } from "../state/live/allocation.ts";
import type { DemandPart } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import { matchNodes } from "./matching.ts";
import type { Fit } from "./packing.ts";

/** Beyond one for each rank. The cheapest nodes come first, so only a quota on several resources needs many. */
const MOST_TRIES = 1000;

type Candidates = (part: DemandPart) => Iterable<Node>;

/** A search by backtracking, without recursion, since a gang may have thousands of ranks. */
function cheapPlacements(job: Job, candidatesFor: Candidates): Placement[] | undefined {
  const optionsByRank = job.demand.parts.flatMap((part) => {
    const options = [...candidatesFor(part)]
      .map((node) => placementOn(node, part.shape))
      .sort((a, b) => (a.booking[MILLI_CPUS] ?? 0) - (b.booking[MILLI_CPUS] ?? 0));
    return new Array<Placement[]>(part.count).fill(options);
  });
  const chosen: { placement: Placement; at: number; charge: Resources }[] = [];
  const taken = new Set<Node>();
  let at = 0;
  for (let tries = MOST_TRIES + optionsByRank.length; tries > 0; tries--) {
    const options = optionsByRank[chosen.length] as Placement[];
    const placement = options[at++];
    if (!placement) {
      const last = chosen.pop();
      if (!last) return undefined;
      taken.delete(last.placement.node);
      at = last.at;
      continue;
    }
    const charge = sum(chosen.at(-1)?.charge ?? {}, placement.booking);
    if (taken.has(placement.node) || quotaInTheWay(job, charge)) continue;
    if (chosen.push({ placement, at, charge }) === optionsByRank.length)
      return chosen.map((choice) => choice.placement);
    taken.add(placement.node);
    // Ranks of one shape are alike, so they take their nodes in order.
    if (optionsByRank[chosen.length] !== options) at = 0;
  }
  return undefined;
}

/** Placements on the preferred nodes; or, where whole nodes or blocks there would pass a quota, on some that cost less. */
export function affordablePlacements(job: Job, candidatesFor: Candidates, fits?: Fit[]): Placement[] | undefined {
  const nodes = matchNodes(job.demand, candidatesFor, fits);
  const placements = nodes && placementsOn(nodes, job.demand);
  const rounded = placements?.some(({ shape, booking }) => booking !== shape.resources);
  return placements && rounded && quotaInTheWay(job, totalOf(placements))
    ? cheapPlacements(job, candidatesFor)
    : placements;
}
