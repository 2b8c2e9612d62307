import { fail } from "../base/refusal.ts";
import { deeper, spend } from "./budget.ts";
import { type Expression, parse } from "./parse.ts";
import { endOfString, matchAt } from "./tokens.ts";
import { entries, int, list, member, range, typeOf } from "./values.ts";

/** Evaluates a filter or a subscript, in which `@` is the item. */
type Evaluate = (expression: Expression, item: unknown) => unknown;

interface Selector {
  /** It names one value. A path of only such gives that value, and any other gives an array. */
  single: boolean;
  select: (value: unknown) => unknown[];
}

const NAME = /[^.[\s]+/y;

function children(value: unknown): unknown[] {
  return Array.isArray(value) ? list(value) : typeOf(value) === "map" ? entries(value).map(([, child]) => child) : [];
}

function descendants(value: unknown, depth = 0): unknown[] {
  return list([value, ...children(value).flatMap((child) => descendants(child, deeper(depth)))]);
}

function byKeys(keys: unknown[]): Selector {
  const at = (value: unknown, key: unknown): unknown => {
    if (typeof key !== "string") return Array.isArray(value) ? value.at(int(key)) : undefined;
    return key === "length" && Array.isArray(value) ? value.length : member(value, key);
  };
  const select = (value: unknown): unknown[] => list(keys).map((key) => at(value, key));
  return { single: keys.length === 1, select: (value) => select(value).filter((found) => found !== undefined) };
}

function bracketed(inside: string, evaluate: Evaluate): Selector {
  if (inside === "*") return { single: false, select: children };
  if (inside.startsWith("?")) {
    const filter = parse(inside.slice(1), "expr");
    const passes = (child: unknown): boolean => (evaluate(filter, child) ?? false) !== false;
    return { single: false, select: (value) => children(value).filter(passes) };
  }
  const [isSlice, from, to, step] = /^(-?\d+)?:(-?\d+)?(?::([1-9]\d{0,8})?)?$/.exec(inside) ?? [];
  if (!isSlice) return byKeys(list(evaluate(parse(`[${inside}]`, "expr"), null)));
  const select = (value: unknown): unknown[] => {
    const items = Array.isArray(value) ? list(value).slice(Number(from ?? 0), Number(to ?? value.length)) : [];
    return range(0, items.length, Number(step ?? 1)).map((index) => items[index]);
  };
  return { single: false, select };
}

function endOfBrackets(path: string, start: number): number {
  let depth = 0;
  for (let at = start; at >= start && at < path.length; at++) {
    if (path[at] === "'" || path[at] === '"') at = endOfString(path, at) - 1;
    else if (path[at] === "[") depth++;
    else if (path[at] === "]" && --depth === 0) return at;
    if (at < 0) break;
  }
  return fail("a JSON path has no closing bracket");
}

function* selectorsOf(path: string, evaluate: Evaluate): Generator<Selector> {
  const refuse = (): never => fail(`"${path.slice(0, 100)}" is not a JSON path such as $.items[0].name`);
  for (let at = path.startsWith("$") ? 1 : refuse(); at < path.length; ) {
    const dots = matchAt(/\.{0,2}/y, path, at) as string;
    if (dots === "..") yield { single: false, select: (value) => descendants(value) };
    at += dots.length;
    if (path[at] === "[") {
      const end = endOfBrackets(path, at);
      yield bracketed(path.slice(at + 1, end).trim(), evaluate);
      at = end + 1;
    } else {
      const name = (dots && matchAt(NAME, path, at)) || refuse();
      yield name === "*" ? bracketed(name, evaluate) : byKeys([name]);
      at += name.length;
    }
  }
}

export function jsonpath(document: unknown, path: string, evaluate: Evaluate): unknown {
  let [found, single] = [[document], true];
  for (const selector of selectorsOf(path.trim(), evaluate)) {
    spend(1 + found.length);
    found = found.flatMap(selector.select);
    single &&= selector.single;
  }
  if (!single) return found;
  return found.length > 0 ? found[0] : fail(`the JSON has nothing at ${path.slice(0, 100)}`);
}
