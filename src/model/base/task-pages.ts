import type { JobId } from "./ids.ts";
import { countIndices, type IndexRange } from "./ranges.ts";
import { refuse } from "./refusal.ts";

/**
 * A page holds one code for each task, and is stored as runs: "3s1f2r" is 3 succeeded, 1 failed, 2 running. A final "*"
 * repeats the runs to the page's end, as after a cancel of every second task: "1c1p*".
 */

export const TASKS_PER_PAGE = 1024;

/** A code is a place in this list, so that a fresh array of zeros is all pending. */
export const PAGE_STATES = ["pending", "running", "succeeded", "failed", "cancelled"] as const;

export type PageState = (typeof PAGE_STATES)[number];

const LETTERS = "prsfc";

export function pageLength(taskCount: number, page: number): number {
  return Math.min(TASKS_PER_PAGE, taskCount - page * TASKS_PER_PAGE);
}

/** About how many tasks there are, at most, in the pages of those with these indices. */
export function reachOf(ranges: readonly IndexRange[]): number {
  const reaches = ranges.map((range) =>
    Math.min(countIndices([range]) * TASKS_PER_PAGE, range[1] - range[0] + TASKS_PER_PAGE),
  );
  return reaches.reduce((total, reach) => total + reach, 0);
}

export const TOO_MANY_TO_CANCEL = refuse(
  "over_limit",
  "that is too many tasks or ranges to cancel at once; name fewer jobs or ranges",
);

/** A run takes at most two characters for each of its tasks. */
const scratch = Buffer.alloc(2 * TASKS_PER_PAGE);
const ZERO = "0".charCodeAt(0);

const LONGEST_PERIOD = 64;

export function encodePage(codes: Uint8Array): string {
  const repeatsAfter = (period: number): boolean =>
    Buffer.compare(codes.subarray(period), codes.subarray(0, -period)) === 0;
  const first = codes[0] as number;
  if (repeatsAfter(1)) return `${codes.length}${LETTERS[first]}`;
  // A pattern is longer than its first run, which rules out at once the page of an array that is working its way through.
  let period = 2;
  while (period <= LONGEST_PERIOD && codes[period - 1] === first) period++;
  for (; period <= Math.min(LONGEST_PERIOD, codes.length / 4); period++) {
    if (codes[period] === first && codes.at(-1) === codes.at(-1 - period) && repeatsAfter(period))
      return `${encodeRuns(codes.subarray(0, period))}*`;
  }
  return encodeRuns(codes);
}

/** It works on bytes, as one request may change ten thousand pages. */
function encodeRuns(codes: Uint8Array): string {
  let length = 0;
  for (let start = 0, end = 1; start < codes.length; start = end++) {
    while (end < codes.length && codes[end] === codes[start]) end++;
    if (end - start < 10) scratch[length++] = ZERO + end - start;
    else length += scratch.write(`${end - start}`, length);
    scratch[length++] = LETTERS.charCodeAt(codes[start] as number);
  }
  return scratch.toString("latin1", 0, length);
}

export function decodePage(text: string, length: number): Uint8Array {
  const codes = new Uint8Array(length);
  for (let at = 0, start = 0, run = 0; at < text.length; at++) {
    const digit = text.charCodeAt(at) - ZERO;
    if (text[at] === "*") for (; start < length; start *= 2) codes.copyWithin(start, 0, start);
    else if (digit < 10) run = 10 * run + digit;
    else for (const code = LETTERS.indexOf(text[at] as string); run > 0; run--) codes[start++] = code;
  }
  return codes;
}

export interface Tries {
  attempts: number;
  failures: number;
  losses: number;
}

/** The states of up to `TASKS_PER_PAGE` consecutive tasks. A page that was never stored is all pending. */
export interface TaskPageRecord {
  job: JobId;
  page: number;
  /** As `encodePage` writes them. */
  states: string;
  /** By position, for tasks that may run again: attempts so far, and how many of them failed or were lost. */
  tries: Record<number, Tries>;
}
