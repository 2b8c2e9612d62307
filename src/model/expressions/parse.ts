import { fail } from "../base/refusal.ts";
import { deeper } from "./budget.ts";
import { type Dialect, type Token, tokensOf } from "./tokens.ts";

/**
 * `name` is the variable, function, method or operator. A member's parts are its owner and its key, a method's start
 * with its owner, a map's alternate between keys and values, and a let's are the value and what uses it.
 */
export interface Expression {
  kind: "literal" | "variable" | "member" | "call" | "method" | "operator" | "list" | "map" | "let";
  name: string;
  parts: Expression[];
  value?: unknown;
  height: number;
}

const LEVELS: [number, string][] = [
  [10, "|| or"],
  [15, "&& and"],
  [20, "== != < <= > >= =~ !~ in matches contains startsWith endsWith"],
  [25, ".."],
  [30, "+ -"],
  [60, "* / %"],
  [100, "** ^"],
  [500, "??"],
];
const PRECEDENCE = new Map(LEVELS.flatMap(([level, signs]) => signs.split(" ").map((sign) => [sign, level])));
const SYNONYMS = new Map(Object.entries({ or: "||", and: "&&", not: "!", "^": "**", "=~": "matches", IN: "in" }));
const CONSTANTS = new Map<string, unknown>(Object.entries({ true: true, false: false, nil: null }));
const NAME = /^[\p{L}_$]/u;

const literal = (value: unknown): Expression => ({ kind: "literal", name: "", parts: [], value, height: 0 });

function node(kind: Expression["kind"], name: string, parts: Expression[] = []): Expression {
  return { kind, name, parts, height: deeper(parts.reduce((most, part) => Math.max(most, part.height), 0)) };
}

const operator = (sign: string, ...parts: Expression[]): Expression =>
  node("operator", SYNONYMS.get(sign) ?? sign, parts);

class Parser {
  private at = 0;
  private depth = 0;

  constructor(
    private readonly tokens: Token[],
    private readonly dialect: Dialect,
  ) {}

  whole(): Expression {
    const expression = this.expression();
    return this.at < this.tokens.length ? this.unexpected() : expression;
  }

  private peek(ahead = 0): string {
    return this.tokens[this.at + ahead]?.text ?? "";
  }

  private unexpected(): never {
    return fail(this.peek() ? `it has a stray ${this.peek().slice(0, 60)}` : "it ends too soon");
  }

  private skip(text: string): boolean {
    return this.peek() === text && ++this.at > 0;
  }

  private before<T>(text: string, value: T): T {
    return this.skip(text) ? value : this.unexpected();
  }

  private word(): string {
    return this.before(NAME.test(this.peek()) ? this.peek() : "a name", this.peek());
  }

  private nested(parse: () => Expression): Expression {
    this.depth = deeper(this.depth);
    const expression = parse();
    this.depth--;
    return expression;
  }

  private series<T>(close: string, part: () => T): T[] {
    const parts: T[] = [];
    while (!this.skip(close)) {
      parts.push(part());
      if (this.peek() !== close) this.before(",", null);
    }
    return parts;
  }

  private expression = (): Expression =>
    this.nested(() => {
      if (this.dialect === "expr" && this.skip("let")) {
        const name = this.before("=", this.word());
        return node("let", name, [this.before(";", this.expression()), this.expression()]);
      }
      if (this.dialect === "expr" && this.skip("if")) {
        const [test, then] = [this.expression(), this.before("else", this.block())];
        return operator("?:", test, then, this.peek() === "if" ? this.expression() : this.block());
      }
      let left = this.binary(0);
      while (this.skip("|")) left = node("call", this.before("(", this.word()), [left, ...this.arguments()]);
      return this.skip("?") ? operator("?:", left, this.before(":", this.expression()), this.expression()) : left;
    });

  private block(): Expression {
    this.before("{", null);
    return this.before("}", this.expression());
  }

  /** Braces that do not hold a map are a predicate's. */
  private arguments(): Expression[] {
    const isBlock = (): boolean => this.peek() === "{" && this.peek(1) !== "}" && this.peek(2) !== ":";
    return this.series(")", () => (isBlock() ? this.block() : this.expression()));
  }

  private binary(least: number): Expression {
    let left = this.unary();
    for (;;) {
      const negated = this.peek() === "not";
      const sign = this.peek(Number(negated)).replace(/^IN$/, "in");
      const level = PRECEDENCE.get(sign);
      if (level === undefined || level < least) return left;
      this.at += negated ? 2 : 1;
      const right = this.nested(() => this.binary(level === 100 ? level : level + 1));
      left = operator(sign === "!~" ? "matches" : sign, left, right);
      if (negated || sign === "!~") left = operator("!", left);
    }
  }

  private unary(): Expression {
    const sign = this.peek();
    const isNot = sign === "!" || (sign === "not" && this.dialect === "expr");
    if (!isNot && sign !== "-" && sign !== "+") return this.dialect === "when" ? this.term() : this.postfix();
    this.at++;
    const operand = this.nested(() => this.binary(isNot ? 50 : 90));
    return isNot ? operator(sign, operand) : operator("*", literal(sign === "-" ? -1 : 1), operand);
  }

  private term(): Expression {
    if (this.skip("(")) {
      const parts = this.series(")", this.expression);
      return parts.length === 1 ? (parts[0] as Expression) : node("list", "", parts);
    }
    const { text, value } = this.tokens[this.at] ?? this.unexpected();
    if (value !== undefined) return this.before(text, literal(value));
    return literal(CONSTANTS.get(this.word()) ?? text);
  }

  private postfix(): Expression {
    let left = this.primary();
    for (;;) {
      const dotted = this.skip(".") || this.skip("?.");
      if (this.skip("[")) left = this.before("]", this.subscript(left));
      else if (dotted) left = this.afterDot(left, this.word());
      else return left;
    }
  }

  private afterDot(owner: Expression, name: string): Expression {
    if (!this.skip("(")) return node("member", "", [owner, literal(name)]);
    if (owner.kind === "variable" && owner.name === "sprig") return node("call", `sprig.${name}`, this.arguments());
    return node("method", name, [owner, ...this.arguments()]);
  }

  private subscript(owner: Expression): Expression {
    const from = this.peek() === ":" ? literal(0) : this.expression();
    if (!this.skip(":")) return node("member", "", [owner, from]);
    return operator("[:]", owner, from, this.peek() === "]" ? literal(null) : this.expression());
  }

  private primary(): Expression {
    const { text, value } = this.tokens[this.at] ?? this.unexpected();
    if (value !== undefined) return this.before(text, literal(value));
    if (text === ".") return node("variable", "#");
    if (/^[#@]/.test(text)) return this.before(text, node("variable", text.replace("@", "#")));
    if (this.skip("(")) return this.before(")", this.expression());
    if (this.skip("[")) return node("list", "", this.series("]", this.expression));
    if (this.skip("{")) return node("map", "", this.series("}", () => this.pair()).flat());
    if (CONSTANTS.has(this.word())) return literal(CONSTANTS.get(text));
    return this.skip("(") ? node("call", text, this.arguments()) : node("variable", text);
  }

  private pair(): Expression[] {
    const key = NAME.test(this.peek()) ? literal(this.word()) : this.primary();
    return [this.before(":", key), this.expression()];
  }
}

export function parse(source: string, dialect: Dialect): Expression {
  return new Parser(tokensOf(source, dialect), dialect).whole();
}
