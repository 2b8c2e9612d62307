import type { Hash } from "../base/ids.ts";
import { CHARACTERS_PER_CHUNK, ITEMS_PER_CHUNK } from "../base/limits.ts";
import type { JobSpec } from "./spec.ts";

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

/**
 * What is stored under a job's `items`. A plain list of items is just the hashes of its chunks. `starts` has the number
 * of each chunk's first entry, if some chunk ends early.
 */
type Stored = Hash[] | (Layout & { chunks: Hash[]; starts?: number[] });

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

function lengthOf(entry: Entry): number {
  return typeof entry === "string" ? entry.length : entry.reduce((total, value) => total + value.length + 1, 0);
}

function indexOfLongest(entries: Entry[]): number {
  let found = { index: 0, length: 0 };
  for (let index = 0; index < entries.length; index++) {
    const length = lengthOf(entries[index] as Entry);
    if (length > found.length) found = { index, length };
  }
  return found.index;
}

/** That of the task whose values are the longest, taken together. */
export function largestPosition(sweep: Sweep): number {
  return layoutOf(sweep).grid.reduce(
    (position, [, values]) => position * values.length + indexOfLongest(values),
    indexOfLongest(entriesOf(sweep) ?? []),
  );
}

/** The length of the longest item, or value of a parameter. */
export function longestValue({ items = [], table, each = {} }: Sweep): number {
  let longest = 0;
  for (const lists of [[items], table?.rows ?? [], Object.values(each)])
    for (const values of lists) for (const { length } of values) longest = Math.max(longest, length);
  return longest;
}

function chunkStarts(entries: Entry[]): number[] {
  const starts: number[] = [];
  for (let at = 0; at < entries.length; ) {
    starts.push(at);
    const end = Math.min(entries.length, at + ITEMS_PER_CHUNK);
    for (let length = 0; at < end && length < CHARACTERS_PER_CHUNK; at++) length += lengthOf(entries[at] as Entry);
  }
  return starts;
}

export function storeSweep(sweep: Sweep, keep: (value: unknown) => Hash): Hash {
  const entries = entriesOf(sweep) ?? [];
  const starts = chunkStarts(entries);
  const chunks = starts.map((start, number) => keep(entries.slice(start, starts[number + 1])));
  if (starts.some((start, number) => start !== number * ITEMS_PER_CHUNK))
    return keep({ ...layoutOf(sweep), chunks, starts } satisfies Stored);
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
  const at = layout.starts?.findLastIndex((start) => start <= number) ?? Math.floor(number / ITEMS_PER_CHUNK);
  const chunk = layout.chunks[at];
  const entries = chunk === undefined ? undefined : ((await read(chunk)) as Entry[] | undefined);
  return pointAt(layout, entries?.[number - (layout.starts?.[at] ?? at * ITEMS_PER_CHUNK)], position);
}
