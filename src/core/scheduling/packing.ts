import { covers, dominantShare, type Resources, sum } from "../../model/base/resources.ts";
import type { Placement } from "../state/live/allocation.ts";
import type { Demand, DemandPart } from "../state/live/demand.ts";
import type { Node } from "../state/live/node.ts";

/** Whether a node can take all that a placement books. */
export type Fit = (placement: Placement) => boolean;

export const WHEN_EMPTY: Fit = ({ node, booking }) => covers(node.capacity, booking);
export const NOW: Fit = ({ node, booking }) => covers(node.available, booking);

/**
 * A node for each task of a demand whose tasks may share nodes: first fit, with the parts that have the fewest
 * candidates first, and then the largest. Each of `fits` is tried on all nodes before the next.
 */
export function packNodes(
  demand: Demand,
  candidatesFor: (part: DemandPart) => Iterable<Node>,
  fits: Fit[],
): Node[] | undefined {
  const booked = new Map<Node, Resources>();
  const parts = demand.parts.map((part) => ({
    ...part,
    candidates: [...candidatesFor(part)],
    bulk: dominantShare(part.shape.resources, demand.total),
    nodes: [] as Node[],
  }));
  const hardestFirst = parts.toSorted((a, b) => a.candidates.length - b.candidates.length || b.bulk - a.bulk);
  for (const { shape, count, candidates, nodes } of hardestFirst) {
    const used = new Set<Node>();
    for (const fit of fits) {
      for (const node of candidates) {
        while (nodes.length < count && !(shape.kube?.apart && used.has(node))) {
          const booking = sum(booked.get(node) ?? {}, shape.resources);
          if (!fit({ node, shape, booking })) break;
          booked.set(node, booking);
          used.add(node);
          nodes.push(node);
        }
      }
    }
    if (nodes.length < count) return undefined;
  }
  return parts.flatMap(({ nodes }) => nodes);
}

/** One placement for each node, booking all that the demand puts there. */
export function byNode(demand: Demand, placements: readonly Placement[]): readonly Placement[] {
  if (!demand.sharesNodes) return placements;
  const merged = new Map<Node, Placement>();
  for (const { node, shape, booking } of placements) {
    merged.set(node, { node, shape, booking: sum(merged.get(node)?.booking ?? {}, booking) });
  }
  return [...merged.values()];
}
