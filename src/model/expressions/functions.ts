import { burn } from "../base/fuel.ts";
import { fail } from "../base/refusal.ts";
import { deeper, spend } from "./budget.ts";
import { OPERATORS, type Operation, subscript, table } from "./operators.ts";
import * as strings from "./strings.ts";
import { Duration, dayOfYear, formatTime, parseGoDuration, timeAt } from "./time.ts";
import {
  bool,
  compare,
  entries,
  fromJson,
  int,
  isNil,
  join,
  list,
  mismatch,
  num,
  str,
  time,
  toFloat,
  toInt,
  toJson,
  toText,
  typeOf,
} from "./values.ts";

/** The expr language's own functions, and those that Argo adds. */

function flatten(items: unknown, depth = 0): unknown[] {
  burn(8 * list(items).length);
  return list((items as unknown[]).flatMap((item) => (Array.isArray(item) ? flatten(item, deeper(depth)) : [item])));
}

const numbers = (values: unknown[]): number[] => {
  const all = flatten(values).map(num);
  return all.length > 0 ? all : fail("there are no numbers");
};
const sum = (all: number[]): number => all.reduce((total, n) => total + n, 0);

export const roundHalfAway = (n: number): number => Math.sign(n) * Math.round(Math.abs(n));

function length(value: unknown): number {
  if (typeof value === "string") return strings.characters(value).length;
  return Array.isArray(value) ? value.length : entries(value).length;
}

function sortBy(items: unknown[], keys: unknown[], order: unknown): unknown[] {
  const sign = order === "desc" ? -1 : (order ?? "asc") === "asc" ? 1 : mismatch("asc or desc", order);
  spend(items.length * Math.log2(items.length + 1));
  return [...items.keys()].sort((a, b) => sign * compare(keys[a], keys[b])).map((index) => items[index]);
}

function median(...values: unknown[]): number {
  const all = numbers(values);
  const sorted = sortBy(all, all, "asc");
  return (num(sorted[(all.length - 1) >> 1]) + num(sorted[all.length >> 1])) / 2;
}

function get(whole: unknown, key: unknown): unknown {
  return Array.isArray(whole) ? whole.at(int(key)) : subscript(whole, key);
}

export const FUNCTIONS = table({
  asBool: (value) => value === "true" || (value !== "false" && bool(value)),
  asInt: toInt,
  int: toInt,
  asFloat: toFloat,
  float: toFloat,
  string: toText,
  type: typeOf,
  toJson: (value) => toJson(value),
  toJSON: (value) => JSON.stringify(JSON.parse(toJson(value)), null, 2),
  fromJSON: (text) => fromJson(str(text)),
  toBase64: (text) => strings.toBase64(str(text)),
  fromBase64: (text) => strings.fromBase64(str(text)),
  duration: (text) => new Duration(parseGoDuration(str(text))),
  date: (text, ...layout) => (layout.length > 0 ? fail("date takes only RFC 3339, and no layout") : time(text)),

  abs: (n) => Math.abs(num(n)),
  ceil: (n) => Math.ceil(num(n)),
  floor: (n) => Math.floor(num(n)),
  round: (n) => roundHalfAway(num(n)),
  min: (...values) => numbers(values).reduce((a, b) => Math.min(a, b)),
  max: (...values) => numbers(values).reduce((a, b) => Math.max(a, b)),
  mean: (...values) => sum(numbers(values)) / numbers(values).length,
  median,

  trim: (text, cut = null) => (isNil(cut) ? str(text).trim() : strings.trimAll(str(text), str(cut))),
  trimPrefix: (text, prefix) => strings.trimPrefix(str(text), str(prefix)),
  trimSuffix: (text, suffix) => strings.trimSuffix(str(text), str(suffix)),
  upper: (text) => str(text).toUpperCase(),
  lower: (text) => str(text).toLowerCase(),
  split: (text, separator, limit = -1) => strings.split(str(text), str(separator), int(limit)),
  replace: (text, old, by, times = -1) => strings.replace(str(text), str(old), str(by), int(times)),
  repeat: (text, times) => strings.repeat(str(text), int(times)),
  indexOf: (text, part) => strings.indexOf(str(text), str(part)),
  hasPrefix: (text, prefix) => str(text).startsWith(str(prefix)),
  hasSuffix: (text, suffix) => str(text).endsWith(str(suffix)),
  join: (items, separator = "") => join(list(items).map(str), str(separator)),

  len: length,
  get,
  first: (items) => list(items)[0],
  last: (items) => list(items).at(-1),
  take: (items, count) => list(items).slice(0, int(count)),
  reverse: (items) => list(items).toReversed(),
  sort: (items, order = "asc") => sortBy(list(items), list(items), order),
  uniq: (items) => [...new Map(list(items).map((item) => [toJson(item), item])).values()],
  concat: (...lists) => lists.flatMap(list),
  flatten: (items) => flatten(items),
  keys: (map) => entries(map).map(([key]) => key),
  values: (map) => entries(map).map(([, value]) => value),
  toPairs: entries,
  fromPairs: (pairs) => Object.fromEntries(list(pairs).map((pair) => [toText(get(pair, 0)), get(pair, 1)])),
});

