import { RE2JS } from "re2js";
import { burn } from "../base/fuel.ts";
import { fail } from "../base/refusal.ts";
import { cached, spend, spendOnce, spendOnText } from "./budget.ts";
import { join } from "./values.ts";

/** What can be done to strings that might take more time or memory than the strings do. */

const LONGEST_PATTERN = 1_000;
const LARGEST_PROGRAM = 5_000;
const LONGEST_LINEAR_SEARCH = 250;

const compile = cached(LONGEST_PATTERN * 8, (pattern): RE2JS => {
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(pattern);
  } catch (error) {
    return fail((error as Error).message);
  }
  return compiled.programSize() > LARGEST_PROGRAM ? fail("a regular expression repeats too much") : compiled;
});

const REPEAT = /(\)?)\{(\d+),?(\d*)\}/g;
const WIDE_RANGE = /-(?:\\x\{|[\u0100-\uffff])/g;

/** From the text alone, since the work is done before the program's size is known. Folding a range's case visits all of it. */
function priceOfCompiling(pattern: string): number {
  let [size, copies] = [pattern.length, 1];
  for (const [, group, least, most] of pattern.matchAll(REPEAT)) {
    const count = Math.min(1000, Math.max(1, Number(least), Number(most)));
    if (group) copies = Math.min(1000, copies * count);
    else size += count;
  }
  const folded = /\(\?[a-zU]*i/.test(pattern) ? (pattern.match(WIDE_RANGE)?.length ?? 0) : 0;
  return 1_000 + 20 * size * copies + 150_000 * folded;
}

export interface Match {
  start: number;
  end: number;
  group: (name: string) => string;
}

/** Each search is linear in the rest of the text, and is paid for as if it took that long. */
export function* matchesOf(pattern: string, text: string): Generator<Match> {
  if (pattern.length > LONGEST_PATTERN) fail(`a regular expression has more than ${LONGEST_PATTERN} characters`);
  spendOnce(pattern, priceOfCompiling);
  const compiled = compile(pattern);
  burn(10 * compiled.programSize());
  const matcher = compiled.matcher(text);
  const group = (name: string): string => {
    if (/^\d+$/.test(name)) return Number(name) <= matcher.groupCount() ? (matcher.group(Number(name)) ?? "") : "";
    return Object.hasOwn(compiled.namedGroups(), name) ? (matcher.group(name) ?? "") : "";
  };
  for (let last = -1; ; last = matcher.end()) {
    spend(compiled.programSize() * (4 + (text.length - last) / 8));
    if (!matcher.find()) return;
    // As in Go, an empty match does not count next to the one before.
    if (matcher.end() > last) yield { start: matcher.start(), end: matcher.end(), group };
  }
}

export function matches(pattern: string, text: string): boolean {
  return !matchesOf(pattern, text).next().done;
}

/** The text around the first `limit` matches, with what `between` makes of each. A negative limit is none. */
export function around(pattern: string, text: string, limit: number, between?: (match: Match) => string): string[] {
  const parts: string[] = [];
  let [from, left] = [0, limit];
  for (const match of matchesOf(pattern, text)) {
    if (left-- === 0) break;
    parts.push(text.slice(from, match.start), ...(between ? [between(match)] : []));
    from = match.end;
  }
  return [...parts, text.slice(from)];
}

export function expand(replacement: string, { group }: Match): string {
  spendOnText(replacement.length);
  return replacement.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
    const text = (bare ?? braced) ? group((bare ?? braced) as string) : "$";
    spend(1 + text.length / 4);
    return text;
  });
}

export function characters(text: string): string[] {
  spend(text.length / 4);
  return [...text];
}

/** A search is linear only for a part that is short. */
export function indexOf(text: string, part: string): number {
  spendOnSearch(text, part);
  return text.indexOf(part);
}

function spendOnSearch(text: string, part: string): void {
  if (part.length > LONGEST_LINEAR_SEARCH) spend((Math.max(0, text.length - part.length) * part.length) / 200);
}

/** At most `limit` parts, of which the last is the rest. A negative limit is none. */
export function split(text: string, separator: string, limit = -1): string[] {
  spendOnSearch(text, separator);
  const parts = separator === "" ? characters(text) : text.split(separator);
  spend(parts.length);
  if (limit < 0 || limit >= parts.length) return parts;
  return limit === 0 ? [] : [...parts.slice(0, limit - 1), parts.slice(limit - 1).join(separator)];
}

export function replace(text: string, old: string, replacement: string, times = -1): string {
  const parts = split(text, old, times < 0 ? -1 : times + 1);
  return join(old === "" && times < 0 ? ["", ...parts, ""] : parts, replacement);
}

export function repeat(text: string, times: number): string {
  if (times < 0) fail("a text cannot be repeated a negative number of times");
  spendOnText(text.length * times);
  return text.repeat(times);
}

export function trimAll(text: string, cut: string): string {
  const [all, unwanted] = [characters(text), new Set(characters(cut))];
  const kept = (character: string): boolean => !unwanted.has(character);
  return all.slice(all.findIndex(kept), all.findLastIndex(kept) + 1).join("");
}

export const trimPrefix = (text: string, prefix: string): string =>
  text.startsWith(prefix) ? text.slice(prefix.length) : text;
export const trimSuffix = (text: string, suffix: string): string =>
  text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text;

export const toBase64 = (text: string): string => Buffer.from(text).toString("base64");

export function fromBase64(text: string): string {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text.replace(/[\r\n]/g, "") ? bytes.toString() : fail("the text is not base64");
}

const RADIX: Record<string, number> = { d: 10, v: 10, x: 16, X: 16, o: 8, b: 2 };

/** Go's Sprintf, for one whole number. */
export function formatInteger(format: string, n: number): string {
  spend(format.length / 8);
  burn(format === "%d" ? 4 : 40 + format.length);
  if (format === "%d") return String(n);
  const refuse = (): never => fail(`the format "${format.slice(0, 100)}" must hold one number, such as %d or %02X`);
  let used = 0;
  const verb = /%(?:%|([-+ 0]{0,4})([1-9]\d?)?(?:\.(\d\d?))?([dvxXob]))?/g;
  const text = format.replace(verb, (all, flags: string, width = 0, precision?: string, letter?: string) => {
    if (all === "%%") return "%";
    if (!letter || used++ > 0) return refuse();
    const sign = n < 0 ? "-" : flags.includes("+") ? "+" : flags.includes(" ") ? " " : "";
    const zeros = precision ?? (flags.includes("0") && !flags.includes("-") ? width - sign.length : 0);
    const digits = Math.abs(n).toString(RADIX[letter]).padStart(Number(zeros), "0");
    const number = sign + (letter === "X" ? digits.toUpperCase() : digits);
    return flags.includes("-") ? number.padEnd(width) : number.padStart(width);
  });
  return used === 1 ? text : refuse();
}
