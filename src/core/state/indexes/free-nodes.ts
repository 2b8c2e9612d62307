import { MEMORY, MILLI_CPUS } from "../../../model/base/resources.ts";
import type { Shape } from "../../../model/job/definition.ts";
import { horizonMs } from "../../allocation/windows.ts";
import { firstPlace } from "../../collections/heap.ts";
import type { Lane } from "../live/backlog.ts";
import type { Demand } from "../live/demand.ts";
import type { Node } from "../live/node.ts";
import { byLevel, Levels, levelOf, type NodeOrder } from "./levels.ts";

/** With more nodes than this to choose from, a search soon finds one without a list. */
const MOST_SPOTS = 32;

/** What a hold leaves of a node: all of it for work this short, and otherwise this much. */
export interface Fence {
  gapMs: number;
  milliCpus: number;
  memory: number;
  /** Then longer work passes too, if a window could clear it away in time. */
  reserved: boolean;
}

/** All the lanes, of any submitter and queue, that wait with one demand. */
export class Kind {
  readonly lanes = new Set<Lane>();
  /** Apart from the freed nodes, no others have room for it. Null if there may be many. */
  spots: Node[] | null = null;
  /** Of its smallest task. */
  readonly milliCpus: number;
  readonly memory: number;
  private readonly horizonMs: number;
  private readonly plannedMs: number;

  constructor(readonly demand: Demand) {
    const least = (name: string): number => Math.min(...demand.parts.map(({ shape }) => shape.resources[name] ?? 0));
    this.milliCpus = least(MILLI_CPUS);
    this.memory = least(MEMORY);
    this.horizonMs = horizonMs(demand, false);
    this.plannedMs = demand.plannedMs;
  }

  passes(fence: Fence | undefined): boolean {
    if (!fence || this.plannedMs <= fence.gapMs || (fence.reserved && this.plannedMs > this.horizonMs)) return true;
    return this.milliCpus <= fence.milliCpus && this.memory <= fence.memory;
  }

  /** Holds, quotas and reservations of part of a node are left to the search. Time alone never makes it true. */
  fitsOn(node: Node, nowMs: number): boolean {
    if (node.level < 0 || nowMs + this.horizonMs > node.claimed.fromMs) return false;
    if (this.milliCpus > node.spareMilliCpus || this.memory > node.spareMemory) return false;
    for (const { shape } of this.demand.parts) if (node.hasRoom(shape)) return true;
    return false;
  }
}

/**
 * Where waiting work could start. A demand that found no room need look again only at the nodes that have been freed
 * since, so a pass over a full cluster touches neither its other nodes nor the work that still does not fit.
 */
export class Vacancies {
  /** How many lanes of preemptible work wait. */
  preemptibleLanes = 0;
  private readonly all = new Levels();
  /** Those that have gained room since the last `settle`. */
  private readonly freed = new Levels();
  private readonly kinds = new Map<string, Kind>();
  private readonly smallestFirst: Kind[] = [];
  /** Those whose `spots` are null or not empty. */
  private readonly hopeful = new Set<Kind>();

  /** Files a node by its present use. */
  file(node: Node, gained: boolean): void {
    this.all.delete(node);
    const wasFreed = this.freed.delete(node);
    node.level = levelOf(node);
    const { available } = node;
    node.spareMilliCpus = Math.max(0, available[MILLI_CPUS] ?? 0);
    node.spareMemory = Math.max(0, available[MEMORY] ?? 0);
    this.all.add(node);
    if (gained || wasFreed) this.freed.add(node);
  }

  addLane(lane: Lane): void {
    const { demand } = lane;
    let kind = this.kinds.get(demand.key);
    if (!kind) {
      kind = new Kind(demand);
      this.kinds.set(demand.key, kind);
      this.smallestFirst.splice(this.placeOf(kind), 0, kind);
      this.hopeful.add(kind);
    }
    kind.lanes.add(lane);
    if (demand.preemptible) this.preemptibleLanes++;
  }

  removeLane(lane: Lane): void {
    const kind = this.kinds.get(lane.demand.key) as Kind;
    if (lane.demand.preemptible) this.preemptibleLanes--;
    kind.lanes.delete(lane);
    if (kind.lanes.size > 0) return;
    this.kinds.delete(lane.demand.key);
    this.smallestFirst.splice(this.smallestFirst.indexOf(kind, this.placeOf(kind)), 1);
    this.hopeful.delete(kind);
  }

  /** The nodes that have room now for a task of a demand that waits. */
  *withRoom(demand: Demand, shape: Shape, order: NodeOrder, nowMs: number): Generator<Node> {
    const kind = this.kinds.get(demand.key) ?? new Kind(demand);
    for (const node of this.nodesFor(kind, order, nowMs)) {
      if (demand.parts.length === 1 || node.hasRoom(shape)) yield node;
    }
  }

