import { DEFAULT_STOP_GRACE_MS } from "../../../model/base/limits.ts";
import { accumulate, type Resources } from "../../../model/base/resources.ts";
import type { JobDefinition, Shape } from "../../../model/job/definition.ts";
import type { AccessClass } from "../../../model/node/access.ts";
import { CLEARANCE_MS } from "./reservation.ts";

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
  /** Several of its tasks may go to one node. */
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

export function extraGraceMs(graceMs: number): number {
  return Math.max(0, graceMs - DEFAULT_STOP_GRACE_MS);
}

/** Equal demands are one object, as a hundred thousand waiting jobs may have a handful between them. */
const known = new Map<string, Demand>();
const MOST_KNOWN = 10_000;
const LONGEST_KNOWN = 2048;

export function demandOf(definition: JobDefinition, access?: AccessClass): Demand {
  const { preemptible = false, atMostOnce = false, stopGraceMs: graceMs, timeLimitMs } = definition.policy;
  const { copies = 1 } = definition;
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
  const sharesNodes = size > 1 && parts[0]?.shape.kube !== undefined;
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

/** Which part of its job the task at this position belongs to. */
export function partAt(demand: Demand, position: number): number {
  let end = 0;
  for (const [number, { count }] of demand.parts.entries()) {
    end += count;
    if (position < end) return number;
  }
  return 0;
}

/** Work without a limit may start on reserved capacity until this long before the window. */
const UNLIMITED_NOTICE_MS = 3_600_000;

/**
 * How far ahead of its start a demand must be clear of others' windows. Beyond that, it may start although it will
 * be stopped for one, which only work that can be requeued may do, and only with time to spare for its grace.
 */
export function horizonMs({ limitMs, graceMs, atMostOnce }: Demand, bound: boolean): number {
  if (atMostOnce) return limitMs + CLEARANCE_MS;
  if (bound) return Math.min(limitMs, graceMs + 1000) + CLEARANCE_MS;
  return Number.isFinite(limitMs) ? limitMs + CLEARANCE_MS : Math.max(UNLIMITED_NOTICE_MS, 2 * graceMs);
}
