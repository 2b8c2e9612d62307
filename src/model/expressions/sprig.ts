import { createHash } from "node:crypto";
import { fail } from "../base/refusal.ts";
import { spend } from "./budget.ts";
import { FUNCTIONS, roundHalfAway } from "./functions.ts";
import { contains, divisor, type Operation, table } from "./operators.ts";
import * as strings from "./strings.ts";
import { formatTime, parseGoDuration, parseTime, timeAt } from "./time.ts";
import {
  bool,
  entries,
  equal,
  int,
  isNil,
  join,
  list,
  member,
  range,
  str,
  time,
  toFloat,
  toInt,
  toText,
  typeOf,
} from "./values.ts";

/** Sprig's functions take their subject last, and count what is not a number as 0. */

const whole = (value: unknown): number =>
  typeof value === "number" || /^[+-]?\d+(\.0*)?$/.test(toText(value)) ? toInt(Number(value)) : Number(value === true);
const real = (value: unknown): number =>
  toFloat(
    typeof value === "object" || !Number.isFinite(Number(toText(value))) ? Number(value === true) : Number(value),
  );

function fold(read: (value: unknown) => number, combine: (a: number, b: number) => number): Operation {
  return (first, ...rest) => rest.map(read).reduce(combine, read(first));
}

function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return typeOf(value) === "map" ? entries(value).length === 0 : !value;
}

const digest =
  (algorithm: string): Operation =>
  (text) =>
    createHash(algorithm).update(str(text)).digest("hex");

const builtIn = (name: string): Operation => FUNCTIONS.get(name) as Operation;

function indent(width: unknown, text: unknown): string {
  const pad = strings.repeat(" ", int(width));
  return pad + strings.replace(str(text), "\n", `\n${pad}`);
}

function findAll(pattern: unknown, text: unknown, limit: unknown): string[] {
  const found: string[] = [];
  for (const { group } of strings.matchesOf(str(pattern), str(text))) {
    if (found.length === int(limit)) break;
    found.push(group("0"));
  }
  return found;
}

function replaceAll(pattern: unknown, text: unknown, by: (match: strings.Match) => string): string {
  return join(strings.around(str(pattern), str(text), -1, by));
}

function quoteEach(quote: (text: string) => string): Operation {
  return (...values) =>
    join(
      values.filter((value) => !isNil(value)).map((value) => quote(toText(value))),
      " ",
    );
}

function toDate(layout: unknown, text: unknown): Date {
  const known = /^2006-01-02([T ]15:04:05(Z07:00|Z|-07:00)?)?$/.test(str(layout));
  return known ? parseTime(str(text)) : fail("sprig.toDate takes only RFC 3339's layout, or the start of it");
}

const date: Operation = (layout, at) => formatTime(typeof at === "number" ? timeAt(at * 1000) : time(at), str(layout));
const base = (path: unknown): string => strings.split(str(path), "/").findLast(Boolean) ?? (path ? "/" : ".");

function title(text: unknown): string {
  spend(str(text).length / 4);
  return str(text).replace(/(?<![\p{L}\d_])\p{Ll}/gu, (letter) => letter.toUpperCase());
}

function nospace(text: unknown): string {
  spend(str(text).length / 2);
  return str(text).replace(/\s+/g, "");
}

