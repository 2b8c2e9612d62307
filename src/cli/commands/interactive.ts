import type { Command } from "commander";
import { parsePortMapping } from "../../model/job/port-mapping.ts";
import { type ClientOptions, clientCommand } from "../connection/connect.ts";
import { assignment, integer } from "../input/flags.ts";
import type { ExecOptions } from "../interactive/exec.ts";

const taskIndex = integer(0, Number.MAX_SAFE_INTEGER);

export function register(program: Command): void {
  addTerminalOptions(clientCommand(program, "exec <id> <command...>", "start a further process in a running task"))
    .usage("[options] ID -- COMMAND...")
    .option("--task <index>", "default: the lowest that runs", taskIndex)
    .option("--env <name=value>", "set a variable", assignment)
    .option("--cwd <dir>", "an absolute path on the node (default: the task's directory)")
    .action(async (ref: string, command: string[], options: ExecOptions) =>
      (await import("../interactive/exec.ts")).exec(ref, command, options),
    );
  clientCommand(program, "forward <id> <port...>", "bring a task's port to this machine's loopback")
    .usage("[options] ID [LOCAL:]PORT...")
    .option("--task <index>", "default: the lowest that runs", taskIndex)
    .action(async (ref: string, ports: string[], options: ClientOptions & { task?: number }) =>
      (await import("../interactive/forward.ts")).forward(ref, ports.map(parsePortMapping), options),
    );
}

export function addTerminalOptions(command: Command): Command {
  return command
    .option("-i, --interactive", "pass on standard input")
    .option("-t, --tty", "run it on a terminal, and give it this one");
}
