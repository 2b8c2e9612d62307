import { MEMORY, MILLI_CPUS } from "../../../model/base/resources.ts";
import type { Shape } from "../../../model/job/definition.ts";
import { firstPlace } from "../../collections/heap.ts";
import type { EquivalenceClass } from "../live/backlog.ts";
import { type Demand, horizonMs } from "../live/demand.ts";
import type { Node } from "../live/node.ts";
import { byLevel, Levels, levelOf, type NodeOrder } from "./levels.ts";

/** With more nodes than this to choose from, a search soon finds one without a list. */
const MOST_CANDIDATES = 32;

/** What a hold leaves of a node: all of it for work this short, and otherwise this much. */
export interface BackfillLimit {
  gapMs: number;
  milliCpus: number;
  memory: number;
  /** Then longer work passes too, if a window could clear it away in time. */
  reserved: boolean;
}

/** All the classes, of any submitter and queue, that wait with one demand. */
export class DemandGroup {
  readonly classes = new Set<EquivalenceClass>();
  /** Apart from the freed nodes, it fits no others. Null if there may be many. */
  candidates: Node[] | null = null;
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

  passes(limit: BackfillLimit | undefined): boolean {
    if (!limit || this.plannedMs <= limit.gapMs || (limit.reserved && this.plannedMs > this.horizonMs)) return true;
    return this.milliCpus <= limit.milliCpus && this.memory <= limit.memory;
  }

  /** Holds, quotas and reservations of part of a node are left to the search. Time alone never makes it true. */
  fitsOn(node: Node, nowMs: number): boolean {
    if (node.level < 0 || nowMs + this.horizonMs > node.claimed.fromMs) return false;
    if (this.milliCpus > node.spareMilliCpus || this.memory > node.spareMemory) return false;
    for (const { shape } of this.demand.parts) if (node.fits(shape)) return true;
    return false;
  }
}

/**
 * Where waiting work could start. A demand that fitted no node need look again only at the nodes that have been freed
 * since, so a pass over a full cluster touches neither its other nodes nor the work that still does not fit.
 */
export class FreeNodeIndex {
  /** How many classes of preemptible work wait. */
  preemptibleClasses = 0;
  private readonly all = new Levels();
  /** Those that have had something freed since the last `settle`. */
  private readonly recentlyFreed = new Levels();
  private readonly groups = new Map<string, DemandGroup>();
  private readonly smallestFirst: DemandGroup[] = [];
  /** Those whose `candidates` are null or not empty. */
  private readonly hopeful = new Set<DemandGroup>();

  /** Files a node by its present use. */
  file(node: Node, gained: boolean): void {
    this.all.delete(node);
    const wasFreed = this.recentlyFreed.delete(node);
    node.level = levelOf(node);
    const { available } = node;
    node.spareMilliCpus = Math.max(0, available[MILLI_CPUS] ?? 0);
    node.spareMemory = Math.max(0, available[MEMORY] ?? 0);
    this.all.add(node);
    if (gained || wasFreed) this.recentlyFreed.add(node);
  }

  addClass(jobClass: EquivalenceClass): void {
    const { demand } = jobClass;
    let group = this.groups.get(demand.key);
    if (!group) {
      group = new DemandGroup(demand);
      this.groups.set(demand.key, group);
      this.smallestFirst.splice(this.placeOf(group), 0, group);
      this.hopeful.add(group);
    }
    group.classes.add(jobClass);
    if (demand.preemptible) this.preemptibleClasses++;
  }

  removeClass(jobClass: EquivalenceClass): void {
    const group = this.groups.get(jobClass.demand.key) as DemandGroup;
    if (jobClass.demand.preemptible) this.preemptibleClasses--;
    group.classes.delete(jobClass);
    if (group.classes.size > 0) return;
    this.groups.delete(jobClass.demand.key);
    this.smallestFirst.splice(this.smallestFirst.indexOf(group, this.placeOf(group)), 1);
    this.hopeful.delete(group);
  }

  /** The nodes on which a task of a waiting demand fits now. */
  *thatFit(demand: Demand, shape: Shape, order: NodeOrder, nowMs: number): Generator<Node> {
    const group = this.groups.get(demand.key) ?? new DemandGroup(demand);
    for (const node of this.nodesFor(group, order, nowMs)) {
      if (demand.parts.length === 1 || node.fits(shape)) yield node;
    }
  }

  /** False only if a demand fits no node within the limit that a hold sets there. Most that are offered get no further than this. */
  mayFit(demand: Demand, nowMs: number, limitOn: (node: Node) => BackfillLimit | undefined): boolean {
    const group = this.groups.get(demand.key);
    if (!group?.candidates || this.recentlyFreed.size > MOST_CANDIDATES) return true;
    const takes = (node: Node): boolean => group.fitsOn(node, nowMs) && group.passes(limitOn(node));
    return group.candidates.some(takes) || this.recentlyFreed.list().some(takes);
  }

