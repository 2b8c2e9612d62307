import { Command } from "commander";
import { retireLauncher } from "../agent/main.ts";
import { handOver, installFromInput, remove } from "../ssh/host/main.ts";
import type { HandoverStep } from "../ssh/protocol/installation.ts";
import * as agent from "./commands/agent.ts";
import * as change from "./commands/change.ts";
import * as control from "./commands/control.ts";
import * as follow from "./commands/follow.ts";
import * as inspect from "./commands/inspect.ts";
import * as interactive from "./commands/interactive.ts";
import * as nodes from "./commands/nodes.ts";
import * as slurm from "./commands/slurm.ts";
import * as submit from "./commands/submit.ts";
import { EXIT, exit, exitWithError, outputUsageError } from "./terminal/exit.ts";
import { print } from "./terminal/output.ts";
import { checkWritesToFiles } from "./terminal/standard-streams.ts";

/** The program that SSH hosts get: `berth agent`, what sets it up, and the commands for jobs, which tasks may run. */

const program = new Command("berth")
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({ outputError: outputUsageError });
for (const commands of [agent, submit, inspect, follow, interactive, control, change, nodes, slurm])
  commands.register(program);
program.command("install <base>").action(async (base: string) => print(JSON.stringify(await installFromInput(base))));
program
  .command("remove <base> <node> <cluster>")
  .action((base: string, node: string, cluster: string) => remove(base, { node, cluster }));
program
  .command("hand-over <step> <base> <node> <cluster>")
  .action(async (step: HandoverStep, base: string, node: string, cluster: string) =>
    print(await handOver(step, base, { node, cluster })),
  );
program
  .command("retire <data-dir>")
  .action(async (dataDir: string) => exit((await retireLauncher(dataDir)) ? 0 : EXIT.failed));

checkWritesToFiles();
process.on("uncaughtException", exitWithError);
program.parseAsync().catch(exitWithError);
