import { InputError } from "../../model/base/refusal.ts";
import { describeIgnored } from "../batch/values.ts";
import { nearest } from "../syntax/nearest.ts";

/** Slurm's commands read their options as getopt does, whether from a command line or from a script's directives. */

/** An option or a value that cannot be read, for which Slurm's commands have an exit code of their own. */
export class UsageError extends InputError {}

/** Where an option was written. */
export interface Origin {
  /** The message, after the file and line if there are any. */
  locate(message: string): string;
  warn(message: string): void;
}

/** `ignored` options change nothing here and get a warning; `redundant` ones ask for what happens anyway. */
type Treatment = "honoured" | "redundant" | "ignored" | "refused";

/** Each option is `name` or `n,name`, followed by `=` if it takes a value and by `?` if it may. */
export type Grammar = Partial<Record<Treatment, string>>;

interface Definition {
  name: string;
  letter: string | undefined;
  takes: string;
  treatment: Treatment;
}

interface Given extends Pick<Definition, "name" | "treatment"> {
  value: string;
  origin: Origin;
}

const OPTION = /(?:(\w),)?([\w-]+)([=?]?)/g;

export function definitionsOf(grammar: Grammar): Definition[] {
  return (Object.entries(grammar) as [Treatment, string][]).flatMap(([treatment, text]) =>
    [...text.matchAll(OPTION)].map(([, letter, name = "", takes = ""]) => ({ name, letter, takes, treatment })),
  );
}

/** A command's options. Of one that is given twice the later counts, so weaker sources are read first. */
export class Options {
  private readonly definitions: Definition[];
  private readonly given: Given[] = [];

  constructor(grammar: Grammar) {
    this.definitions = definitionsOf(grammar);
  }

  /** Returns the operands. Unless they may be `interspersed`, the first operand ends the options. */
  parse(words: readonly string[], origin: Origin, { interspersed = false } = {}): string[] {
    const rest = [...words];
    const operands: string[] = [];
    for (let word = rest.shift(); word !== undefined && word !== "--"; word = rest.shift()) {
      if (word.startsWith("--")) this.parseLong(word, rest, origin);
      else if (/^-./s.test(word)) this.parseShort(word, rest, origin);
      else if (operands.push(word) && !interspersed) break;
    }
    return [...operands, ...rest];
  }

  /** Puts another's options after these. */
  overrideWith(stronger: Options): void {
    this.given.push(...stronger.given);
  }

  has(name: string): boolean {
    return this.find(name) !== undefined;
  }

  text(name: string): string | undefined {
    return this.find(name)?.value;
  }

  /** Of several that set one thing, the one that was given last. */
  latest(...names: string[]): string | undefined {
    return this.given.findLast(({ name }) => names.includes(name))?.name;
  }

  /** The values of every use, each split at its commas. Undefined if there is none. */
  list(name: string): string[] | undefined {
    const uses = this.given.filter((given) => given.name === name);
    return uses.length > 0 ? uses.flatMap(({ value }) => splitList(value)) : undefined;
  }

  read<T>(name: string, parse: (text: string) => T, ErrorType: typeof InputError = UsageError): T | undefined {
    const given = this.find(name);
    try {
      return given && parse(given.value);
    } catch (error) {
      if (!given || !(error instanceof InputError)) throw error;
      throw new ErrorType(given.origin.locate(`--${name}: ${error.message}`));
    }
  }

  originOf(name: string): Origin | undefined {
    return this.find(name)?.origin;
  }

  warnOfIgnored(): void {
    const ignored = this.given.filter(({ treatment }) => treatment === "ignored");
    ignored[0]?.origin.warn(describeIgnored(ignored.map(({ name }) => `--${name}`)));
  }

  private find(name: string): Given | undefined {
    return this.given.findLast((given) => given.name === name);
  }

  private parseLong(word: string, rest: string[], origin: Origin): void {
    const [, name = "", value] = /^--([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    const exact = this.definitions.find((definition) => definition.name === name);
    const [definition, other] = exact ? [exact] : this.definitions.filter((each) => each.name.startsWith(name));
    if (!definition) {
      const known = this.definitions.map((each) => `--${each.name}`);
      throw new UsageError(origin.locate(`unknown option --${name}; the nearest known one is ${nearest(name, known)}`));
    }
    if (other) throw new UsageError(origin.locate(`--${name} could be --${definition.name} or --${other.name}`));
    if (value !== undefined && !definition.takes) throw new UsageError(origin.locate(`--${name} takes no value`));
    this.add(definition, value, rest, origin);
  }

  private parseShort(word: string, rest: string[], origin: Origin): void {
    for (let at = 1; at < word.length; at++) {
      const definition = this.definitions.find(({ letter }) => letter === word[at]);
      if (!definition) throw new UsageError(origin.locate(`unknown option -${word[at]}`));
      this.add(definition, (definition.takes && word.slice(at + 1)) || undefined, rest, origin);
      if (definition.takes) return;
    }
  }

  private add(
    { name, takes, treatment }: Definition,
    attached: string | undefined,
    rest: string[],
    origin: Origin,
  ): void {
    if (treatment === "refused") throw new InputError(origin.locate(`not supported: --${name}`));
    const value = attached ?? (takes === "=" ? rest.shift() : "");
    if (value === undefined) throw new UsageError(origin.locate(`--${name} needs a value`));
    this.given.push({ name, treatment, value, origin });
  }
}

/** A comma between brackets, as in `12_[1,3]`, belongs to its item. */
export function splitList(text: string): string[] {
  return text.split(/,(?![\d,:%-]*\])/).filter(Boolean);
}
