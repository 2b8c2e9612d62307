import { definitionsOf, UsageError } from "../../formats/slurm/options.ts";
import { InputError } from "../../model/base/refusal.ts";
import { SLURM_COMMANDS, type SlurmCommand } from "../../model/job/slurm-names.ts";
import { asTyped } from "../input/arguments.ts";
import { describeFailure, EXIT, exit } from "../terminal/exit.ts";
import { print } from "../terminal/output.ts";
import type { SlurmOptions } from "./cluster.ts";
import { install } from "./install.ts";
import { type CommandDefinition, Invocation } from "./invocation.ts";
import { deliverSignal } from "./jobs/signals.ts";
import { sacct } from "./sacct.ts";
import { sbatch } from "./sbatch.ts";
import { scancel } from "./scancel.ts";
import { scontrol } from "./scontrol.ts";
import { sinfo } from "./sinfo.ts";
import { squeue } from "./squeue.ts";
import { srun } from "./srun.ts";

const COMMANDS: Record<SlurmCommand, CommandDefinition> = { sbatch, squeue, scancel, sinfo, sacct, scontrol, srun };

/** Tools read the number to learn which options they may use. */
const VERSION = "slurm 22.05.8";

const EXIT_BAD_OPTION = 255;

function describeUsage(name: string, { grammar, operands }: CommandDefinition): string {
  const options = definitionsOf({ honoured: grammar.honoured ?? "" }).map(
    ({ letter, name: long, takes }) =>
      `  ${letter ? `-${letter},` : "   "} --${long}${takes && (takes === "=" ? "=VALUE" : "[=VALUE]")}`,
  );
  return `Usage: ${name} [options] ${operands}\nBerth's ${name}. These options work as in Slurm:\n${options.join("\n")}`;
}

async function runCommand(name: SlurmCommand, invocation: Invocation): Promise<number> {
  const [first] = invocation.words;
  const isSubmitting = name === "sbatch" || name === "srun";
  if (first === "--version" || first === "-V") print(VERSION);
  else if (first === "--help" || first === "--usage" || (first === "-h" && isSubmitting))
    print(describeUsage(name, COMMANDS[name]));
  else {
    // If the reader leaves before the job or step has ended, that must not pass for success.
    if (isSubmitting) process.exitCode = EXIT.closedPipe;
    try {
      return await COMMANDS[name].run(invocation);
    } catch (error) {
      invocation.printError(describeFailure(error));
      return error instanceof UsageError && isSubmitting ? EXIT_BAD_OPTION : 1;
    }
  }
  return 0;
}

export async function runSlurm(name: string, words: string[], client: SlurmOptions): Promise<void> {
  const invocation = new Invocation(name, asTyped(words), client);
  const command = SLURM_COMMANDS.find((known) => known === name);
  if (command) exit(await runCommand(command, invocation));
  else if (name === "install") await install(words, client);
  // This is the half of scancel that runs on a node.
  else if (name === "signal") deliverSignal(words);
  else throw new InputError(`there is no command ${name}; choose from install, ${SLURM_COMMANDS.join(", ")}`);
}
