import { InputError } from "../../model/refusal.ts";
import { describeIgnored } from "../batch/text.ts";
import { nearest } from "../syntax/nearest.ts";

/** Slurm's commands read their options as getopt does, whether from a command line or from a script's directives. */

/** An option or a value that cannot be read, for which Slurm's commands have an exit code of their own. */
export class UsageError extends InputError {}

/** Where an option was written. */
export interface Place {
  /** The message, after the file and line if there are any. */
  locate(message: string): string;
  warn(message: string): void;
}

/** `ignored` options change nothing here and get a warning; `idle` ones ask for what happens anyway. */
type Treatment = "honoured" | "idle" | "ignored" | "refused";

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
  place: Place;
}

function definitionsOf(grammar: Grammar): Definition[] {
  return Object.entries(grammar).flatMap(([treatment, text]) =>
    [...text.matchAll(/(?:(\w),)?([\w-]+)([=?]?)/g)].map(([, letter, name = "", takes = ""]) => ({
      name,
      letter,
      takes,
      treatment: treatment as Treatment,
    })),
  );
}

/** A command's options. Of one that is given twice the later counts, so weaker sources are read first. */
export class Options {
  private readonly definitions: Definition[];
  private readonly given: Given[] = [];

  constructor(grammar: Grammar) {
    this.definitions = definitionsOf(grammar);
  }

  /** Returns the operands. Unless they `mingle` with the options, the first ends the options. */
  parse(words: readonly string[], place: Place, { mingle = false } = {}): string[] {
    const rest = [...words];
    const operands: string[] = [];
    for (let word = rest.shift(); word !== undefined && word !== "--"; word = rest.shift()) {
      if (word.startsWith("--")) this.parseLong(word, rest, place);
      else if (/^-./s.test(word)) this.parseShort(word, rest, place);
      else if (operands.push(word) && !mingle) break;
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

  read<T>(name: string, parse: (text: string) => T, Fault: typeof InputError = UsageError): T | undefined {
    const given = this.find(name);
    try {
      return given && parse(given.value);
    } catch (error) {
      if (!given || !(error instanceof InputError)) throw error;
      throw new Fault(given.place.locate(`--${name}: ${error.message}`));
    }
  }

  placeOf(name: string): Place | undefined {
    return this.find(name)?.place;
  }

  warnOfIgnored(): void {
    const ignored = this.given.filter(({ treatment }) => treatment === "ignored");
    ignored[0]?.place.warn(describeIgnored(ignored.map(({ name }) => `--${name}`)));
  }

  private find(name: string): Given | undefined {
    return this.given.findLast((given) => given.name === name);
  }

  private parseLong(word: string, rest: string[], place: Place): void {
    const [, name = "", value] = /^--([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    const exact = this.definitions.find((definition) => definition.name === name);
    const [definition, rival] = exact ? [exact] : this.definitions.filter((each) => each.name.startsWith(name));
    if (!definition) {
      const known = this.definitions.map((each) => each.name);
      throw new UsageError(
        place.locate(`unknown option --${name}; the nearest known one is --${nearest(name, known)}`),
      );
    }
    if (rival) throw new UsageError(place.locate(`--${name} could be --${definition.name} or --${rival.name}`));
    if (value !== undefined && !definition.takes) throw new UsageError(place.locate(`--${name} takes no value`));
    this.add(definition, value, rest, place);
  }

  private parseShort(word: string, rest: string[], place: Place): void {
    for (let at = 1; at < word.length; at++) {
      const definition = this.definitions.find(({ letter }) => letter === word[at]);
      if (!definition) throw new UsageError(place.locate(`unknown option -${word[at]}`));
      this.add(definition, (definition.takes && word.slice(at + 1)) || undefined, rest, place);
      if (definition.takes) return;
    }
  }

  private add(
    { name, takes, treatment }: Definition,
    attached: string | undefined,
    rest: string[],
    place: Place,
  ): void {
    if (treatment === "refused") throw new InputError(place.locate(`not supported: --${name}`));
    const value = attached ?? (takes === "=" ? rest.shift() : "");
    if (value === undefined) throw new UsageError(place.locate(`--${name} needs a value`));
    this.given.push({ name, treatment, value, place });
  }
}

/** A comma between brackets, as in `12_[1,3]`, belongs to its item. */
export function splitList(text: string): string[] {
  return text.split(/,(?![\d,:%-]*\])/).filter(Boolean);
}
