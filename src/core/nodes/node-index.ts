import type { Shape } from "../../model/records.ts";
import { accumulate, type Resources } from "../../model/resources.ts";
import type { Demand, DemandPart } from "../scheduling/demand.ts";
import type { Node } from "./node.ts";

const LEVELS = 32;

/** What is known about a shape that some job waits with, so that no pass has to find it out again. */
interface WaitingShape {
  shape: Shape;
  lanes: number;
  /** No node has room, and none has gained any since that was found. */
  noRoom: boolean;
  /** How many usable nodes could take it if they were empty. */
  suitable: number | null;
}

/** The level of a node's most used resource, or none if it can take nothing. */
function levelOf(node: Node): number | undefined {
  if (!node.open || (node.available[node.staple] ?? 0) <= 0) return undefined;
  let use = 0;
  for (const name in node.capacity) {
    const all = node.capacity[name] as number;
    if (all > 0) use = Math.max(use, 1 - (node.free[name] as number) / all);
  }
  return Math.min(LEVELS - 1, Math.ceil(use * (LEVELS - 1)));
}

/** The nodes that can take work, by how full they are. */
export class NodeIndex {
  /** Of all usable nodes together. */
  readonly capacity: Record<string, number> = {};
  /** How many lanes of preemptible work wait. */
  preemptibleLanes = 0;
  /** Whether a node that is cut into blocks has joined, so that what a task is charged may depend on its node. */
  hasBlocks = false;
  /** The usable nodes, and the capacity with which each was counted. */
  private readonly counted = new Map<Node, Resources>();
  private readonly levels = Array.from({ length: LEVELS }, () => new Set<Node>());
  private readonly levelOf = new Map<Node, number>();
  private readonly shapes = new Map<string, WaitingShape>();

  get usableCount(): number {
    return this.counted.size;
  }

  usable(): Iterable<Node> {
    return this.counted.keys();
  }

  /** After a change to a node's state or description. */
  changed(node: Node): void {
    this.hasBlocks ||= node.record.info.blocks !== undefined;
    accumulate(this.capacity, this.counted.get(node) ?? {}, -1);
    if (node.usable) {
      accumulate(this.capacity, node.capacity);
      this.counted.set(node, node.capacity);
    } else this.counted.delete(node);
    for (const known of this.shapes.values()) known.suitable = null;
    this.gainedRoom(node);
  }

  gainedRoom(node: Node): void {
    if (!this.relevel(node)) return;
    for (const known of this.shapes.values()) if (known.noRoom && node.hasRoom(known.shape)) known.noRoom = false;
  }

  /** Files a node by its present use, and says whether it can take anything. */
  relevel(node: Node): boolean {
    const before = this.levelOf.get(node);
    const level = levelOf(node);
    if (before !== undefined) this.levels[before]?.delete(node);
    if (level === undefined) {
      this.levelOf.delete(node);
      return false;
    }
    this.levels[level]?.add(node);
    this.levelOf.set(node, level);
    return true;
  }

  countWaiting(demand: Demand, lanes: 1 | -1): void {
    if (demand.preemptible) this.preemptibleLanes += lanes;
    for (const { shape, shapeKey } of demand.parts) {
      const known = this.shapes.get(shapeKey) ?? { shape, lanes: 0, noRoom: false, suitable: null };
      known.lanes += lanes;
      if (known.lanes > 0) this.shapes.set(shapeKey, known);
      else this.shapes.delete(shapeKey);
    }
  }

  /** The nodes with room for a part now: the emptiest first to spread, the fullest to pack. */
  *withRoom({ shape, shapeKey }: Omit<DemandPart, "count">, order: "spread" | "pack"): Generator<Node> {
    const known = this.shapes.get(shapeKey);
    if (known?.noRoom) return;
    let found = false;
    for (let step = 0; step < LEVELS; step++) {
      const level = this.levels[order === "spread" ? step : LEVELS - 1 - step] as Set<Node>;
      if (level.size === 0) continue;
      for (const node of level) {
        if (!node.hasRoom(shape)) continue;
        found = true;
        yield node;
      }
    }
    if (known && !found) known.noRoom = true;
  }

  /** False on a cluster that is full for all that waits, where a pass can stop without looking further. */
  hasRoomForAnyWaiting(): boolean {
    if (this.levelOf.size === 0) return false;
    for (const [shapeKey, { shape, noRoom }] of this.shapes) {
      if (!noRoom && !this.withRoom({ shape, shapeKey }, "spread").next().done) return true;
    }
    return false;
  }

  /** False if there are too few nodes that could take one of its parts even when empty. */
  couldHost({ parts, fewestNodes, sharesNodes }: Demand): boolean {
    return (
      fewestNodes <= this.usableCount &&
      parts.every((part) => this.countSuitable(part) >= (sharesNodes ? 1 : part.count))
    );
  }

  countSuitable({ shape, shapeKey }: DemandPart): number {
    const known = this.shapes.get(shapeKey);
    let count = known?.suitable ?? null;
    if (count !== null) return count;
    count = 0;
    for (const node of this.usable()) if (node.suits(shape)) count++;
    if (known) known.suitable = count;
    return count;
  }
}
