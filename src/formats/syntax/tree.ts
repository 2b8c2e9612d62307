import {
  Composer,
  type CST,
  isAlias,
  isMap,
  isScalar,
  Lexer,
  LineCounter,
  type ParsedNode,
  Parser,
  type YAMLError,
} from "yaml";
import { LIMITS } from "../../model/base/limits.ts";
import type { Source } from "./source.ts";

/** A scalar keeps its spelling: only its field knows whether 1.10, 007 or `no` is text. */
type Content =
  | { kind: "empty" }
  | { kind: "scalar"; text: string; isBlock: boolean; isPlain: boolean }
  | { kind: "list"; items: Tree[] }
  | { kind: "map"; entries: Map<string, { line: number; value: Tree }> };

/** An alias shares its anchor's tree. `size` and `depth` are what a reader meets, who walks it each time. */
export type Tree = Content & { line: number; size: number; depth: number };

type Entries = Extract<Content, { kind: "map" }>["entries"];

const TOO_DEEP = `the file is nested more than ${LIMITS.nesting} deep`;

const ADVICE: Partial<Record<YAMLError["code"], string>> = {
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and quote text that contains ": "',
  MULTILINE_IMPLICIT_KEY: 'check the indentation, and that each name is followed by ": "',
  TAB_AS_INDENT: "indent with spaces",
  BAD_ALIAS: 'put quotes around it, as in "*"',
  TAG_RESOLVE_FAILED: 'put quotes around text that starts with "!"',
};

class TreeBuilder {
  private readonly anchors = new Map<string, Tree>();
  private copied = 0;

  constructor(
    private readonly source: Source,
    private readonly lineAt: (offset: number) => number,
  ) {}

  build(node: ParsedNode | null, near: number, level: number): Tree {
    if (!node) return { kind: "empty", line: near, size: 1, depth: 0 };
    const line = this.lineAt(node.range[0]);
    if (level > LIMITS.nesting) this.source.fail(line, TOO_DEEP);
    if (isAlias(node)) {
      const advice = 'put quotes around text that starts with "*"';
      return this.anchors.get(node.source) ?? this.source.fail(line, `no &${node.source} comes before this; ${advice}`);
    }
    if (node.tag?.startsWith("!")) this.source.fail(line, `YAML drops "${node.tag}"; ${ADVICE.TAG_RESOLVE_FAILED}`);
    const tree = this.measure(this.contentOf(node, line, level), line);
    if (node.anchor) this.anchors.set(node.anchor, tree);
    return tree;
  }

  private contentOf(node: Exclude<ParsedNode, { resolve: unknown }>, line: number, level: number): Content {
    if (isScalar(node)) {
      if (node.value === null) return { kind: "empty" };
      const { source: text, type } = node;
      return { kind: "scalar", text, isBlock: type === "BLOCK_LITERAL", isPlain: type === "PLAIN" };
    }
    if (!isMap(node)) return { kind: "list", items: node.items.map((item) => this.build(item, line, level + 1)) };
    const entries: Entries = new Map();
    let merged: Tree[] = [];
    for (const pair of node.items) {
      const key = this.build(pair.key, line, level + 1);
      if (key.kind !== "scalar" || key.text === "__proto__") {
        this.source.fail(key.line, 'this cannot be a name; put quotes around text that starts with "{" or "["');
      }
      const earlier = entries.get(key.text);
      if (earlier) this.source.fail(key.line, `${key.text} is already set on line ${earlier.line}; keep one`);
      const value = this.build(pair.value, key.line, level + 1);
      if (key.text === "<<") merged = merged.concat(value.kind === "list" ? value.items : value);
      else entries.set(key.text, { line: key.line, value });
    }
    for (const base of merged) this.merge(entries, base);
    return { kind: "map", entries };
  }

  private merge(entries: Entries, base: Tree): void {
    if (base.kind !== "map") this.source.fail(base.line, "<< can only merge mappings");
    // Merging copies, so it is the one place where aliases cost time before a size is known.
    this.copied += base.entries.size;
    if (this.copied > LIMITS.specBytes / 4) this.tooLarge(base.line);
    for (const [name, entry] of base.entries) if (!entries.has(name)) entries.set(name, entry);
  }

  private measure(content: Content, line: number): Tree {
    let size = content.kind === "scalar" ? content.text.length + 1 : 1;
    let depth = 0;
    const add = (child: Tree, name = ""): void => {
      size += name.length + child.size;
      depth = Math.max(depth, child.depth + 1);
    };
    if (content.kind === "list") for (const item of content.items) add(item);
    if (content.kind === "map") for (const [name, { value }] of content.entries) add(value, name);
    if (depth > LIMITS.nesting) this.source.fail(line, TOO_DEEP);
    if (size > LIMITS.specBytes) this.tooLarge(line);
    return { ...content, line, size, depth };
  }

  private tooLarge(line: number): never {
    return this.source.fail(line, "its aliases make the file larger than the limit of 4MiB; use fewer");
  }
}

/** Stops as soon as the nesting is far too deep: parsing the rest of such a file would take gigabytes. */
function* tokensOf(text: string, lines: LineCounter, tooDeep: (offset: number) => never): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > 2 * LIMITS.nesting) tooDeep(parser.offset);
  }
  yield* parser.end();
}

/** Text pasted from a web page or a chat brings faults that the parser's own words do not point to. */
function adviceFor({ code, pos: [offset] }: YAMLError, text: string): string | undefined {
  const [line = ""] = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1);
  if (line.startsWith("```")) return "remove the Markdown fence";
  return line.includes("\u00a0") ? "replace the line's no-break spaces by plain ones" : ADVICE[code];
}

/** The documents of a YAML or JSON text, less the empty ones. `fileLine` places text that is held in another file. */
export function parseTrees(text: string, source: Source, fileLine = (line: number): number => line): Tree[] {
  const lines = new LineCounter();
  const lineAt = (offset: number): number => fileLine(lines.linePos(Math.min(offset, text.length - 1)).line);
  const tokens = tokensOf(text, lines, (offset) => source.fail(lineAt(offset), TOO_DEEP));
  // The library's own search for repeated keys takes quadratic time.
  const documents = new Composer({ uniqueKeys: false }).compose(tokens);
  const trees = Array.from(documents, ({ errors: [error], contents }) => {
    if (!error) return new TreeBuilder(source, lineAt).build(contents, fileLine(1), 0);
    const advice = adviceFor(error, text);
    return source.fail(lineAt(error.pos[0]), `not valid YAML or JSON: ${error.message}${advice ? `; ${advice}` : ""}`);
  });
  return trees.filter((tree) => tree.kind !== "empty");
}
