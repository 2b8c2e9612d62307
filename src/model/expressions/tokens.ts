import { fail } from "../base/refusal.ts";
import { spend } from "./budget.ts";

/** `expr` is what `{{=…}}` holds. `when` is Argo's older language of conditions, in which a bare word is a string. */
export type Dialect = "expr" | "when";

export interface Token {
  text: string;
  /** For a number or a string. */
  value?: number | string;
}

const NUMBER = /0[xX][\da-fA-F]+|0o[0-7]+|0b[01]+|(?:\d[\d_]*(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][+-]?\d+)?/y;
const SPACE = { expr: /\s+|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/y, when: /\s+/y };
const WORD = { expr: /[\p{L}_$][\p{L}\d_$]*|#\w*|@/uy, when: /\p{L}[\p{L}\d_.]*/uy };
const SIGN = /[=!<>]=|[=!]~|&&|\|\||\?[?.](?!\d)|\?\?|\.\.|\*\*|[-+*/%^<>!?:.,;|=()[\]{}]/y;
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Where the string that opens at `start` ends, or -1. Nothing is escaped between backticks. */
export function endOfString(source: string, start: number): number {
  const quote = source[start];
  for (let at = start + 1; at < source.length; at++) {
    if (source[at] === quote) return at + 1;
    if (source[at] === "\\" && quote !== "`") at++;
  }
  return -1;
}

function unquote(quoted: string, dialect: Dialect): string {
  const body = quoted.slice(1, -1);
  if (quoted.startsWith("`")) return body;
  if (dialect === "when") return body.replace(/\\(.)/gs, "$1");
  return body.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|.)/gs, (all, code: string) => {
    if (code.length > 1) return String.fromCharCode(Number.parseInt(code.slice(1), 16));
    return /[\\'"`?/]/.test(code) ? code : (ESCAPES[code] ?? fail(`${all} is no escape: write \\${all}`));
  });
}

function tokenAt(source: string, at: number, dialect: Dialect): Token {
  if (`"'\``.includes(source[at] as string)) {
    const end = endOfString(source, at);
    const text = end < 0 ? fail("a string has no closing quote") : source.slice(at, end);
    return { text, value: unquote(text, dialect) };
  }
  const number = matchAt(NUMBER, source, at);
  if (number) return { text: number, value: Number(number.replaceAll("_", "")) };
  const text = matchAt(WORD[dialect], source, at) ?? matchAt(SIGN, source, at);
  return { text: text ?? fail(`it has a stray ${source[at]}`) };
}

export function matchAt(sticky: RegExp, source: string, at: number): string | undefined {
  sticky.lastIndex = at;
  return sticky.exec(source)?.[0];
}

export function tokensOf(source: string, dialect: Dialect): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < source.length; ) {
    spend(10);
    const space = matchAt(SPACE[dialect], source, at);
    if (!space) tokens.push(tokenAt(source, at, dialect));
    at += (space ?? (tokens.at(-1) as Token).text).length;
  }
  return tokens;
}
