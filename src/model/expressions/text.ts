import { fail } from "../base/refusal.ts";
import { metered } from "./budget.ts";
import { evaluate } from "./evaluate.ts";
import { parse } from "./parse.ts";
import { about, partsOf, type Tag } from "./tags.ts";
import { bool, isNil, join, Lazy, member, toText, typeOf } from "./values.ts";

/** A workflow's text, in which `{{a.reference}}` and `{{=an expression}}` stand for values. */

export { formatInteger } from "./strings.ts";
export { parseGoDuration } from "./time.ts";
export { Lazy };

const NOTHING = new Lazy(() => undefined);

/** A key may have dots of its own, as a label's does. A map's `json` is the map. */
function lookUp(value: unknown, path: string[], from = 0): unknown {
  if (from === path.length) return value;
  for (let to = from + 1; to <= path.length; to++) {
    const next = member(value, path.slice(from, to).join("."));
    const found = next === undefined ? next : lookUp(next, path, to);
    if (found !== undefined) return found;
  }
  return from === path.length - 1 && path[from] === "json" && path[0] === "workflow" && typeOf(value) === "map"
    ? value
    : undefined;
}

function fill({ source, expression, paths }: Tag, scope: Lazy): string | undefined {
  return about(source, () => {
    const value = expression ? evaluate(expression, scope) : lookUp(scope, paths[0] as string[]);
    return (expression ? isNil(value) : value === undefined) ? undefined : toText(value);
  });
}

/** One pass: a value that is put in is never searched for tags itself. */
export function render(text: string, scope: Lazy): string {
  if (!text.includes("{{")) return text;
  const rendered = (part: string | Tag): string =>
    typeof part === "string" ? part : (fill(part, scope) ?? about(part.source, () => fail("it has no value")));
  return metered(() => join(partsOf(text).map(rendered)));
}

/** Undefined if the text is just one reference that is absent, or one expression that gives nil. */
export function renderIfPresent(text: string, scope: Lazy): string | undefined {
  const [only, second] = partsOf(text);
  return typeof only === "object" && !second ? metered(() => fill(only, scope)) : render(text, scope);
}

/** As Argo's `when`: it is rendered first, and then bare words are strings. An empty one holds. */
export function holds(text: string, scope: Lazy): boolean {
  const condition = render(text, scope).trim();
  if (condition === "" || condition === "true") return true;
  return about(`the condition ${condition}`, () => metered(() => bool(evaluate(parse(condition, "when"), NOTHING))));
}

/** Throws for a condition that nothing could make sense of, whether its tags stand for words or for numbers. */
export function checkCondition(text: string): void {
  const [words = "", numbers = ""] = ["x", "1"].map((value) =>
    join(partsOf(text).map((part) => (typeof part === "string" ? part : value))),
  );
  // Of two tags in a row, one may be an operator.
  if (words.trim() === "" || /\}\}\s+\{\{/.test(text)) return;
  try {
    metered(() => parse(numbers, "when"));
  } catch {
    about(`the condition ${text}`, () => metered(() => parse(words, "when")));
  }
}

export function hasTags(text: string): boolean {
  return text.includes("{{=") || partsOf(text).some((part) => typeof part !== "string");
}
