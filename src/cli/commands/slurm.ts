import { type Command, Option } from "commander";
import type { SlurmOptions } from "../slurm/cluster.ts";

const HELP = `
Commands:
  install DIR    write the commands below into DIR, for your PATH; they keep to the cluster that berth uses now
  sbatch, squeue, scancel, sinfo, sacct, scontrol, srun`;

export function register(program: Command): void {
  program
    .command("slurm")
    .description("install or run Slurm's commands, which then work on this cluster")
    .argument("<command>")
    .argument("[arguments...]")
    .addOption(new Option("--installed-for <json>").argParser((text) => JSON.parse(text)).hideHelp())
    .passThroughOptions()
    .addHelpText("after", HELP)
    .action(async (name: string, words: string[], { installedFor }: SlurmOptions) => {
      const { runSlurm } = await import("../slurm/main.ts");
      await runSlurm(name, words, { server: program.opts().server, installedFor });
    });
}
