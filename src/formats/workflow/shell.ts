import type { Field } from "../syntax/field.ts";
import { replaceReferences } from "./references.ts";

/** A value never becomes part of a script. The script reads it from a variable, quoted to suit where it stands. */

type Quoting = "none" | "single" | "double" | "arithmetic" | "heredoc" | "literal heredoc";

const TOKEN = /\$\{\{.*?\}\}|\\.|\$?\(\(|\)\)|\$\(|[()'"`\n]|(?<!\S)#|<<<|<<-?\s*(['"\\]?)(\w+)['"]?/gs;
const CLOSERS: Record<string, string> = {
  "'": "'",
  '"': '"',
  "`": "`",
  "(": ")",
  "$(": ")",
  "$((": "))",
  "((": "))",
  "#": "\n",
};

/** Follows quotes, substitutions and here-documents through a script, to positions that are asked for in order. */
function quotingIn(script: string): (offset: number) => Quoting {
  const [token, closers] = [new RegExp(TOKEN), [] as string[]];
  let heredoc: { word: string; isLiteral: boolean; end?: number } | undefined;
  let at = 0;

  const advance = ({ 0: text, 1: quote, 2: word, index }: RegExpExecArray): void => {
    const closer = closers.at(-1);
    const isInert = closer === "'" || closer === "\n";
    at = index + (isInert || (text === "))" && closer !== "))") ? 1 : text.length);
    if (closer && text.startsWith(closer)) closers.pop();
    else if (isInert || (closer === '"' && !/^[$`]/.test(text))) return;
    else if (word && closer !== "))") heredoc = { word, isLiteral: quote !== "" };
    else if (CLOSERS[text]) closers.push(CLOSERS[text]);
    if (text !== "\n" || !heredoc) return;
    const length = script.slice(at).search(new RegExp(`^\\t*${heredoc.word}$`, "m"));
    heredoc.end = at = length < 0 ? script.length : at + length;
  };

  return (offset) => {
    for (;;) {
      if (heredoc?.end !== undefined && offset < heredoc.end) return heredoc.isLiteral ? "literal heredoc" : "heredoc";
      if (heredoc?.end !== undefined) heredoc = undefined;
      token.lastIndex = at;
      const match = token.exec(script);
      if (!match || match.index >= offset) break;
      advance(match);
    }
    const closer = closers.findLast((candidate, depth) => candidate !== ")" || closers[depth - 1] !== "))");
    return closer === "'" ? "single" : closer === '"' ? "double" : closer === "))" ? "arithmetic" : "none";
  };
}

/** `variableFor` names a variable that will hold a tag's value. */
export function throughVariables(script: string, at: Field, variableFor: (tag: string) => string): string {
  const quotingAt = quotingIn(script);
  return replaceReferences(script, at, (tag, offset) => {
    const quoting = quotingAt(offset);
    if (quoting === "literal heredoc")
      at.fail("a here-document with a quoted word takes no values; leave out the quotes");
    // bash would run a command that it found in an operand.
    const value = `\${${variableFor(quoting === "arithmetic" ? `{{=asInt(${tag.slice(3, -2)})}}` : tag)}}`;
    return quoting === "none" ? `"${value}"` : quoting === "single" ? `'"${value}"'` : value;
  });
}