export const SPRIG = table({
  ...Object.fromEntries(
    ["upper", "lower", "first", "last", "reverse", "uniq", "concat", "keys", "values", "toJson"].map((name) => [
      name,
      builtIn(name),
    ]),
  ),
  toRawJson: builtIn("toJson"),
  toPrettyJson: builtIn("toJSON"),
  fromJson: builtIn("fromJSON"),
  b64enc: builtIn("toBase64"),
  b64dec: builtIn("fromBase64"),
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  toString: (value: unknown) => toText(value),
  toStrings: (items) => list(items).map(toText),
  int: whole,
  int64: whole,
  atoi: whole,
  float64: real,

  add: fold(whole, (a, b) => a + b),
  add1: (n) => whole(n) + 1,
  sub: fold(whole, (a, b) => a - b),
  mul: fold(whole, (a, b) => a * b),
  div: fold(whole, (a, b) => Math.trunc(a / divisor(b))),
  mod: fold(whole, (a, b) => a % divisor(b)),
  min: fold(whole, (a, b) => Math.min(a, b)),
  max: fold(whole, (a, b) => Math.max(a, b)),
  addf: fold(real, (a, b) => a + b),
  subf: fold(real, (a, b) => a - b),
  mulf: fold(real, (a, b) => a * b),
  divf: fold(real, (a, b) => a / divisor(b)),
  minf: fold(real, (a, b) => Math.min(a, b)),
  maxf: fold(real, (a, b) => Math.max(a, b)),
  floor: (n) => Math.floor(real(n)),
  ceil: (n) => Math.ceil(real(n)),
  round: (n, places) => roundHalfAway(real(n) * 10 ** int(places)) / 10 ** int(places),
  until: (end) => range(0, int(end), Math.sign(int(end))),
  untilStep: (start, end, step) => range(int(start), int(end), int(step)),

  trim: (text) => str(text).trim(),
  trimAll: (cut, text) => strings.trimAll(str(text), str(cut)),
  trimPrefix: (prefix, text) => strings.trimPrefix(str(text), str(prefix)),
  trimSuffix: (suffix, text) => strings.trimSuffix(str(text), str(suffix)),
  title,
  nospace,
  trunc: (count, text) => (int(count) < 0 ? str(text).slice(int(count)) : str(text).slice(0, int(count))),
  substr: (start, end, text) => str(text).slice(Math.max(0, int(start)), int(end) < 0 ? undefined : int(end)),
  repeat: (times, text) => strings.repeat(str(text), int(times)),
  replace: (old, by, text) => strings.replace(str(text), str(old), str(by)),
  contains: (part, text) => strings.indexOf(str(text), str(part)) >= 0,
  hasPrefix: (prefix, text) => str(text).startsWith(str(prefix)),
  hasSuffix: (suffix, text) => str(text).endsWith(str(suffix)),
  quote: quoteEach((text) => JSON.stringify(text)),
  squote: quoteEach((text) => `'${text}'`),
  cat: quoteEach((text) => text),
  indent,
  nindent: (width, text) => `\n${indent(width, text)}`,
  splitList: (separator, text) => strings.split(str(text), str(separator)),
  split: (separator, text) =>
    Object.fromEntries(strings.split(str(text), str(separator)).map((part, index) => [`_${index}`, part])),
  join: (separator, items) => join(list(items).map(toText), str(separator)),
  base,
  ext: (path) => (base(path).includes(".") ? base(path).slice(base(path).lastIndexOf(".")) : ""),

  regexMatch: (pattern, text) => strings.matches(str(pattern), str(text)),
  regexFind: (pattern, text) => findAll(pattern, text, 1)[0] ?? "",
  regexFindAll: findAll,
  regexSplit: (pattern, text, limit) => (limit === 0 ? [] : strings.around(str(pattern), str(text), int(limit) - 1)),
  regexReplaceAll: (pattern, text, by) => replaceAll(pattern, text, (match) => strings.expand(str(by), match)),
  regexReplaceAllLiteral: (pattern, text, by) => replaceAll(pattern, text, () => str(by)),

  default: (fallback, value = null) => (isEmpty(value) ? fallback : value),
  empty: isEmpty,
  coalesce: (...values) => values.find((value) => !isEmpty(value)),
  ternary: (yes, no, test) => (bool(test) ? yes : no),
  fail: (message) => fail(str(message).slice(0, 1000)),

  list: (...items) => items,
  rest: (items) => list(items).slice(1),
  initial: (items) => list(items).slice(0, -1),
  append: (items, item) => [...list(items), item],
  prepend: (items, item) => [item, ...list(items)],
  has: (item, items) => contains(items, item),
  without: (items, ...unwanted) => list(items).filter((item) => !list(unwanted).some((other) => equal(item, other))),
  compact: (items) => list(items).filter((item) => !isEmpty(item)),
  slice: (items, from = 0, to = list(items).length) => list(items).slice(int(from), int(to)),
  sortAlpha: (items) => builtIn("sort")(list(items).map(toText)),
  dict: (...flat) => Object.fromEntries(range(0, flat.length, 2).map((at) => [toText(flat[at]), flat[at + 1] ?? ""])),
  get: (map, key) => member(map, str(key)) ?? "",
  hasKey: (map, key) => member(map, str(key)) !== undefined,

  date,
  dateInZone: (layout, at, zone) => (zone === "UTC" ? date(layout, at) : fail("sprig.dateInZone takes only UTC")),
  dateModify: (change, at) => timeAt(time(at).getTime() + parseGoDuration(str(change))),
  unixEpoch: (at) => String(Math.floor(time(at).getTime() / 1000)),
  toDate,
});

/** A restarted server must come to the same value. */
export const UNREPEATABLE =
  /^sprig\.(rand\w+|uuidv4|shuffle|env|expandenv|getHostByName|gen\w+|bcrypt|htpasswd|encryptAES)$/;
