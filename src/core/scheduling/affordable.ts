import { MILLI_CPUS, type Resources, sum } from "../../model/base/resources.ts";
import { quotaInTheWay } from "../allocation/rules.ts";
import { type DemandPart, type Seat, seatOn, seatsOn, totalOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import { matchNodes } from "./matching.ts";
import type { Fit } from "./packing.ts";

/** Beyond one for each rank. The cheapest nodes come first, so only a quota on several resources needs many. */
const MOST_TRIES = 1000;

type Candidates = (part: DemandPart) => Iterable<Node>;

/** A search by backtracking, without recursion, since a gang may have thousands of ranks. */
function cheapSeats(job: Job, candidatesFor: Candidates): Seat[] | undefined {
  const optionsByRank = job.demand.parts.flatMap((part) => {
    const options = [...candidatesFor(part)]
      .map((node) => seatOn(node, part.shape))
      .sort((a, b) => (a.booking[MILLI_CPUS] ?? 0) - (b.booking[MILLI_CPUS] ?? 0));
    return new Array<Seat[]>(part.count).fill(options);
  });
  const chosen: { seat: Seat; at: number; charge: Resources }[] = [];
  const taken = new Set<Node>();
  let at = 0;
  for (let tries = MOST_TRIES + optionsByRank.length; tries > 0; tries--) {
    const options = optionsByRank[chosen.length] as Seat[];
    const seat = options[at++];
    if (!seat) {
      const last = chosen.pop();
      if (!last) return undefined;
      taken.delete(last.seat.node);
      at = last.at;
      continue;
    }
    const charge = sum(chosen.at(-1)?.charge ?? {}, seat.booking);
    if (taken.has(seat.node) || quotaInTheWay(job, charge)) continue;
    if (chosen.push({ seat, at, charge }) === optionsByRank.length) return chosen.map((choice) => choice.seat);
    taken.add(seat.node);
    // Ranks of one shape are alike, so they take their nodes in order.
    if (optionsByRank[chosen.length] !== options) at = 0;
  }
  return undefined;
}

/** Seats on the preferred nodes; or, where whole nodes or blocks there would pass a quota, on some that cost less. */
export function affordableSeats(job: Job, candidatesFor: Candidates, fits?: Fit[]): Seat[] | undefined {
  const nodes = matchNodes(job.demand, candidatesFor, fits);
  const seats = nodes && seatsOn(nodes, job.demand);
  const rounded = seats?.some(({ shape, booking }) => booking !== shape.resources);
  return seats && rounded && quotaInTheWay(job, totalOf(seats)) ? cheapSeats(job, candidatesFor) : seats;
}
