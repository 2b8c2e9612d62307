import { InputError } from "../../model/base/refusal.ts";
import { jsonOf, overlay, rewrite } from "./edit.ts";
import { FileError, type Source } from "./source.ts";
import { parseTrees, type Tree } from "./tree.ts";

const KIND_NAMES = { empty: "nothing", scalar: "a single value", list: "a list", map: "a mapping" };

/** A value in a file, with its place. Each way to read it gives that type or an error that names the line. */
export class Field {
  constructor(
    private readonly tree: Tree,
    private readonly source: Source,
    /** Its own key, or its list's. */
    readonly name = "",
    readonly line = tree.line,
  ) {}

  get kind(): Tree["kind"] {
    return this.tree.kind;
  }

  fail(message: string): never {
    return this.source.fail(this.line, this.name ? `${this.name}: ${message}` : message);
  }

  warn(message: string): void {
    this.source.warn(this.line, this.name ? `${this.name}: ${message}` : message);
  }

  /** The same place, for messages that name their own subject. */
  unnamed(): Field {
    return this.atLine(this.line);
  }

  /** Runs one of the model's parsers or checks, and adds this field's line to its error. */
  withLocation<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      if (error instanceof InputError && !(error instanceof FileError)) this.fail(error.message);
      throw error;
    }
  }

  /** Each error of `read` names this subject, such as a step, unless an inner one is nearer. */
  withSubject<T>(subject: string, read: () => T): T {
    return this.source.withSubject(subject, () => this.unnamed().withLocation(read));
  }

  text(): string {
    if (this.tree.kind === "scalar") return this.tree.text;
    const advice = { map: '; put quotes around text that contains ": "', empty: '; write "" for empty text', list: "" };
    return this.fail(`expected a single value, but found ${KIND_NAMES[this.kind]}${advice[this.tree.kind]}`);
  }

  parse<T>(parser: (text: string) => T): T {
    return this.withLocation(() => parser(this.text().trim()));
  }

  number(): number {
    const text = this.text().trim();
    if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text)) return Number(text);
    return this.fail(`${JSON.stringify(text)} is not a number; write it like 2 or 0.5`);
  }

  integer(): number {
    const value = this.number();
    return Number.isInteger(value) ? value : this.fail(`${this.text()} is not a whole number`);
  }

  /** With YAML 1.1's words, which the programs that wrote these formats accept. Undefined for anything else. */
  asBoolean(): boolean | undefined {
    const text = this.tree.kind === "scalar" ? this.tree.text.trim() : "";
    if (/^(true|yes|on)$/i.test(text)) return true;
    return /^(false|no|off)$/i.test(text) ? false : undefined;
  }

  boolean(): boolean {
    return this.asBoolean() ?? this.fail(`${JSON.stringify(this.text())} is neither true nor false`);
  }

  /** One of these lower-case words, in any case. */
  choice<const Word extends string>(words: readonly Word[]): Word {
    const text = this.text().trim();
    const word = words.find((candidate) => candidate === text.toLowerCase());
    return word ?? this.fail(`${JSON.stringify(text)} is not one of ${words.join(", ")}`);
  }

  /** A lone value is a list of one. */
  items(): Field[] {
    if (this.tree.kind !== "list") return this.tree.kind === "empty" ? [] : [this];
    return this.tree.items.map((item) => new Field(item, this.source, this.name));
  }

  /** A list of names, or names with commas between them. */
  names(): string[] {
    if (this.kind === "list") return this.items().map((item) => item.text());
    const pieces = this.text().split(",");
    return pieces.flatMap((name) => name.trim() || []);
  }

  entries(): Field[] {
    if (this.tree.kind === "empty") return [];
    if (this.tree.kind !== "map") return this.fail(`expected "name: value" pairs, but found ${KIND_NAMES[this.kind]}`);
    return [...this.tree.entries].map(([name, { line, value }]) => new Field(value, this.source, name, line));
  }

  record<T>(read: (entry: Field) => T): Record<string, T> {
    return Object.fromEntries(this.entries().map((entry) => [entry.name, read(entry)]));
  }

  child(key: string | number): Field | undefined {
    if (typeof key === "number") return this.kind === "list" ? this.items()[key] : undefined;
    const entry = this.tree.kind === "map" ? this.tree.entries.get(key) : undefined;
    return entry && new Field(entry.value, this.source, key, entry.line);
  }

  /** The child, unless it is left out or has no value. */
  given(key: string): Field | undefined {
    const child = this.child(key);
    return child?.kind === "empty" ? undefined : child;
  }

  required(key: string): Field {
    if (this.kind !== "map") this.entries();
    return this.given(key) ?? this.fail(`the field "${key}" is missing`);
  }

  /** For data that no field gives a type to. */
  json(): unknown {
    return jsonOf(this.tree);
  }

  /** This mapping with only some of its fields. */
  keeping(keep: (name: string) => boolean): Field {
    const entries = this.entries().filter(({ name }) => keep(name));
    const kept = new Map(entries.map(({ name, line, tree }) => [name, { line, value: tree }]));
    return new Field({ ...this.tree, kind: "map", entries: kept }, this.source, this.name, this.line);
  }

  /** With whatever it leaves out taken from `base`, at any depth. */
  over(base: Field | undefined): Field {
    return base ? new Field(overlay(this.tree, base.tree), this.source, this.name, this.line) : this;
  }

  /** With each text in it changed. `key` is the field of this mapping that the text is in. */
  rewritten(change: (text: string, at: Field, key: string) => string): Field {
    const tree = rewrite(this.tree, (text, line, key) =>
      change(text, new Field(this.tree, this.source, key, line), key),
    );
    return new Field(tree, this.source, this.name, this.line);
  }

  /** Another line of the same file, for a message. */
  atLine(line = this.line): Field {
    return new Field(this.tree, this.source, "", line);
  }

  /** A document that this field refers to, and that is kept elsewhere. All of it counts as being on this line. */
  quoting(text: string): Field | undefined {
    const [tree] = parseTrees(text, this.source, () => this.line);
    return tree && new Field(tree, this.source);
  }

  /** The YAML documents in this field's text. Only a `|` block keeps its lines where they are in the file. */
  embedded(): Field[] {
    const { tree } = this;
    const isBlock = tree.kind === "scalar" && tree.isBlock;
    const trees = parseTrees(this.text(), this.source, (line) => (isBlock ? tree.line + line : tree.line));
    return trees.map((inner) => new Field(inner, this.source));
  }
}
