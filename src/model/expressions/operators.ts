import { fail } from "../base/refusal.ts";
import { characters, indexOf, matches } from "./strings.ts";
import { Duration, timeAt } from "./time.ts";
import { bool, compare, describe, equal, int, isNil, join, list, member, num, range, str, typeOf } from "./values.ts";

/** A function's `length` is how many arguments it needs. */
export type Operation = (...values: unknown[]) => unknown;

export const table = <T = Operation>(operations: Record<string, T>): Map<string, T> =>
  new Map(Object.entries(operations));

function add(a: unknown, b: unknown): unknown {
  if (typeof a === "number" && typeof b === "number") return a + b;
  if (typeof a === "string" && typeof b === "string") return join([a, b]);
  if (a instanceof Date && b instanceof Duration) return timeAt(a.getTime() + b.ms);
  if (a instanceof Duration && b instanceof Duration) return new Duration(a.ms + b.ms);
  return fail(`cannot add ${describe(a)} and ${describe(b)}`);
}

function subtract(a: unknown, b: unknown): unknown {
  if (a instanceof Date && b instanceof Date) return new Duration(a.getTime() - b.getTime());
  return b instanceof Duration ? add(a, new Duration(-b.ms)) : num(a) - num(b);
}

function multiply(a: unknown, b: unknown): unknown {
  if (a instanceof Duration) return new Duration(a.ms * num(b));
  return b instanceof Duration ? new Duration(num(a) * b.ms) : num(a) * num(b);
}

export const divisor = (n: number): number => n || fail("it divides by zero");

function slice(whole: unknown, from: unknown, to: unknown): unknown {
  const bounds = [int(from), isNil(to) ? undefined : int(to)] as const;
  if (typeof whole !== "string") return list(whole).slice(...bounds);
  return characters(whole)
    .slice(...bounds)
    .join("");
}

export function contains(whole: unknown, part: unknown): boolean {
  if (typeOf(whole) === "map") return member(whole, str(part)) !== undefined;
  return list(whole ?? []).some((item) => equal(item, part));
}

/** A member of nil is nil, so that a skipped step's outputs are. */
export function subscript(whole: unknown, key: unknown): unknown {
  if (isNil(whole)) return null;
  if (!Array.isArray(whole)) {
    return typeof whole === "object" ? member(whole, str(key)) : fail(`${describe(whole)} has no members`);
  }
  const index = int(key);
  return index < whole.length && index >= -whole.length ? whole.at(index) : fail(`the array has no item ${index}`);
}

/** Those that evaluate all of their operands. */
export const OPERATORS = table({
  "+": add,
  "-": subtract,
  "*": multiply,
  "/": (a, b) => num(a) / divisor(num(b)),
  "%": (a, b) => num(a) % divisor(num(b)),
  "**": (a, b) => num(a) ** num(b),
  "==": equal,
  "!=": (a, b) => !equal(a, b),
  "<": (a, b) => compare(a, b) < 0,
  "<=": (a, b) => compare(a, b) <= 0,
  ">": (a, b) => compare(a, b) > 0,
  ">=": (a, b) => compare(a, b) >= 0,
  "!": (a) => !bool(a),
  "..": (a, b) => range(int(a), int(b) + 1),
  "[:]": slice,
  in: (a, b) => contains(b, a),
  matches: (a, b) => matches(str(b), str(a)),
  contains: (a, b) => indexOf(str(a), str(b)) >= 0,
  startsWith: (a, b) => str(a).startsWith(str(b)),
  endsWith: (a, b) => str(a).endsWith(str(b)),
});
