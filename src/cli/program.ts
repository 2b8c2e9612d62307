import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import * as agent from "./commands/agent.ts";
import * as change from "./commands/change.ts";
import * as completion from "./commands/completion.ts";
import * as control from "./commands/control.ts";
import * as downloads from "./commands/downloads.ts";
import * as files from "./commands/files.ts";
import * as fleets from "./commands/fleets.ts";
import * as follow from "./commands/follow.ts";
import * as history from "./commands/history.ts";
import * as inspect from "./commands/inspect.ts";
import * as interactive from "./commands/interactive.ts";
import * as kube from "./commands/kube.ts";
import * as local from "./commands/local.ts";
import * as login from "./commands/login.ts";

import * as nodes from "./commands/nodes.ts";
import * as queues from "./commands/queues.ts";
import * as replay from "./commands/replay.ts";
import * as reservations from "./commands/reservations.ts";
import * as restore from "./commands/restore.ts";
import * as secrets from "./commands/secrets.ts";
import * as server from "./commands/server.ts";
import * as services from "./commands/services.ts";
import * as slurm from "./commands/slurm.ts";
import * as submit from "./commands/submit.ts";
import * as templates from "./commands/templates.ts";
import * as tokens from "./commands/tokens.ts";
import * as ui from "./commands/ui.ts";
import * as users from "./commands/users.ts";
import { outputUsageError } from "./terminal/exit.ts";

const GROUPS: Record<string, { register(program: Command): void }[]> = {
  "Starting work:": [submit, files, slurm, templates, secrets],
  "Jobs:": [inspect, follow, interactive, downloads, control, change, services],
  "The cluster:": [ui, nodes, fleets, queues, reservations, users, tokens, login],
  "History:": [history, restore, replay],
  "Daemons:": [local, server, agent, kube],
};

const EXAMPLES = `
Examples:
  berth run -- echo hello                         starts a local cluster if there is no other
  berth run --each-line files.txt -- gzip {}      a task for each line
  berth submit --gpus 2 --time 4h -- ./train.sh   prints the job's id`;

/** Declaring every command takes several milliseconds, so it stops once `wanted` is declared. */
export function createProgram(wanted?: string): Command {
  const program = new Command("berth")
    .description(manifest.description)
    .version(manifest.version)
    .option("--server <urls>", "the cluster's servers, joined by commas (or BERTH_SERVER)")
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: outputUsageError })
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .showHelpAfterError("Add --help to see the usage.")
    .addHelpText("after", EXAMPLES);

  for (const [heading, modules] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const module of modules) {
      module.register(program);
      if (program.commands.some((command) => command.name() === wanted)) return program;
    }
  }
  program.commandsGroup("Help:").helpCommand("help [command]", "list a command's options");
  completion.register(program);

  return program;
}
