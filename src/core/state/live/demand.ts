import { DEFAULT_STOP_GRACE_MS } from "../../../model/base/limits.ts";
import { accumulate, type Resources } from "../../../model/base/resources.ts";
import type { JobDefinition, Shape } from "../../../model/job/definition.ts";
import type { AccessClass } from "../../../model/node/access.ts";
import type { Node } from "./node.ts";

export interface DemandPart {
  shape: Shape;
  /** Equal for equal shapes. */
  shapeKey: string;
  count: number;
}

/** What a job wants next: tasks that start together, as a rule each on a node of its own. A lone task is a gang of one. */
export interface Demand {
  /** Equal for demands that the same nodes would take or refuse. */
  key: string;
  parts: DemandPart[];
  size: number;
  /** The pods of a gang may. */
  sharesNodes: boolean;
  fewestNodes: number;
  total: Resources;
  /** Infinity for work without a limit. */
  limitMs: number;
  graceMs: number;
  /** How long to plan for. Grace beyond the default counts, or a long one would be a way past every hold. */
  plannedMs: number;
  /** Some part takes whole nodes. */
  exclusive: boolean;
  preemptible: boolean;
  atMostOnce: boolean;
  /** On how many different nodes a task may have to run. */
  copies: number;
}

/** One task's place: a node, and what it books there. */
export interface Seat {
  node: Node;
  shape: Shape;
  booking: Resources;
}

export function extraGraceMs(graceMs: number): number {
  return Math.max(0, graceMs - DEFAULT_STOP_GRACE_MS);
}

/** Equal demands are one object, as a hundred thousand waiting jobs may have a handful between them. */
const known = new Map<string, Demand>();
const MOST_KNOWN = 10_000;
const LONGEST_KNOWN = 2048;

export function demandOf(definition: JobDefinition, access?: AccessClass): Demand {
  const { preemptible, atMostOnce, stopGraceMs: graceMs, timeLimitMs } = definition;
  const copies = definition.verify?.copies ?? 1;
  const key = JSON.stringify([timeLimitMs, graceMs, preemptible, atMostOnce, copies, definition.parts, access]);
  const same = known.get(key);
  if (same) return same;

  const limitMs = timeLimitMs ?? Number.POSITIVE_INFINITY;
  const total: Record<string, number> = {};
  let size = 0;
  const parts = definition.parts.map(({ shape: asked, count }) => {
    const shape = access ? { access, ...asked } : asked;
    accumulate(total, shape.resources, count);
    size += count;
    return { shape, shapeKey: JSON.stringify(shape), count };
  });
  const sharesNodes = size > 1 && parts[0]?.shape.pod !== undefined;
  const demand = {
    key,
    parts,
    size,
    sharesNodes,
    fewestNodes: sharesNodes ? 1 : size,
    total,
    limitMs,
    graceMs,
    plannedMs: limitMs + extraGraceMs(graceMs),
    exclusive: parts.some(({ shape }) => shape.exclusive),
    preemptible,
    atMostOnce,
    copies,
  };
  if (known.size === MOST_KNOWN) known.clear();
  if (key.length <= LONGEST_KNOWN) known.set(key, demand);
  return demand;
}

export function seatOn(node: Node, shape: Shape): Seat {
  return { node, shape, booking: node.bookingFor(shape) };
}

/** The seats of a demand's ranks on these nodes, in order. */
export function seatsOn(nodes: readonly Node[], demand: Demand): Seat[] {
  const shapes = demand.parts.flatMap(({ shape, count }) => new Array<Shape>(count).fill(shape));
  return nodes.map((node, rank) => seatOn(node, shapes[rank] as Shape));
}

export function totalOf(seats: readonly Seat[]): Resources {
  const total: Record<string, number> = {};
  for (const { booking } of seats) accumulate(total, booking);
  return total;
}

/** Which part of its job the task at this position belongs to. */
export function partAt(demand: Demand, position: number): number {
  let end = 0;
  for (const [number, { count }] of demand.parts.entries()) {
    end += count;
    if (position < end) return number;
  }
  return 0;
}
