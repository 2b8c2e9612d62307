import { burn } from "../base/fuel.ts";
import { fail } from "../base/refusal.ts";
import { deeper, spend, spendOnText } from "./budget.ts";
import { Duration, parseTime, partOfTime, rfc3339 } from "./time.ts";

/** Values are JSON, times, durations and lazy maps. Null and undefined are both the language's `nil`. */

/** A map whose members are worked out on demand. Undefined is an absent member. */
export class Lazy {
  constructor(
    readonly get: (key: string) => unknown,
    /** Lets it stand as text too. */
    readonly toText?: () => string,
    /** Lets expressions take it whole, as in `toJson(inputs.parameters)`. */
    readonly keys?: () => string[],
  ) {}
}

type Plain = Record<string, unknown>;

export const isNil = (value: unknown): value is null | undefined => value === null || value === undefined;

export function typeOf(value: unknown): string {
  if (isNil(value)) return "nil";
  if (Array.isArray(value)) return "array";
  if (value instanceof Date) return "time";
  if (value instanceof Duration) return "duration";
  if (typeof value === "number") return Number.isInteger(value) ? "int" : "float";
  return typeof value === "boolean" ? "bool" : typeof value === "string" ? "string" : "map";
}

export function describe(value: unknown): string {
  if (typeof value === "string") return `the string ${JSON.stringify(value.slice(0, 60))}`;
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  return isNil(value) ? "nil" : `${Array.isArray(value) ? "an" : "a"} ${typeOf(value)}`;
}

export function mismatch(wanted: string, value: unknown): never {
  return fail(`expected ${wanted}, but found ${describe(value)}`);
}

export function str(value: unknown): string {
  const text = value instanceof Lazy ? value.toText?.() : value instanceof Date ? rfc3339(value) : value;
  if (typeof text !== "string") return mismatch("a string", value);
  spendOnText(text.length);
  return text;
}

export const num = (value: unknown): number => (typeof value === "number" ? value : mismatch("a number", value));
export const bool = (value: unknown): boolean =>
  typeof value === "boolean" ? value : mismatch("true or false", value);
export const int = (value: unknown): number =>
  Number.isSafeInteger(value) ? (value as number) : mismatch("a whole number", value);
export const time = (value: unknown): Date => (value instanceof Date ? value : parseTime(str(value)));

export function list(value: unknown): unknown[] {
  if (!Array.isArray(value)) return mismatch("an array", value);
  spend(value.length);
  return value;
}

/** In the order of their keys, as Go writes a map. */
export function entries(value: unknown): [string, unknown][] {
  if (typeOf(value) !== "map") mismatch("a map", value);
  const keys = value instanceof Lazy ? value.keys?.() : Object.keys(value as Plain);
  if (!keys) return fail("it takes a whole group of values: name one of them");
  spend(keys.length * 4);
  return keys.toSorted().map((key) => [key, member(value, key)]);
}

/** Own members only, so that nothing of JavaScript's can be reached. */
export function member(value: unknown, key: string): unknown {
  spendOnText(key.length);
  if (value instanceof Lazy) return value.get(key);
  if (value instanceof Date) return partOfTime(value, key);
  return typeOf(value) === "map" && Object.hasOwn(value as Plain, key) ? (value as Plain)[key] : undefined;
}

export function join(texts: string[], separator = ""): string {
  spendOnText(texts.reduce((length, text) => length + text.length + separator.length, 0));
  return texts.join(separator);
}

export function toJson(value: unknown, depth = 0): string {
  spend(4);
  if (value instanceof Lazy && !value.keys && value.toText) return str(value);
  if (Array.isArray(value)) {
    const items = value.map((item) => toJson(item, deeper(depth)));
    return `[${join(items, ",")}]`;
  }
  if (typeOf(value) === "map") {
    const pairs = entries(value).map(([key, item]) => `${JSON.stringify(key)}:${toJson(item, deeper(depth))}`);
    return `{${join(pairs, ",")}}`;
  }
  if (value instanceof Duration) return String(value.ms * 1e6);
  return JSON.stringify(typeof value === "string" || value instanceof Date ? str(value) : (value ?? null));
}

const STRING_OR_NUMBER = /"(?:[^"\\]+|\\.)*"?|[-\d][\d.eE+-]*/g;

/** A whole number that a double would round becomes a string, so that an id keeps its digits. */
export function fromJson(text: string): unknown {
  spend(text.length / 16);
  burn(text.length);
  const isRounded = (token: string): boolean => /^-?[1-9]\d*$/.test(token) && !Number.isSafeInteger(Number(token));
  try {
    if (!/\d{16}/.test(text)) return JSON.parse(text);
    return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${token}"` : token)));
  } catch {
    return mismatch("JSON", text);
  }
}

export function toText(value: unknown): string {
  if (typeof value === "string" || value instanceof Date || (value instanceof Lazy && value.toText)) return str(value);
  return value instanceof Duration ? value.toString() : toJson(value);
}

export function equal(a: unknown, b: unknown): boolean {
  if (typeOf(a) !== typeOf(b)) return false;
  if (typeof a === "string") return str(a) === b;
  if (a instanceof Date) return compare(a, b) === 0;
  return isNil(a) || a === b || (typeof a === "object" && toJson(a) === toJson(b));
}

export function compare(a: unknown, b: unknown): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  if (typeof a === "string" && typeof b === "string") return str(a) < b ? -1 : Number(a > b);
  if (a instanceof Date && b instanceof Date) return a.getTime() - b.getTime();
  if (a instanceof Duration && b instanceof Duration) return a.ms - b.ms;
  return fail(`cannot compare ${describe(a)} with ${describe(b)}`);
}

export function toFloat(value: unknown): number {
  if (typeof value === "number") return value;
  const text = typeof value === "string" && value.length <= 400 ? value : "";
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : mismatch("a number", value);
}

export function toInt(value: unknown): number {
  if (typeof value === "string" && !/^[+-]?\d+$/.test(str(value))) mismatch("a whole number", value);
  return int(Math.trunc(toFloat(value)));
}

/** The numbers from `start` that come before `end`. */
export function range(start: number, end: number, step = 1): number[] {
  const length = step === 0 ? 0 : Math.max(0, Math.ceil((end - start) / step));
  spend(length);
  const numbers = new Array<number>(length);
  for (let index = 0; index < length; index++) numbers[index] = start + index * step;
  return numbers;
}
