import type { Field } from "../syntax/field.ts";
import { converted, replaceReferences } from "./references.ts";

/** A value never becomes part of a script. The script reads it from a variable, quoted to suit where it stands. */

type Quoting = "none" | "single" | "double" | "arithmetic" | "literal heredoc";

const TOKEN = /\$\{\{.*?\}\}|\\.|\$?\(\(|\)\)|\$[([]|[()\]'"`\n]|(?<!\S)#|<<<|<<-?\s*(['"\\]?)(\w+)['"]?/gs;
const CLOSERS: Record<string, string> = {
  ...{ "'": "'", '"': '"', "`": "`", "#": "\n" },
  ...{ "(": ")", "$(": ")", "((": "))", "$((": "))", "$[": "]" },
};
const HEREDOC = "<<";
const SUBSTITUTIONS = ["$(", "`"];
const ARITHMETIC = ["((", "$((", "$["];

/** The other places where bash does arithmetic, by what stands before and after the value. */
const IN_A_TEST = /\[\[\s(?:(?!\s\]\]).)*$/s;
const COMPARISON = String.raw`\s-(?:eq|ne|[lg][te])\s`;
const OPERANDS: { before: RegExp[]; after?: RegExp }[] = [
  { before: [IN_A_TEST, new RegExp(String.raw`${COMPARISON}\s*\S*$`)] },
  { before: [IN_A_TEST], after: new RegExp(String.raw`^\S*\s*${COMPARISON}`) },
  { before: [/(?:^|[;&|(\n]|\b(?:do|then|else))\s*let\s[^;&|\n]*$/] },
  // A subscript that is assigned to, one that is read, and an offset.
  { before: [/\w\[[^\]]*$/], after: /^["']?\]\+?=/ },
  { before: [/\$\{[#!]?\w+\[[^\]]*$/] },
  { before: [/\$\{\w+(?:\[[^\]]*\])?:(?![-=?+])[^}]*$/] },
];
const NEAR = 200;

const isOperand = (left: string, right: string): boolean =>
  OPERANDS.some(({ before, after }) => before.every((pattern) => pattern.test(left)) && (after?.test(right) ?? true));

/** What has been opened since the last command substitution, which starts afresh. */
function innermost(open: string[]): string[] {
  return open.slice(open.findLastIndex((opener) => SUBSTITUTIONS.includes(opener)) + 1);
}

const inArithmetic = (open: string[]): boolean => innermost(open).some((opener) => ARITHMETIC.includes(opener));

/** Follows quotes, substitutions and here-documents through a script, to positions that are asked for in order. */
function quotingIn(script: string): (offset: number) => Quoting {
  const [token, open] = [new RegExp(TOKEN), [] as string[]];
  let announced: { word: string; isLiteral: boolean } | undefined;
  let body: { end: number; depth: number; isLiteral: boolean } | undefined;
  let at = 0;

  const advance = ({ 0: text, 1: quote, 2: word, index }: RegExpExecArray): void => {
    const opener = open.at(-1) ?? "";
    const [closer, isInert] = [CLOSERS[opener], opener === "'" || opener === "#"];
    at = index + (isInert || (text === "))" && closer !== "))") ? 1 : text.length);
    if (closer && text.startsWith(closer)) open.pop();
    else if (isInert || ((opener === '"' || opener === HEREDOC) && !/^[$`]/.test(text))) return;
    else if (word && !inArithmetic(open)) announced = { word, isLiteral: quote !== "" };
    else if (CLOSERS[text]) open.push(text);
    if (text !== "\n" || !announced) return;
    const length = script.slice(at).search(new RegExp(`^\\t*${announced.word}$`, "m"));
    body = { end: length < 0 ? script.length : at + length, depth: open.length, isLiteral: announced.isLiteral };
    announced = undefined;
    open.push(HEREDOC);
  };

  return (offset) => {
    for (;;) {
      if (body && offset >= body.end) [at, open.length, body] = [body.end, body.depth, undefined];
      if (body?.isLiteral) return "literal heredoc";
      token.lastIndex = at;
      const match = token.exec(script);
      if (!match || match.index >= offset) break;
      advance(match);
    }
    const opener = open.at(-1);
    if (inArithmetic(open)) return "arithmetic";
    return opener === "'" ? "single" : opener === '"' || opener === HEREDOC ? "double" : "none";
  };
}

/** `variableFor` names a variable that will hold a tag's value. */
export function throughVariables(script: string, at: Field, variableFor: (tag: string) => string): string {
  const quotingAt = quotingIn(script);
  return replaceReferences(script, at, (tag, offset, end) => {
    const [quoting, before] = [quotingAt(offset), script.slice(Math.max(0, offset - NEAR), offset)];
    if (quoting === "literal heredoc")
      at.fail("a here-document with a quoted word takes no values; leave out the quotes");
    if (quoting !== "single" && /(?<!\\)(?:\\\\)*\\$/.test(before))
      at.fail("a backslash before a value would undo its quotes; write $${{ for the text itself");
    // bash would run a command that it found in an operand, so an operand must be a number.
    const isNumber = quoting === "arithmetic" || isOperand(before, script.slice(end, end + NEAR));
    const value = `\${${variableFor(isNumber ? converted(tag, "asInt") : tag)}}`;
    return quoting === "none" ? `"${value}"` : quoting === "single" ? `'"${value}"'` : value;
  });
}
