import { accumulate, covers, GPUS, MEMORY, MILLI_CPUS, type Resources } from "../../../model/base/resources.ts";
import { ascending, firstPlace } from "../../collections/heap.ts";
import { competitionOn, plannedEndMs } from "../live/attempt.ts";
import type { Node } from "../live/node.ts";

const MOST_IN_BLOCK = 64;

const MIB = 2 ** 20;
const MOST_SMALL_INTEGER = 2 ** 30;

/** The resources by which nodes are looked up. Plain fields of small integers, as many are compared for each hold. */
interface Free {
  milliCpus: number;
  memory: number;
  gpus: number;
}

/** The most that a node can have free from an instant on, or after so many exits of work without a limit. */
export interface ProfileEntry extends Forecast, Free {
  readonly node: Node;
  /** When a reservation takes the whole node away again. */
  untilMs: number;
  block?: Block;
}

/** Of each resource, it has at least as much as any of its entries. */
interface Block extends Free {
  entries: ProfileEntry[];
  /** It may have more than that. */
  loose: boolean;
}

export function sooner(a: Forecast, b: Forecast): number {
  return ascending(a.atMs, b.atMs) || a.exits - b.exits;
}

function compare(a: ProfileEntry, b: ProfileEntry): number {
  return sooner(a, b) || (a.node.name < b.node.name ? -1 : 1);
}

/** V8 keeps any other number in a box of its own, to read which is a cache miss. What sufficed before still does. */
function small(amount: number): number {
  return Math.min(Math.max(0, Math.ceil(amount)), MOST_SMALL_INTEGER) | 0;
}

function freeOf(resources: Resources): Free {
  return {
    milliCpus: small(resources[MILLI_CPUS] ?? 0),
    memory: small((resources[MEMORY] ?? 0) / MIB),
    gpus: small(resources[GPUS] ?? 0),
  };
}

function suffices(free: Free, needs: Free): boolean {
  return free.milliCpus >= needs.milliCpus && free.memory >= needs.memory && free.gpus >= needs.gpus;
}

/** The first place from `from` on that has `needs`, or else the end. */
function nextWith(all: readonly Free[], needs: Free, from: number): number {
  let at = from;
  while (at < all.length && !suffices(all[at] as Free, needs)) at++;
  return at;
}

function enter(block: Block, entry: ProfileEntry): void {
  entry.block = block;
  block.milliCpus = Math.max(block.milliCpus, entry.milliCpus);
  block.memory = Math.max(block.memory, entry.memory);
  block.gpus = Math.max(block.gpus, entry.gpus);
}

function tighten(block: Block): Block {
  block.milliCpus = block.memory = block.gpus = 0;
  block.loose = false;
  for (const entry of block.entries) enter(block, entry);
  return block;
}

function renew(entry: ProfileEntry, { milliCpus, memory, gpus, untilMs }: ProfileEntry): ProfileEntry {
  const block = entry.block as Block;
  entry.milliCpus = milliCpus;
  entry.memory = memory;
  entry.gpus = gpus;
  entry.untilMs = untilMs;
  block.loose = true;
  enter(block, entry);
  return entry;
}

function blockOf(entries: ProfileEntry[]): Block {
  return tighten({ entries, loose: false, milliCpus: 0, memory: 0, gpus: 0 });
}

/** Never less than `forecast` would find. What can be taken now is left out: `FreeNodeIndex` knows of that. */
function entriesOf(node: Node): ProfileEntry[] {
  const { free, rivals } = competitionOn(node, null);
  const { fromMs, untilMs } = node.claimed;
  const entries: ProfileEntry[] = [];
  const add = (atMs: number, exits: number): void => {
    const { milliCpus, memory, gpus } = freeOf(free);
    const until = atMs < untilMs ? fromMs : Number.POSITIVE_INFINITY;
    entries.push({ node, atMs, exits, milliCpus, memory, gpus, untilMs: until, block: undefined });
  };
  if (!node.open || !covers(node.available, free)) add(0, 0);

  const ends = rivals.map((rival) => ({ atMs: plannedEndMs(rival), freed: rival.record.resources }));
  const limited = ends.filter(({ atMs }) => Number.isFinite(atMs));
  if (Number.isFinite(untilMs)) limited.push({ atMs: untilMs, freed: {} });
  for (const { atMs, freed } of limited.sort((a, b) => a.atMs - b.atMs)) {
    accumulate(free, freed);
    add(atMs, 0);
  }

  // In each resource, as if those that hold the most of it went first.
  const unlimited = ends.filter(({ atMs }) => !Number.isFinite(atMs));
  const largestFirst = (unlimited.length > 0 ? Object.keys(free) : []).map((name) => ({
    name,
    amounts: unlimited.map(({ freed }) => freed[name] ?? 0).sort((a, b) => b - a),
  }));
  for (let exits = 1; exits <= unlimited.length; exits++) {
    for (const { name, amounts } of largestFirst) free[name] = (free[name] as number) + (amounts[exits - 1] as number);
    add(Number.POSITIVE_INFINITY, exits);
  }
  return entries;
}

