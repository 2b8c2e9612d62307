import { partsOf, type Tag } from "../../model/expressions/tags.ts";
import { tokensOf } from "../../model/expressions/tokens.ts";
import type { Field } from "../syntax/field.ts";

/** Argo fills in tags wherever they stand, and again in what it has put in. Here that is done beforehand. */

function tagAsExpression({ source, expression, paths }: Tag): string {
  if (expression) return `string(${source.slice(3, -2)})`;
  const [root, ...keys] = paths[0] as string[];
  return `string(${root}${keys.map((key) => `[${JSON.stringify(key)}]`).join("")})`;
}

/** An expression that gives what `text` renders as. */
export function textAsExpression(text: string): string {
  const parts = partsOf(text).map((part) => (typeof part === "string" ? JSON.stringify(part) : tagAsExpression(part)));
  return `(${parts.join(" + ")})`;
}

/** A field that holds a bare expression, as text. A tag in it stands for part of a string, or else for a literal. */
export function readExpression(field: Field): string {
  return field.withLocation(() => {
    const parts = partsOf(field.text());
    if (parts.every((part) => typeof part === "string")) return `{{=${field.text()}\n}}`;
    const marked = parts.map((part, at) => (typeof part === "string" ? part : `$tag${at}$`)).join("");
    const tag = (at: string): Tag => parts[Number(at)] as Tag;
    const tokens = tokensOf(marked, "expr").map(({ text, value }) => {
      if (typeof value !== "string")
        return text.replace(/\$tag(\d+)\$/g, (_, at) => `fromJSON(${tagAsExpression(tag(at))})`);
      return textAsExpression(value.replace(/\$tag(\d+)\$/g, (_, at) => tag(at).source));
    });
    return `{{=${tokens.join(" ")} }}`;
  });
}

/** `text` with the tags that `replacement` has something for replaced. */
export function replaceTags(text: string, replacement: (tag: Tag) => string | undefined): string {
  const parts = partsOf(text);
  return parts.map((part) => (typeof part === "string" ? part : (replacement(part) ?? part.source))).join("");
}
