import { burn } from "../base/fuel.ts";
import { fail } from "../base/refusal.ts";
import { BOUNDS, spend, spendOnText } from "./budget.ts";
import { FUNCTIONS, METHODS, OVER_ITEMS, type OverItems } from "./functions.ts";
import { jsonpath } from "./jsonpath.ts";
import { OPERATORS, type Operation, subscript } from "./operators.ts";
import type { Expression } from "./parse.ts";
import { SPRIG, UNREPEATABLE } from "./sprig.ts";
import { bool, fromJson, Lazy, list, str, time, toText } from "./values.ts";

/** A call counts as one operation towards the limit, but costs more. */
const CALL_PRICE = 8;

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

function overItems(over: OverItems, parts: Expression[], scope: Lazy, depth: number): unknown {
  const [items, body, third] = parts as [Expression, Expression?, Expression?];
  // One scope serves all the items, since no value keeps hold of it.
  const turn = { "#": undefined as unknown, "#index": 0, "#acc": undefined as unknown };
  const inner = new Lazy((key) =>
    key === "#" ? turn["#"] : key === "#index" || key === "#acc" ? turn[key] : scope.get(key),
  );
  const each = (item: unknown, index: number, accumulator?: unknown): unknown => {
    turn["#"] = item;
    turn["#index"] = index;
    turn["#acc"] = accumulator;
    return body ? evaluate(body, inner, depth) : item;
  };
  return over(list(evaluate(items, scope, depth)), each, third && evaluate(third, scope, depth));
}

function evaluateAll(parts: Expression[], scope: Lazy, depth: number): unknown[] {
  return parts.map((part) => evaluate(part, scope, depth));
}

function call(expression: Expression, scope: Lazy, depth: number): unknown {
  burn(CALL_PRICE);
  checkCall(expression);
  const { kind, name, parts } = expression;
  const over = kind === "call" && OVER_ITEMS.get(name);
  if (over) return overItems(over, parts, scope, depth);
  if (isNow(name)) return time(scope.get("now"));
  if (parts.length > 1000) fail(`${name} has too many arguments`);
  const values = evaluateAll(parts, scope, depth);
  if (name === "jsonpath") {
    const inPath = (inner: Expression, item: unknown): unknown =>
      evaluate(inner, new Lazy((key) => (key === "#" ? item : undefined)), depth);
    return jsonpath(fromJson(str(values[0])), str(values[1]), inPath);
  }
  return ((kind === "method" ? METHODS.get(name) : functionNamed(name)) as Operation)(...values);
}

function operate({ name, parts }: Expression, scope: Lazy, depth: number): unknown {
  const first = evaluate(parts[0] as Expression, scope, depth);
  const second = parts[1] as Expression;
  if (name === "&&") return bool(first) && bool(evaluate(second, scope, depth));
  if (name === "||") return bool(first) || bool(evaluate(second, scope, depth));
  if (name === "??") return first ?? evaluate(second, scope, depth);
  if (name === "?:") return evaluate(bool(first) ? second : (parts[2] as Expression), scope, depth);
  const operation = OPERATORS.get(name) as Operation;
  if (parts.length === 2) return operation(first, evaluate(second, scope, depth));
  return operation(first, ...evaluateAll(parts.slice(1), scope, depth));
}

function mapOf(flat: unknown[]): unknown {
  burn(CALL_PRICE * flat.length);
  return Object.fromEntries(flat.flatMap((key, at) => (at % 2 ? [] : [[toText(key), flat[at + 1]]])));
}

/** It makes no closures, which would cost more than most operations do. */
function compute(expression: Expression, scope: Lazy, depth: number): unknown {
  const { kind, name, parts } = expression;
  switch (kind) {
    case "literal":
      return expression.value;
    case "variable":
      return scope.get(name);
    case "member":
      return subscript(evaluate(parts[0] as Expression, scope, depth), evaluate(parts[1] as Expression, scope, depth));
    case "list":
      return evaluateAll(parts, scope, depth);
    case "map":
      return mapOf(evaluateAll(parts, scope, depth));
    case "let":
      return evaluate(parts[1] as Expression, bind(scope, name, evaluate(parts[0] as Expression, scope, depth)), depth);
    case "call":
    case "method":
      return call(expression, scope, depth);
    case "operator":
      return operate(expression, scope, depth);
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
