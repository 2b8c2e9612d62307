import { burn, PRICES } from "./fuel.ts";
import { LIMITS } from "./limits.ts";
import { InputError } from "./refusal.ts";

/** The indices first, first + step, … up to and including last. */
export type IndexRange = [first: number, last: number, step: number];

const MAX_INDEX = 2 ** 40;
const MAX_INTERLEAVED = 100_000;

function sizeOf([first, last, step]: IndexRange): number {
  return (last - first) / step + 1;
}

export function countIndices(ranges: readonly IndexRange[]): number {
  return ranges.reduce((total, range) => total + sizeOf(range), 0);
}

function parseRange(text: string, whole: string): IndexRange {
  burn(PRICES.member);
  const match = /^\s*(\d+)(?:\s*-\s*(\d+)(?:\s*:\s*(\d+))?)?\s*$/.exec(text);
  if (!match) throw new InputError(`${JSON.stringify(whole)} is not a range; write it like 1-100, 1-9:2 or 1,5`);
  const first = Number(match[1]);
  const end = Number(match[2] ?? first);
  const step = Number(match[3] ?? 1);
  if (Math.max(end, step) > MAX_INDEX) throw new InputError(`the range ${text.trim()} goes beyond ${MAX_INDEX}`);
  if (end < first) throw new InputError(`the range ${text.trim()} runs backwards`);
  if (step === 0) throw new InputError(`the range ${text.trim()} has a step of 0`);
  const last = end - ((end - first) % step);
  return [first, last, last === first ? 1 : step];
}

/** Joins ranges that overlap. Those with steps are spelled out for it, which only small ones can be. */
function merge(ranges: IndexRange[], text: string): IndexRange[] {
  if (countIndices(ranges.filter((range) => range[2] > 1)) > MAX_INTERLEAVED) {
    throw new InputError(`the ranges in ${JSON.stringify(text)} overlap; write them so that they do not`);
  }
  const plain = ranges.flatMap((range): IndexRange[] => {
    const [first, , step] = range;
    if (step === 1) return [range];
    return Array.from({ length: sizeOf(range) }, (_, n) => [first + n * step, first + n * step, 1]);
  });
  const merged: IndexRange[] = [];
  for (const range of plain.sort((a, b) => a[0] - b[0])) {
    const previous = merged.at(-1);
    if (previous && range[0] <= previous[1] + 1) previous[1] = Math.max(previous[1], range[1]);
    else merged.push(range);
  }
  return merged;
}

/** Reads `1-100`, `1-9:2` or `1,5` into ascending ranges that do not overlap. An index named twice counts once. */
export function parseRanges(text: string): IndexRange[] {
  const parsed = text
    .split(",")
    .map((piece) => parseRange(piece, text))
    .sort((a, b) => a[0] - b[0]);
  const overlaps = parsed.some((range, n) => range[0] <= (parsed[n - 1]?.[1] ?? -1));
  const ranges = overlaps ? merge(parsed, text) : parsed;
  const total = countIndices(ranges);
  if (total > LIMITS.tasksPerJob) {
    throw new InputError(`the range has ${total} tasks; a job may have at most ${LIMITS.tasksPerJob}`);
  }
  return ranges;
}

export function formatRanges(ranges: readonly IndexRange[]): string {
  return ranges
    .map(([first, last, step]) => (first === last ? `${first}` : `${first}-${last}${step > 1 ? `:${step}` : ""}`))
    .join(",");
}

/** Whether ascending ranges that do not overlap have this index. */
export function includesIndex(ranges: readonly IndexRange[]): (index: number) => boolean {
  const map = new IndexMap(ranges);
  return (index) => map.positionOf(index) !== undefined;
}

function greatestDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestDivisor(b, a % b);
}

/** The indices that two ranges share. They repeat with the least common multiple of the two steps. */
function intersect(a: IndexRange, b: IndexRange): IndexRange | undefined {
  const [coarse, fine] = a[2] >= b[2] ? [a, b] : [b, a];
  const [from, to] = [Math.max(a[0], b[0]), Math.min(a[1], b[1])];
  const step = (coarse[2] / greatestDivisor(a[2], b[2])) * fine[2];
  const start = coarse[0] + Math.ceil((from - coarse[0]) / coarse[2]) * coarse[2];
  for (let first = start; first <= to && first < start + step; first += coarse[2]) {
    if ((first - fine[0]) % fine[2] !== 0) continue;
    return first + step > to ? [first, first, a[2]] : [first, to - ((to - first) % step), step];
  }
  return undefined;
}

/** Those of the indices that lie from `first` to `last`. */
export function clipRanges(ranges: readonly IndexRange[], first: number, last: number): IndexRange[] {
  return ranges.map((range) => intersect(range, [first, last, 1])).filter((range) => range !== undefined);
}

/** Converts between a task's index and its position among its job's indices. */
export class IndexMap {
  /** The position of each range's first index. */
  private readonly offsets: number[] = [];

  constructor(private readonly ranges: readonly IndexRange[]) {
    let offset = 0;
    for (const range of ranges) {
      this.offsets.push(offset);
      offset += sizeOf(range);
    }
  }

  indexAt(position: number): number {
    const n = this.lastRange((candidate) => (this.offsets[candidate] as number) <= position);
    const [first, , step] = this.ranges[n] as IndexRange;
    return first + (position - (this.offsets[n] as number)) * step;
  }

  positionOf(index: number): number | undefined {
    if (this.ranges.length === 0) return undefined;
    const n = this.lastRange((candidate) => (this.ranges[candidate] as IndexRange)[0] <= index);
    const [first, last, step] = this.ranges[n] as IndexRange;
    if (index < first || index > last || (index - first) % step !== 0) return undefined;
    return (this.offsets[n] as number) + (index - first) / step;
  }

  /** The positions of those of `selection`'s indices that the job has, as ascending ranges. */
  spansIn(selection: readonly IndexRange[]): IndexRange[] {
    const spans: IndexRange[] = [];
    burn(PRICES.member * (selection.length + this.ranges.length));
    for (const selected of selection) {
      let n = this.lastRange((candidate) => (this.ranges[candidate] as IndexRange)[0] <= selected[0]);
      for (let own = this.ranges[n]; own && own[0] <= selected[1]; own = this.ranges[++n]) {
        const common = intersect(own, selected);
        if (common)
          spans.push([this.positionOf(common[0]) as number, this.positionOf(common[1]) as number, common[2] / own[2]]);
      }
    }
    return spans;
  }

  *positionsIn(selection: readonly IndexRange[]): Generator<number> {
    for (const [first, last, step] of this.spansIn(selection))
      for (let position = first; position <= last; position += step) yield position;
  }

  private lastRange(startsEarlyEnough: (n: number) => boolean): number {
    let low = 0;
    let high = this.ranges.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (startsEarlyEnough(middle)) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
