import type { Hash } from "./ids.ts";
import type { JobSpec } from "./job-spec.ts";
import { ITEMS_PER_CHUNK } from "./limits.ts";

/**
 * A sweep has a task for each of its entries, which are items or a table's rows, at each point of its grid. The grid is
 * never spelled out: a task's position, read as a number with one digit for each name, says which point it is.
 */

export type Parameters = Record<string, string>;

export interface Point {
  item: string | null;
  parameters?: Parameters;
}

type Sweep = Pick<JobSpec, "items" | "table" | "each">;
type Entry = string | string[];

interface Layout {
  columns: string[];
  grid: [name: string, values: string[]][];
}

/** What is stored under a job's `items`. A plain list of items is just the hashes of its chunks. */
type Stored = Hash[] | (Layout & { chunks: Hash[] });

export function isSweep({ items, table, each }: Sweep): boolean {
  return (items ?? table ?? each) !== undefined;
}

export function parameterNames({ table, each = {} }: Sweep): string[] {
  return [...(table?.columns ?? []), ...Object.keys(each)];
}

/** The variable in which a task finds a parameter. */
export function parameterVariable(name: string): string {
  return `BERTH_PARAM_${name.replace(/[^\p{L}\p{N}]/gu, "_")}`;
}

function entriesOf({ items, table }: Sweep): Entry[] | undefined {
  return items ?? table?.rows;
}

function layoutOf({ table, each = {} }: Sweep): Layout {
  return { columns: table?.columns ?? [], grid: Object.entries(each) };
}

function gridSize({ grid }: Layout): number {
  return grid.reduce((size, [, values]) => size * values.length, 1);
}

export function sweepSize(sweep: Sweep): number {
  return (entriesOf(sweep)?.length ?? 1) * gridSize(layoutOf(sweep));
}

/** The last name changes fastest, as in nested loops. */
function pointAt(layout: Layout, entry: Entry | undefined, position: number): Point {
  const pairs = layout.columns.map((name, at) => [name, entry?.[at]]);
  let stride = gridSize(layout);
  for (const [name, values] of layout.grid) {
    stride /= values.length;
    pairs.push([name, values[Math.floor(position / stride) % values.length]]);
  }
  const item = typeof entry === "string" ? entry : null;
  return pairs.length === 0 ? { item } : { item, parameters: Object.fromEntries(pairs) };
}

export function pointOf(sweep: Sweep, position: number): Point {
  const layout = layoutOf(sweep);
  return pointAt(layout, entriesOf(sweep)?.[Math.floor(position / gridSize(layout))], position);
}

export function storeSweep(sweep: Sweep, keep: (value: unknown) => Hash): Hash {
  const entries = entriesOf(sweep) ?? [];
  const chunks: Hash[] = [];
  for (let at = 0; at < entries.length; at += ITEMS_PER_CHUNK)
    chunks.push(keep(entries.slice(at, at + ITEMS_PER_CHUNK)));
  return keep((sweep.table || sweep.each ? { ...layoutOf(sweep), chunks } : chunks) satisfies Stored);
}

/** `read` gives what was kept under a hash, or undefined once that has been pruned. */
export async function storedPoint(
  hash: Hash,
  position: number,
  read: (hash: Hash) => Promise<unknown>,
): Promise<Point> {
  const stored = ((await read(hash)) ?? []) as Stored;
  const layout = Array.isArray(stored) ? { columns: [], grid: [], chunks: stored } : stored;
  const number = Math.floor(position / gridSize(layout));
  const chunk = layout.chunks[Math.floor(number / ITEMS_PER_CHUNK)];
  const entries = chunk === undefined ? undefined : ((await read(chunk)) as Entry[] | undefined);
  return pointAt(layout, entries?.[number % ITEMS_PER_CHUNK], position);
}
