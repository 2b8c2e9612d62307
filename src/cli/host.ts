import { Command } from "commander";
import { retireLauncher } from "../agent/main.ts";
import { installFromInput, remove } from "../fleets/ssh/host/main.ts";
import * as agent from "./commands/agent.ts";
import { EXIT, exit, fail, outputUsageError } from "./exit.ts";
import { print } from "./output.ts";

/** The program that SSH hosts get: `berth agent`, and what sets it up. People do not run it themselves. */

const program = new Command("berth").configureOutput({ outputError: outputUsageError });
agent.register(program);
program.command("install").action(async () => print(JSON.stringify(await installFromInput())));
program.command("remove <node> <cluster>").action((node: string, cluster: string) => remove({ node, cluster }));
program
  .command("retire <data-dir>")
  .action(async (dataDir: string) => exit((await retireLauncher(dataDir)) ? 0 : EXIT.failed));

process.on("uncaughtException", fail);
program.parseAsync().catch(fail);
