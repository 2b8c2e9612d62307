import { escapeTags, mapTexts, tagsIn } from "../../model/expressions/tags.ts";
import type { Field } from "../syntax/field.ts";

/** `${{ … }}` in Berth's own workflows: expressions, with shorter names for what the engine's scopes have. */

const STRING = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const SHORT_NAME = new RegExp(
  String.raw`${STRING}|(?<![\w.])(params|steps)\.([\w-]+)(?:\.(outputs\.[\w-]+|\w+))?`,
  "g",
);
const OF_A_STEP = new Map([
  ["result", "outputs.result"],
  ["exit_code", "exitCode"],
  ["outputs", "outputs.parameters"],
]);

/** `$$` is matched so that it can be passed over, as dstack's own references are. */
const REFERENCE = /\$\$|\$\{\{(?!\s*(?:env\.|secrets\.|run\.|groups\[))(.*?)(\}\}(?!\})|$)/gs;

/** An expression as the engine's text. */
export function asTag(expression: string, at: Field): string {
  const long = expression.replace(SHORT_NAME, (all, root?: string, name?: string, part = "") => {
    if (!root) return all;
    const [key = "", output] = (part as string).split(".");
    if (root === "params") return `workflow.parameters['${name}']${part && `.${part}`}`;
    return `steps['${name}']${key && `.${OF_A_STEP.get(key) ?? key}`}${output ? `['${output}']` : ""}`;
  });
  const tag = `{{=${long.trim()} }}`;
  if (at.blame(() => tagsIn(tag))[0]?.source !== tag) at.fail("it has a stray }}");
  return tag;
}

/** `text` with each reference replaced. `replace` also gets the text up to there. */
export function replaceReferences(text: string, at: Field, replace: (tag: string, offset: number) => string): string {
  return text.replace(REFERENCE, (all, expression: string | undefined, closing: string, offset: number) => {
    if (expression === undefined) return all;
    return closing
      ? replace(asTag(expression, at), offset)
      : at.fail("${{ is never closed; write $${{ for the text itself");
  });
}

/** A field that is one expression, with or without `${{ }}` around it. */
export function readExpression(field: Field): string {
  const text = field.text().trim();
  const inner = /^\$\{\{(.*)\}\}$/s.exec(text)?.[1] ?? text;
  return inner.includes("${{")
    ? field.fail("it is one expression; leave out the braces inside it")
    : asTag(inner, field);
}

/**
 * The readers of a task's fields know nothing of a workflow's values. So each goes through them as a plain word, which
 * is nowhere in the file, and becomes a tag afterwards.
 */
export class StandIns {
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

  /** All else in `value` stays as it is, whatever braces it has. */
  restore<T>(value: T, place: (tag: string) => string): T {
    return mapTexts(value, (text) =>
      escapeTags(text).replace(this.pattern, (_, n) => place(this.tags[Number(n)] as string)),
    );
  }
}