  /** False only if no node has room for a demand within its fence. Most that are offered get no further than this. */
  mayHaveRoom(demand: Demand, nowMs: number, fenceOn: (node: Node) => Fence | undefined): boolean {
    const kind = this.kinds.get(demand.key);
    if (!kind?.spots || this.freed.size > MOST_SPOTS) return true;
    const takes = (node: Node): boolean => kind.fitsOn(node, nowMs) && kind.passes(fenceOn(node));
    return kind.spots.some(takes) || this.freed.list().some(takes);
  }

  /** False on a cluster that is full for all that waits. */
  hasRoomForAny(nowMs: number): boolean {
    if (this.all.size === 0) return false;
    for (const kind of this.hopeful) if (!this.nodesFor(kind, "spread", nowMs).next().done) return true;
    for (const node of this.freed.list()) {
      if (this.findKind(node, (kind) => kind.fitsOn(node, nowMs))) return true;
    }
    return false;
  }

  /** The lanes that have room on some node, within its fence if it has one; or nothing if they are more than `most`. */
  lanesWithRoom(nowMs: number, fenceOn: (node: Node) => Fence | undefined, most: number): Lane[] | undefined {
    const found = new Set<Kind>();
    let lanes = 0;
    const overflows = (kind: Kind): boolean => {
      if (!found.has(kind)) lanes += kind.lanes.size;
      found.add(kind);
      return lanes > most;
    };
    for (const node of this.freed.list()) {
      const fence = fenceOn(node);
      if (this.findKind(node, (kind) => kind.passes(fence) && kind.fitsOn(node, nowMs) && overflows(kind)))
        return undefined;
    }
    for (const kind of this.hopeful) {
      for (const node of kind.spots ? this.checkSpots(kind, kind.spots, nowMs) : this.search(kind, "spread", nowMs)) {
        if (!kind.passes(fenceOn(node))) continue;
        if (overflows(kind)) return undefined;
        break;
      }
    }
    return [...found].flatMap((kind) => [...kind.lanes]);
  }

  /**
   * Notes each freed node with the kinds that it still has room for. After a pass that is seldom any, unless the node
   * is held, and such a node is cheaper to look at again.
   */
  settle(nowMs: number, isHeld: (node: Node) => boolean): void {
    for (const node of this.freed.list()) {
      if (this.freed.size <= MOST_SPOTS && isHeld(node)) continue;
      this.freed.delete(node);
      this.findKind(node, (kind) => {
        const { spots } = kind;
        if (!spots || !kind.fitsOn(node, nowMs) || spots.includes(node)) return false;
        if (spots.length === 0) this.hopeful.add(kind);
        if (spots.push(node) > MOST_SPOTS) kind.spots = null;
        return false;
      });
    }
  }

  private placeOf({ milliCpus }: Kind): number {
    return firstPlace(this.smallestFirst.length, (at) => (this.smallestFirst[at] as Kind).milliCpus >= milliCpus);
  }

  /** Tries the kinds that are small enough for a node, until `test` holds for one. */
  private findKind({ spareMilliCpus: milliCpus, spareMemory: memory }: Node, test: (kind: Kind) => boolean): boolean {
    for (const kind of this.smallestFirst) {
      if (kind.milliCpus > milliCpus) break;
      if (kind.memory <= memory && test(kind)) return true;
    }
    return false;
  }

  private checkSpots(kind: Kind, spots: Node[], nowMs: number): Node[] {
    if (spots.length > 0 && spots.every((node) => kind.fitsOn(node, nowMs))) return spots;
    kind.spots = spots.filter((node) => kind.fitsOn(node, nowMs));
    if (kind.spots.length === 0) this.hopeful.delete(kind);
    return kind.spots;
  }

  /** Through all nodes. If it gets to the end, it knows the kind's spots. */
  private *search(kind: Kind, order: NodeOrder, nowMs: number): Generator<Node> {
    const found: Node[] = [];
    for (const node of this.all.inOrder(order)) {
      if (!kind.fitsOn(node, nowMs)) continue;
      found.push(node);
      yield node;
    }
    if (found.length <= MOST_SPOTS) kind.spots = found;
    if (found.length === 0) this.hopeful.delete(kind);
  }

  private *nodesFor(kind: Kind, order: NodeOrder, nowMs: number): Generator<Node> {
    if (!kind.spots) return yield* this.search(kind, order, nowMs);
    const compare = byLevel(order);
    const spots = this.checkSpots(kind, kind.spots, nowMs)
      .filter((node) => !this.freed.has(node))
      .sort(compare);
    for (const node of this.freed.size > 0 ? this.freed.inOrder(order) : []) {
      if (!kind.fitsOn(node, nowMs)) continue;
      while (spots[0] && compare(spots[0], node) <= 0) yield spots.shift() as Node;
      yield node;
    }
    yield* spots;
  }
}