/** `each` evaluates the function's second argument for one item. */
type Each = (item: unknown, index: number, accumulator?: unknown) => unknown;
export type OverItems = (items: unknown[], each: Each, third: unknown) => unknown;

const test =
  (each: Each) =>
  (item: unknown, index: number): boolean =>
    bool(each(item, index));
const mapped = (items: unknown[], each: Each): unknown[] => items.map((item, index) => each(item, index));
const orNil = (index: number): number | null => (index < 0 ? null : index);

function groupBy(items: unknown[], each: Each): unknown {
  burn(16 * items.length);
  const groups = new Map<string, unknown[]>();
  for (const [index, key] of mapped(items, each).map(toText).entries()) {
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(items[index]);
  }
  return Object.fromEntries(groups);
}

function reduce(items: unknown[], each: Each, initial: unknown): unknown {
  const step = (accumulator: unknown, item: unknown, index: number): unknown => each(item, index, accumulator);
  if (initial !== undefined) return items.reduce(step, initial);
  return items.length > 0 ? items.reduce(step) : fail("an empty array cannot be reduced");
}

export const OVER_ITEMS = table<OverItems>({
  map: mapped,
  filter: (items, each) => items.filter(test(each)),
  all: (items, each) => items.every(test(each)),
  any: (items, each) => items.some(test(each)),
  none: (items, each) => !items.some(test(each)),
  one: (items, each) => items.filter(test(each)).length === 1,
  count: (items, each) => items.filter(test(each)).length,
  find: (items, each) => items.find(test(each)),
  findLast: (items, each) => items.findLast(test(each)),
  findIndex: (items, each) => orNil(items.findIndex(test(each))),
  findLastIndex: (items, each) => orNil(items.findLastIndex(test(each))),
  sum: (items, each) => sum(mapped(items, each).map(num)),
  sortBy: (items, each, order) => sortBy(items, mapped(items, each), order),
  groupBy,
  reduce,
});

const ms = (value: unknown): number => (value instanceof Duration ? value.ms : mismatch("a duration", value));

/** Of times and durations. */
export const METHODS = table({
  Format: (at, layout) => formatTime(time(at), str(layout)),
  UTC: time,
  Unix: (at) => Math.floor(time(at).getTime() / 1000),
  UnixMilli: (at) => time(at).getTime(),
  Year: (at) => time(at).getUTCFullYear(),
  Month: (at) => time(at).getUTCMonth() + 1,
  Day: (at) => time(at).getUTCDate(),
  YearDay: (at) => dayOfYear(time(at)),
  Weekday: (at) => time(at).getUTCDay(),
  Hour: (at) => time(at).getUTCHours(),
  Minute: (at) => time(at).getUTCMinutes(),
  Second: (at) => time(at).getUTCSeconds(),
  Before: (at, other) => time(at) < time(other),
  After: (at, other) => time(at) > time(other),
  Add: (at, span) => timeAt(time(at).getTime() + ms(span)),
  Sub: OPERATORS.get("-") as Operation,
  Hours: (span) => ms(span) / 36e5,
  Minutes: (span) => ms(span) / 6e4,
  Seconds: (span) => ms(span) / 1000,
  Milliseconds: ms,
});
