import { accumulate, type Resources } from "../../../model/base/resources.ts";
import type { Shape } from "../../../model/job/definition.ts";
import type { Demand, DemandPart } from "../live/demand.ts";
import type { Node } from "../live/node.ts";
import { AvailabilityProfile } from "./availability-profile.ts";
import { FreeNodeIndex } from "./free-nodes.ts";

const MOST_SHAPES_KEPT = 10_000;

/** The usable nodes: what they add up to, which are free now, and which will be soonest. */
export class NodeIndex {
  readonly freeNodes = new FreeNodeIndex();
  readonly availability = new AvailabilityProfile();
  /** Of all usable nodes together. It is replaced when it changes, so that what is derived from it can tell. */
  capacity: Resources = {};
  /** Whether a node that is cut into blocks has joined, so that what a task is charged may depend on its node. */
  hasBlocks = false;
  /** By demand, until a node changes: the least that a start could be charged. */
  readonly leastCharges = new Map<string, Resources>();
  /** The usable nodes, and the capacity with which each was counted. */
  private readonly counted = new Map<Node, Resources>();
  /** By shape, until a node changes. The count stopped early unless it is `whole`. */
  private readonly suitable = new Map<string, { count: number; whole: boolean }>();

  get usableCount(): number {
    return this.counted.size;
  }

  usable(): Iterable<Node> {
    return this.counted.keys();
  }

  /** After a change to a node's state or description. */
  changed(node: Node): void {
    this.hasBlocks ||= node.record.info.blocks !== undefined;
    const capacity = { ...this.capacity };
    accumulate(capacity, this.counted.get(node) ?? {}, -1);
    if (node.usable) {
      accumulate(capacity, node.capacity);
      this.counted.set(node, node.capacity);
    } else this.counted.delete(node);
    this.capacity = capacity;
    this.forgetShapes();
    this.freed(node);
  }

  /** After anything that may let more work start there, or sooner. */
  freed(node: Node): void {
    this.freeNodes.file(node, true);
    this.availability.changed(node);
    for (const reservation of node.reservations) reservation.passDue = true;
  }

  /** After any other change to what it runs or can take. */
  useChanged(node: Node): void {
    this.freeNodes.file(node, false);
    this.availability.changed(node);
  }

  /** False if there are too few nodes that could take one of its parts even when empty. */
  couldHost({ parts, fewestNodes, sharesNodes }: Demand): boolean {
    const hasNodes = (part: DemandPart): boolean => {
      const needed = sharesNodes ? 1 : part.count;
      return this.countSuitable(part, needed) === needed;
    };
    return fewestNodes <= this.usableCount && parts.every(hasNodes);
  }

  /** How many usable nodes could take a task of this shape if they were empty, up to `most`. */
  countSuitable({ shape, shapeKey }: { shape: Shape; shapeKey: string }, most: number): number {
    const known = this.suitable.get(shapeKey);
    if (known && (known.whole || known.count >= most)) return Math.min(known.count, most);
    let count = 0;
    for (const node of this.usable()) if (node.suits(shape) && ++count === most) break;
    if (this.suitable.size === MOST_SHAPES_KEPT) this.forgetShapes();
    this.suitable.set(shapeKey, { count, whole: count < most });
    return count;
  }

  private forgetShapes(): void {
    this.suitable.clear();
    this.leastCharges.clear();
  }
}
