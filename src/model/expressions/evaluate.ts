import { BOUNDS, fail, spend, spendOnText } from "./budget.ts";
import { FUNCTIONS, METHODS, OVER_ITEMS } from "./functions.ts";
import { jsonpath } from "./jsonpath.ts";
import { OPERATORS, type Operation, subscript } from "./operators.ts";
import type { Expression } from "./parse.ts";
import { SPRIG, UNREPEATABLE } from "./sprig.ts";
import { bool, fromJson, Lazy, list, str, time, toText } from "./values.ts";

const isNow = (name: string): boolean => name === "now" || name === "sprig.now";

function bind(scope: Lazy, name: string, value: unknown): Lazy {
  return new Lazy((key) => (key === name ? value : scope.get(key)));
}

/** Throws for a function that does not exist, or that is given too little. */
export function checkCall({ kind, name, parts }: Expression): void {
  if (UNREPEATABLE.test(name)) fail(`${name} is not supported: it is random, or reads the server's environment`);
  const needed = kind === "method" ? METHODS.get(name)?.length : argumentsNeeded(name);
  if (needed === undefined) fail(`there is no ${kind === "method" ? "method" : "function"} ${name}`);
  if (parts.length < needed) fail(`${name} needs more arguments`);
}

function argumentsNeeded(name: string): number | undefined {
  if (OVER_ITEMS.has(name)) return name === "sum" || name === "count" ? 1 : 2;
  return isNow(name) ? 0 : name === "jsonpath" ? 2 : functionNamed(name)?.length;
}

function functionNamed(name: string): Operation | undefined {
  return name.startsWith("sprig.") ? SPRIG.get(name.slice("sprig.".length)) : FUNCTIONS.get(name);
}

function call(expression: Expression, scope: Lazy, depth: number): unknown {
  checkCall(expression);
  const { kind, name, parts } = expression;
  const part = (index: number, within = scope): unknown => evaluate(parts[index] as Expression, within, depth);
  const overItems = kind === "call" && OVER_ITEMS.get(name);
  if (overItems) {
    const each = (item: unknown, index: number, accumulator?: unknown): unknown =>
      parts[1] ? part(1, bind(bind(bind(scope, "#acc", accumulator), "#index", index), "#", item)) : item;
    return overItems(list(part(0)), each, parts[2] && part(2));
  }
  if (isNow(name)) return time(scope.get("now"));
  if (name === "jsonpath") {
    const inPath = (inner: Expression, item: unknown): unknown =>
      evaluate(inner, new Lazy((key) => (key === "#" ? item : undefined)), depth);
    return jsonpath(fromJson(str(part(0))), str(part(1)), inPath);
  }
  const operation = (kind === "method" ? METHODS.get(name) : functionNamed(name)) as Operation;
  if (parts.length > 1000) fail(`${name} has too many arguments`);
  return operation(...parts.map((_, index) => part(index)));
}

function compute(expression: Expression, scope: Lazy, depth: number): unknown {
  const { kind, name, parts } = expression;
  const part = (index: number, within = scope): unknown => evaluate(parts[index] as Expression, within, depth);
  const all = (): unknown[] => parts.map((_, index) => part(index));
  switch (kind) {
    case "literal":
      return expression.value;
    case "variable":
      return scope.get(name);
    case "member":
      return subscript(part(0), part(1));
    case "list":
      return all();
    case "map":
      return Object.fromEntries(all().flatMap((key, at, flat) => (at % 2 ? [] : [[toText(key), flat[at + 1]]])));
    case "let":
      return part(1, bind(scope, name, part(0)));
    case "call":
    case "method":
      return call(expression, scope, depth);
    case "operator":
      if (name === "&&") return bool(part(0)) && bool(part(1));
      if (name === "||") return bool(part(0)) || bool(part(1));
      if (name === "??") return part(0) ?? part(1);
      if (name === "?:") return part(bool(part(0)) ? 1 : 2);
      return (OPERATORS.get(name) as Operation)(...all());
  }
}

/** The parser bounds one expression's depth. This bounds it where a JSON path holds more of them. */
export function evaluate(expression: Expression, scope: Lazy, depth = 0): unknown {
  spend(1);
  if (depth > 2 * BOUNDS.depth) fail("it is nested too deeply");
  const value = compute(expression, scope, depth + 1);
  if (typeof value === "number" && !Number.isFinite(value)) fail("a number is out of range");
  if (typeof value === "string") spendOnText(value.length);
  return value;
}
