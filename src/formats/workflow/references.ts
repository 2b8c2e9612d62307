import { endOfExpression, escapeTags, mapTexts, tagsIn } from "../../model/expressions/tags.ts";
import type { Field } from "../syntax/field.ts";

/** `${{ … }}` in Berth's own workflows: expressions, with shorter names for what the engine's scopes have. */

const STRING = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const SHORT_NAME = new RegExp(
  String.raw`${STRING}|(?<![\w.])(params|steps)\.([\w-]+)(?:\.(outputs\.[\w-]+|\w+))?`,
  "g",
);
/** A parameter or an output that is held against a number or a truth value, which no text is equal to. */
const TEXT = String.raw`(?:params\.[\w-]+|steps\.[\w-]+\.(?:result|outputs\.[\w-]+))`;
const NO_TEXT = String.raw`(?:-?\d[\d.]*|true|false)`;
const NEVER_EQUAL = new RegExp(
  String.raw`${STRING}|(?<![\w.])(?:(${TEXT})\s*[=!]=\s*${NO_TEXT}\b|${NO_TEXT}\s*[=!]=\s*(${TEXT}))`,
  "g",
);
const OF_A_STEP = new Map([
  ["result", "outputs.result"],
  ["outputs", "outputs.parameters"],
]);

/** `$$` is matched so that it can be passed over, as dstack's own references are. */
const OPENING = /\$\$|\$\{\{(?!\s*(?:env\.|secrets\.|run\.|groups\[))/g;

/** An expression as the engine's text. */
function asTag(expression: string, at: Field): string {
  for (const [, left, name = left] of expression.matchAll(NEVER_EQUAL)) {
    if (name) at.fail(`${name} is text; put quotes around what it is compared with, or write int(${name})`);
  }
  const long = expression.replace(SHORT_NAME, (all, root?: string, name?: string, part = "") => {
    if (!root) return all;
    const [key = "", output] = (part as string).split(".");
    if (root === "params") return `workflow.parameters['${name}']${part && `.${part}`}`;
    if (key === "exit_code") return `int(steps['${name}'].exitCode ?? -1)`;
    return `steps['${name}']${key && `.${OF_A_STEP.get(key) ?? key}`}${output ? `['${output}']` : ""}`;
  });
  const tag = `{{=${long.trim()} }}`;
  if (at.withLocation(() => tagsIn(tag))[0]?.source !== tag) at.fail("it has a stray }}");
  return tag;
}

/** `text` with each reference replaced. `replace` also gets where it starts and ends. */
export function replaceReferences(
  text: string,
  at: Field,
  replace: (tag: string, start: number, end: number) => string,
): string {
  let [done, from] = ["", 0];
  for (const { 0: opening, index } of text.matchAll(OPENING)) {
    if (opening === "$$" || index < from) continue;
    const end = endOfExpression(text, index) ?? at.fail("${{ is never closed; write $${{ for the text itself");
    done += text.slice(from, index) + replace(asTag(text.slice(index + 3, end - 2), at), index, end);
    from = end;
  }
  return done + text.slice(from);
}

/** A field that is one expression, with or without `${{ }}` around it. */
export function readExpression(field: Field): string {
  const text = field.text().trim();
  const inner = /^\$\{\{(.*)\}\}$/s.exec(text)?.[1] ?? text;
  return inner.includes("${{")
    ? field.fail("it is one expression; leave out the braces inside it")
    : asTag(inner, field);
}

/** The engine reads a condition once more after filling it in, so nothing but true or false may come of it. */
export function readCondition(field: Field): string {
  return converted(readExpression(field), "asBool");
}

/** A tag whose value goes through one of the language's functions. */
export function converted(tag: string, by: "asBool" | "asInt"): string {
  return `{{=${by}(${tag.slice(3, -2).trim()}) }}`;
}

/**
 * The readers of a task's fields know nothing of a workflow's values. So each goes through them as a marker, a word that
 * is nowhere in the file, and becomes a tag afterwards.
 */
export class ValueMarkers {
  private readonly tags: string[] = [];
  private readonly pattern: RegExp;
  private word = "value0";

  constructor(whole: Field, outside: unknown) {
    const text = JSON.stringify([whole.json(), outside]);
    for (let n = 1; text.includes(this.word); n *= 7) this.word = `value${n}z`;
    this.pattern = new RegExp(`${this.word}x(\\d+)x`, "g");
  }

  for(tag: string): string {
    return `${this.word}x${this.tags.push(tag) - 1}x`;
  }

  areIn(value: unknown): boolean {
    return JSON.stringify(value).includes(this.word);
  }

  replace(text: string, place: (tag: string) => string): string {
    return text.replace(this.pattern, (_, n) => place(this.tags[Number(n)] as string));
  }

  /** All else in `value` stays as it is, whatever braces it has. */
  restore<T>(value: T, place: (tag: string) => string): T {
    return mapTexts(value, (text) => this.replace(escapeTags(text), place));
  }
}