  /** False on a cluster that is full for all that waits. */
  anyFits(nowMs: number): boolean {
    if (this.all.size === 0) return false;
    for (const group of this.hopeful) if (!this.nodesFor(group, "spread", nowMs).next().done) return true;
    for (const node of this.recentlyFreed.list()) {
      if (this.findGroup(node, (group) => group.fitsOn(node, nowMs))) return true;
    }
    return false;
  }

  /** The classes that fit some node, within its backfill limit; or nothing if they are more than `most`. */
  classesThatFit(
    nowMs: number,
    limitOn: (node: Node) => BackfillLimit | undefined,
    most: number,
  ): EquivalenceClass[] | undefined {
    const found = new Set<DemandGroup>();
    let classes = 0;
    const overflows = (group: DemandGroup): boolean => {
      if (!found.has(group)) classes += group.classes.size;
      found.add(group);
      return classes > most;
    };
    for (const node of this.recentlyFreed.list()) {
      const limit = limitOn(node);
      if (this.findGroup(node, (group) => group.passes(limit) && group.fitsOn(node, nowMs) && overflows(group)))
        return undefined;
    }
    for (const group of this.hopeful) {
      for (const node of group.candidates
        ? this.checkCandidates(group, group.candidates, nowMs)
        : this.search(group, "spread", nowMs)) {
        if (!group.passes(limitOn(node))) continue;
        if (overflows(group)) return undefined;
        break;
      }
    }
    return [...found].flatMap((group) => [...group.classes]);
  }

  /**
   * Notes each freed node with the groups that still fit it. After a pass that is seldom any, unless the node
   * is held, and such a node is cheaper to look at again.
   */
  settle(nowMs: number, isHeld: (node: Node) => boolean): void {
    for (const node of this.recentlyFreed.list()) {
      if (this.recentlyFreed.size <= MOST_CANDIDATES && isHeld(node)) continue;
      this.recentlyFreed.delete(node);
      this.findGroup(node, (group) => {
        const { candidates } = group;
        if (!candidates || !group.fitsOn(node, nowMs) || candidates.includes(node)) return false;
        if (candidates.length === 0) this.hopeful.add(group);
        if (candidates.push(node) > MOST_CANDIDATES) group.candidates = null;
        return false;
      });
    }
  }

  private placeOf({ milliCpus }: DemandGroup): number {
    return firstPlace(
      this.smallestFirst.length,
      (at) => (this.smallestFirst[at] as DemandGroup).milliCpus >= milliCpus,
    );
  }

  /** Tries the groups that are small enough for a node, until `test` holds for one. */
  private findGroup(
    { spareMilliCpus: milliCpus, spareMemory: memory }: Node,
    test: (group: DemandGroup) => boolean,
  ): boolean {
    for (const group of this.smallestFirst) {
      if (group.milliCpus > milliCpus) break;
      if (group.memory <= memory && test(group)) return true;
    }
    return false;
  }

  private checkCandidates(group: DemandGroup, candidates: Node[], nowMs: number): Node[] {
    if (candidates.length > 0 && candidates.every((node) => group.fitsOn(node, nowMs))) return candidates;
    group.candidates = candidates.filter((node) => group.fitsOn(node, nowMs));
    if (group.candidates.length === 0) this.hopeful.delete(group);
    return group.candidates;
  }

  /** Through all nodes. If it gets to the end, it knows the group's candidates. */
  private *search(group: DemandGroup, order: NodeOrder, nowMs: number): Generator<Node> {
    const found: Node[] = [];
    for (const node of this.all.inOrder(order)) {
      if (!group.fitsOn(node, nowMs)) continue;
      found.push(node);
      yield node;
    }
    if (found.length <= MOST_CANDIDATES) group.candidates = found;
    if (found.length === 0) this.hopeful.delete(group);
  }

  private *nodesFor(group: DemandGroup, order: NodeOrder, nowMs: number): Generator<Node> {
    if (!group.candidates) return yield* this.search(group, order, nowMs);
    const compare = byLevel(order);
    const candidates = this.checkCandidates(group, group.candidates, nowMs)
      .filter((node) => !this.recentlyFreed.has(node))
      .sort(compare);
    for (const node of this.recentlyFreed.size > 0 ? this.recentlyFreed.inOrder(order) : []) {
      if (!group.fitsOn(node, nowMs)) continue;
      while (candidates[0] && compare(candidates[0], node) <= 0) yield candidates.shift() as Node;
      yield node;
    }
    yield* candidates;
  }
}
