import type { Command } from "commander";

const HELP = `
Commands:
  install DIR    write the commands below into DIR, for your PATH
  sbatch, squeue, scancel, sinfo, sacct, scontrol, srun`;

export function register(program: Command): void {
  program
    .command("slurm")
    .description("install or run Slurm's commands, which then work on this cluster")
    .argument("<command>")
    .argument("[arguments...]")
    .passThroughOptions()
    .addHelpText("after", HELP)
    .action(async (name: string, words: string[]) => {
      const { runSlurm } = await import("../slurm/main.ts");
      await runSlurm(name, words, { server: program.opts().server });
    });
}
