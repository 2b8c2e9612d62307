import { accumulate, covers, GPUS, MEMORY, MILLI_CPUS, type Resources } from "../../../model/base/resources.ts";
import { contest, type Forecast, plannedEndMs } from "../../allocation/forecast.ts";
import { ascending, firstPlace } from "../../collections/heap.ts";
import type { Node } from "../live/node.ts";

const MOST_IN_BLOCK = 64;

const MIB = 2 ** 20;
const MOST_SMALL_INTEGER = 2 ** 30;

/** The resources by which nodes are looked up. Plain fields of small integers, as many are compared for each hold. */
interface Room {
  milliCpus: number;
  memory: number;
  gpus: number;
}

/** The most room that a node can have from an instant on, or after so many exits of work without a limit. */
export interface Prospect extends Forecast, Room {
  readonly node: Node;
  /** When a reservation takes the whole node away again. */
  untilMs: number;
  block?: Block;
}

/** Its room is, of each resource, at least the most that any of its prospects has. */
interface Block extends Room {
  prospects: Prospect[];
  /** Its room may be more than that. */
  loose: boolean;
}

export function sooner(a: Forecast, b: Forecast): number {
  return ascending(a.atMs, b.atMs) || a.exits - b.exits;
}

function compare(a: Prospect, b: Prospect): number {
  return sooner(a, b) || (a.node.name < b.node.name ? -1 : 1);
}

/** V8 keeps any other number in a box of its own, to read which is a cache miss. What sufficed before still does. */
function small(amount: number): number {
  return Math.min(Math.max(0, Math.ceil(amount)), MOST_SMALL_INTEGER) | 0;
}

function roomOf(resources: Resources): Room {
  return {
    milliCpus: small(resources[MILLI_CPUS] ?? 0),
    memory: small((resources[MEMORY] ?? 0) / MIB),
    gpus: small(resources[GPUS] ?? 0),
  };
}

function holds(room: Room, needs: Room): boolean {
  return room.milliCpus >= needs.milliCpus && room.memory >= needs.memory && room.gpus >= needs.gpus;
}

/** The first place from `from` on whose room holds `needs`, or else the end. */
function nextWith(rooms: readonly Room[], needs: Room, from: number): number {
  let at = from;
  while (at < rooms.length && !holds(rooms[at] as Room, needs)) at++;
  return at;
}

function enter(block: Block, prospect: Prospect): void {
  prospect.block = block;
  block.milliCpus = Math.max(block.milliCpus, prospect.milliCpus);
  block.memory = Math.max(block.memory, prospect.memory);
  block.gpus = Math.max(block.gpus, prospect.gpus);
}

function tighten(block: Block): Block {
  block.milliCpus = block.memory = block.gpus = 0;
  block.loose = false;
  for (const prospect of block.prospects) enter(block, prospect);
  return block;
}

function renew(prospect: Prospect, { milliCpus, memory, gpus, untilMs }: Prospect): Prospect {
  const block = prospect.block as Block;
  prospect.milliCpus = milliCpus;
  prospect.memory = memory;
  prospect.gpus = gpus;
  prospect.untilMs = untilMs;
  block.loose = true;
  enter(block, prospect);
  return prospect;
}

function blockOf(prospects: Prospect[]): Block {
  return tighten({ prospects, loose: false, milliCpus: 0, memory: 0, gpus: 0 });
}

