import { burn } from "../base/fuel.ts";
import { fail, InputError } from "../base/refusal.ts";
import { BOUNDS, cached, deeper, metered } from "./budget.ts";
import { checkCall } from "./evaluate.ts";
import { type Expression, parse } from "./parse.ts";
import { endOfString, matchAt } from "./tokens.ts";

export { escapeTags, mapTexts } from "./escape.ts";

/** A `{{reference}}`, which has just one path, or an `{{=expression}}`. */
export interface Tag {
  source: string;
  expression?: Expression;
  /** What it reads of the scope, as far as can be told without evaluating it. */
  paths: string[][];
}

const ROOTS = "inputs outputs steps tasks item workflow cronworkflow pod node retries lastRetry".split(" ");
const REFERENCE = new RegExp(String.raw`\{\{\s*(?:${ROOTS.join("|")})(?:\.[^{}\s]*)?\s*\}\}`, "y");

/** Says which text an error is about. */
export function about<T>(source: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const shown = source.slice(0, 200).replace(/\s+/g, " ");
    return fail(`${shown}${source.length > 200 ? "…" : ""}: ${error.message}`);
  }
}

/** For one that opens with three characters at `start`. Its own braces and strings are passed over. */
export function endOfExpression(text: string, start: number): number | undefined {
  let depth = 0;
  for (let at = start + "{{=".length; at < text.length; at++) {
    const character = text[at] as string;
    if (depth === 0 && text.startsWith("}}", at)) return at + 2;
    if (character === "{") depth++;
    else if (character === "}" && depth > 0) depth--;
    else if (`"'\``.includes(character)) at = (endOfString(text, at) + 1 || text.length + 2) - 2;
  }
  return undefined;
}

/** The literal keys that lead from a variable, up to the first that must be evaluated. */
function pathOf({ kind, name, parts: [owner, key] }: Expression): { path: string[]; whole: boolean } | null {
  if (kind === "variable") return { path: [name], whole: true };
  const found = kind === "member" ? pathOf(owner as Expression) : null;
  if (!found?.whole) return found;
  return typeof key?.value === "string"
    ? { path: [...found.path, key.value], whole: true }
    : { ...found, whole: false };
}

function gatherPaths(expression: Expression, locals: string[], paths: string[][]): void {
  const { kind, name, parts } = expression;
  const found = pathOf(expression);
  if (found?.whole) {
    const root = found.path[0] as string;
    if (ROOTS.includes(root) && !locals.includes(root)) paths.push(found.path);
    else if (!locals.includes(root) && !root.startsWith("#")) {
      fail(`there is no ${root}. Put a string in quotes, and a name with hyphens in brackets: steps['a-b']`);
    }
    return;
  }
  if (kind === "call" || kind === "method") checkCall(expression);
  for (const [index, part] of parts.entries()) {
    gatherPaths(part, kind === "let" && index === 1 ? [...locals, name] : locals, paths);
  }
}

function tagAt(text: string, at: number): Tag | undefined {
  if (text[at + 2] !== "=") {
    const source = matchAt(REFERENCE, text, at);
    return source ? { source, paths: [source.slice(2, -2).trim().split(".")] } : undefined;
  }
  const end = endOfExpression(text, at) ?? about(text.slice(at), () => fail("it has no closing }}"));
  const source = text.slice(at, end);
  return about(source, () => {
    const [expression, paths] = [parse(source.slice(3, -2), "expr"), []];
    gatherPaths(expression, [], paths);
    return { source, expression, paths };
  });
}

function split(text: string): (string | Tag)[] {
  const parts: (string | Tag)[] = [];
  let from = 0;
  for (let at = text.indexOf("{{"); at >= 0; at = text.indexOf("{{", Math.max(from, at + 1))) {
    const tag = tagAt(text, at);
    if (!tag) continue;
    parts.push(text.slice(from, at), tag);
    from = at + tag.source.length;
  }
  return [...parts, text.slice(from)].filter((part) => part !== "");
}

const splitOnce = cached(BOUNDS.characters / 4, (text) => metered(() => split(text)));

/** Throws for an expression that could never be evaluated. */
export function partsOf(text: string): readonly (string | Tag)[] {
  if (!text.includes("{{")) return [text];
  burn(text.length);
  return splitOnce(text);
}

/** The tags of all the strings in JSON. */
export function tagsIn(value: unknown, tags: Tag[] = [], depth = 0): Tag[] {
  if (typeof value === "string") {
    for (const part of partsOf(value)) if (typeof part !== "string") tags.push(part);
  } else if (typeof value === "object" && value !== null) {
    for (const part of Object.values(value)) tagsIn(part, tags, deeper(depth));
  }
  return tags;
}
