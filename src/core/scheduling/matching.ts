import type { Demand, DemandPart } from "../state/live/demand.ts";
import type { Node } from "../state/live/node.ts";
import { type Fit, packNodes, WHEN_EMPTY } from "./packing.ts";

function take(nodes: Iterable<Node>, count: number): Node[] {
  const taken: Node[] = [];
  for (const node of nodes) if (taken.push(node) === count) break;
  return taken;
}

/**
 * A different node for each rank of a demand, from each part's candidates in order of preference. With mixed shapes
 * one part may take the only node that another could use, so an earlier choice is moved where that helps.
 * `fits` matter only to tasks that share nodes.
 */
export function matchNodes(
  demand: Demand,
  candidatesFor: (part: DemandPart) => Iterable<Node>,
  fits: Fit[] = [WHEN_EMPTY],
): Node[] | undefined {
  if (demand.sharesNodes) return packNodes(demand, candidatesFor, fits);
  const { parts, size } = demand;
  // No part can lose more candidates to the others than they have ranks.
  const candidates = parts.map((part) => take(candidatesFor(part), size));
  if (parts.some(({ count }, part) => (candidates[part] as Node[]).length < count)) return undefined;
  if (parts.length === 1) return candidates[0];

  const owners = new Map<Node, number>();
  const giveNode = (part: number, asked: Set<number>): boolean => {
    asked.add(part);
    const options = candidates[part] as Node[];
    const canBeSpared = (node: Node): boolean => {
      const owner = owners.get(node) as number;
      return !asked.has(owner) && giveNode(owner, asked);
    };
    const node = options.find((option) => !owners.has(option)) ?? options.find(canBeSpared);
    if (node) owners.set(node, part);
    return node !== undefined;
  };
  for (const [part, { count }] of parts.entries()) {
    for (let rank = 0; rank < count; rank++) if (!giveNode(part, new Set())) return undefined;
  }
  return [...owners].sort(([, a], [, b]) => a - b).map(([node]) => node);
}
