import type { Berth } from "../../client/berth.ts";
import { type Grammar, Options, type Origin } from "../../formats/slurm/options.ts";
import { InputError } from "../../model/base/refusal.ts";
import { note, safe, safeLines } from "../terminal/output.ts";
import { connectSlurm, type SlurmOptions } from "./cluster.ts";

/** One use of one of Slurm's commands. */
export class Invocation implements Origin {
  private readonly warned = new Set<string>();
  private connection: Promise<Berth> | undefined;

  constructor(
    readonly name: string,
    readonly words: string[],
    private readonly client: SlurmOptions,
  ) {}

  locate(message: string): string {
    return message;
  }

  /** Once, although options may be read twice. */
  readonly warn = (message: string): void => {
    if (!this.warned.has(message)) note(`${this.name}: warning: ${safe(message)}`);
    this.warned.add(message);
  };

  printError(message: string): void {
    note(`${this.name}: error: ${safeLines(message)}`);
  }

  parse(grammar: Grammar, { interspersed = true } = {}): { options: Options; operands: string[] } {
    const options = new Options(grammar);
    return { options, operands: options.parse(this.words, this, { interspersed }) };
  }

  /** For a command that takes nothing but options. */
  options(grammar: Grammar): Options {
    const { options, operands } = this.parse(grammar);
    if (operands.length > 0) throw new InputError(`${JSON.stringify(operands[0])} belongs to no option`);
    return options;
  }

  /** With `start`, a local cluster may be made if there is no other. */
  berth({ start = false } = {}): Promise<Berth> {
    this.connection ??= connectSlurm(this.client, start);
    return this.connection;
  }
}

/** A command's grammar, and what it does. It resolves to its exit code. */
export interface CommandDefinition {
  grammar: Grammar;
  operands: string;
  run(invocation: Invocation): Promise<number>;
}