/** Every node's entries in one order of time, so that a hold's search stops at the first nodes that will do. */
export class AvailabilityProfile {
  private readonly blocks: Block[] = [];
  private readonly byNode = new Map<Node, ProfileEntry[]>();
  /** They are worked out again only when a hold is next wanted. */
  private readonly stale = new Set<Node>();

  changed(node: Node): void {
    if (node.usable || this.byNode.has(node)) this.stale.add(node);
    else this.stale.delete(node);
  }

  /** Soonest first, those that could have these free from `fromMs` on, and keep them for `lengthMs`. */
  *soonestWith(resources: Resources, fromMs: number, lengthMs: number): Generator<ProfileEntry> {
    if (this.stale.size > 0) this.refresh();
    const needs = freeOf(resources);
    const { blocks } = this;
    for (let place = nextWith(blocks, needs, 0); place < blocks.length; place = nextWith(blocks, needs, place + 1)) {
      const block = blocks[place] as Block;
      const { entries } = block;
      const first = nextWith(entries, needs, 0);
      if (block.loose && first === entries.length) tighten(block);
      for (let at = first; at < entries.length; at = nextWith(entries, needs, at + 1)) {
        const entry = entries[at] as ProfileEntry;
        if (Math.max(entry.atMs, fromMs) + lengthMs <= entry.untilMs) yield entry;
      }
    }
  }

  private refresh(): void {
    for (const node of this.stale) {
      const before = this.byNode.get(node) ?? [];
      const entries = node.usable ? entriesOf(node) : [];
      const added: ProfileEntry[] = [];
      let next = 0;
      // Most instants stay as they were. Those keep their places, and only take the new amounts.
      for (const [at, entry] of entries.entries()) {
        while (next < before.length && sooner(before[next] as ProfileEntry, entry) < 0)
          this.remove(before[next++] as ProfileEntry);
        const kept = before[next];
        if (kept && sooner(kept, entry) === 0) {
          entries[at] = renew(kept, entry);
          next++;
        } else added.push(entry);
      }
      for (const entry of before.slice(next)) this.remove(entry);
      for (const entry of added) this.insert(entry);
      if (node.usable) this.byNode.set(node, entries);
      else this.byNode.delete(node);
    }
    this.stale.clear();
  }

  private remove(entry: ProfileEntry): void {
    const block = entry.block as Block;
    block.entries.splice(block.entries.indexOf(entry), 1);
    block.loose = true;
    if (block.entries.length === 0) this.blocks.splice(this.blocks.indexOf(block), 1);
  }

  private insert(entry: ProfileEntry): void {
    const { blocks } = this;
    const at = firstPlace(
      blocks.length - 1,
      (place) => compare(blocks[place + 1]?.entries[0] as ProfileEntry, entry) > 0,
    );
    blocks[at] ??= blockOf([]);
    const block = blocks[at];
    const { entries } = block;
    entries.splice(
      firstPlace(entries.length, (place) => compare(entries[place] as ProfileEntry, entry) > 0),
      0,
      entry,
    );
    enter(block, entry);
    if (entries.length <= MOST_IN_BLOCK) return;
    blocks.splice(at + 1, 0, blockOf(entries.splice(MOST_IN_BLOCK / 2)));
    tighten(block);
  }
}

export interface Forecast {
  /** Infinity if that depends on work without a limit. */
  atMs: number;
  /** How many such tasks must end first. */
  exits: number;
}