/** Never less than `forecast` would find. The room that is free to take now is left out: `Vacancies` knows of that. */
function prospectsOf(node: Node): Prospect[] {
  const { room, rivals } = contest(node, null);
  const { fromMs, untilMs } = node.claimed;
  const prospects: Prospect[] = [];
  const add = (atMs: number, exits: number): void => {
    const { milliCpus, memory, gpus } = roomOf(room);
    const until = atMs < untilMs ? fromMs : Number.POSITIVE_INFINITY;
    prospects.push({ node, atMs, exits, milliCpus, memory, gpus, untilMs: until, block: undefined });
  };
  if (!node.open || !covers(node.available, room)) add(0, 0);

  const ends = rivals.map((rival) => ({ atMs: plannedEndMs(rival), freed: rival.record.resources }));
  const limited = ends.filter(({ atMs }) => Number.isFinite(atMs));
  if (Number.isFinite(untilMs)) limited.push({ atMs: untilMs, freed: {} });
  for (const { atMs, freed } of limited.sort((a, b) => a.atMs - b.atMs)) {
    accumulate(room, freed);
    add(atMs, 0);
  }

  // In each resource, as if those that hold the most of it went first.
  const unlimited = ends.filter(({ atMs }) => !Number.isFinite(atMs));
  const largestFirst = (unlimited.length > 0 ? Object.keys(room) : []).map((name) => ({
    name,
    amounts: unlimited.map(({ freed }) => freed[name] ?? 0).sort((a, b) => b - a),
  }));
  for (let exits = 1; exits <= unlimited.length; exits++) {
    for (const { name, amounts } of largestFirst) room[name] = (room[name] as number) + (amounts[exits - 1] as number);
    add(Number.POSITIVE_INFINITY, exits);
  }
  return prospects;
}

/** Every node's prospects in one order of time, so that a hold's search stops at the first nodes that will do. */
export class Prospects {
  private readonly blocks: Block[] = [];
  private readonly byNode = new Map<Node, Prospect[]>();
  /** They are worked out again only when a hold is next wanted. */
  private readonly stale = new Set<Node>();

  changed(node: Node): void {
    if (node.usable || this.byNode.has(node)) this.stale.add(node);
    else this.stale.delete(node);
  }

  /** Soonest first, those that could have room for these from `fromMs` on, and keep it for `lengthMs`. */
  *soonestWith(resources: Resources, fromMs: number, lengthMs: number): Generator<Prospect> {
    if (this.stale.size > 0) this.refresh();
    const needs = roomOf(resources);
    const { blocks } = this;
    for (let place = nextWith(blocks, needs, 0); place < blocks.length; place = nextWith(blocks, needs, place + 1)) {
      const block = blocks[place] as Block;
      const { prospects } = block;
      const first = nextWith(prospects, needs, 0);
      if (block.loose && first === prospects.length) tighten(block);
      for (let at = first; at < prospects.length; at = nextWith(prospects, needs, at + 1)) {
        const prospect = prospects[at] as Prospect;
        if (Math.max(prospect.atMs, fromMs) + lengthMs <= prospect.untilMs) yield prospect;
      }
    }
  }

  private refresh(): void {
    for (const node of this.stale) {
      const before = this.byNode.get(node) ?? [];
      const prospects = node.usable ? prospectsOf(node) : [];
      const added: Prospect[] = [];
      let next = 0;
      // Most instants stay as they were. Those keep their places, and only take the new room.
      for (const [at, prospect] of prospects.entries()) {
        while (next < before.length && sooner(before[next] as Prospect, prospect) < 0)
          this.remove(before[next++] as Prospect);
        const kept = before[next];
        if (kept && sooner(kept, prospect) === 0) {
          prospects[at] = renew(kept, prospect);
          next++;
        } else added.push(prospect);
      }
      for (const prospect of before.slice(next)) this.remove(prospect);
      for (const prospect of added) this.insert(prospect);
      if (node.usable) this.byNode.set(node, prospects);
      else this.byNode.delete(node);
    }
    this.stale.clear();
  }

  private remove(prospect: Prospect): void {
    const block = prospect.block as Block;
    block.prospects.splice(block.prospects.indexOf(prospect), 1);
    block.loose = true;
    if (block.prospects.length === 0) this.blocks.splice(this.blocks.indexOf(block), 1);
  }

  private insert(prospect: Prospect): void {
    const { blocks } = this;
    const at = firstPlace(
      blocks.length - 1,
      (place) => compare(blocks[place + 1]?.prospects[0] as Prospect, prospect) > 0,
    );
    blocks[at] ??= blockOf([]);
    const block = blocks[at];
    const { prospects } = block;
    prospects.splice(
      firstPlace(prospects.length, (place) => compare(prospects[place] as Prospect, prospect) > 0),
      0,
      prospect,
    );
    enter(block, prospect);
    if (prospects.length <= MOST_IN_BLOCK) return;
    blocks.splice(at + 1, 0, blockOf(prospects.splice(MOST_IN_BLOCK / 2)));
    tighten(block);
  }
}
