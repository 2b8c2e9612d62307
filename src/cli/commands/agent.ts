import { type Command, InvalidArgumentError, Option } from "commander";
import type { AgentOptions } from "../../agent/settings.ts";
import { assignment, cpuCount, integer, list, matching, size } from "../input/flags.ts";

interface Flags extends Omit<AgentOptions, "servers" | "memoryBytes" | "cacheBytes" | "resources" | "labels"> {
  server: string;
  memory?: number;
  cache?: number;
  resource?: Record<string, number>;
  label?: Record<string, string>;
}

export function register(program: Command): void {
  const command = program.command("agent").description("Offer this machine to a cluster as a node");
  const options = [
    option("--server <urls>", "the cluster's servers, joined by commas").makeOptionMandatory(),
    option("--token-file <file>", "a copy of the cluster's join.token").makeOptionMandatory(),
    option("--data-dir <dir>", "where the node's identity, journal and output are kept")
      .argParser(matching(/./s, "Name a directory."))
      .makeOptionMandatory(),
    option("--name <name>", "the node's name (default: the host name)"),
    option("--cpus <n>", "CPUs to offer (default: detected)").argParser(cpuCount),
    option("--memory <size>", "memory to offer (default: detected)").argParser(size),
    option("--gpus <n>", "GPUs to offer (default: detected)").argParser(integer(0)),
    option("--resource <name=n>", "counts to offer, such as licence=2; repeat or join by commas").argParser(counts),
    option("--label <key=value>", "labels for --on; repeat or join by commas").argParser(assignments),
    option("--address <ip>", "where other nodes reach this one (default: its address towards the server)"),
    option("--blocks <n|auto|shared>", "equal parts that tasks take whole (default: shared)").argParser(blocks),
    option("--runtime <name>", "what runs containers (default: auto)").choices(["auto", "none", "podman", "docker"]),
    option("--cache <size>", "how much of uploaded files to keep for later tasks (default: 10G)").argParser(size),
    option("--fleet <name>", "the fleet that lists this node"),
    option("--task-env <names>", "variables of the agent's to give to its tasks, joined by commas").argParser(list),
    option("--tunnel <prefix>", "dial each server through the Unix socket PREFIX.PORT").hideHelp(),
  ];
  for (const each of options) command.addOption(each);
  command.action(async ({ server, memory: memoryBytes, cache: cacheBytes, resource, label, ...rest }: Flags) => {
    const { runAgent } = await import("../../agent/main.ts");
    await runAgent({ ...rest, servers: list(server), memoryBytes, cacheBytes, resources: resource, labels: label });
  });
}

/** Each flag has a variable: `--data-dir` has BERTH_AGENT_DATA_DIR. */
function option(flags: string, description: string): Option {
  const made = new Option(flags, description);
  return made.env(`BERTH_AGENT_${made.name().toUpperCase().replaceAll("-", "_")}`);
}

function blocks(text: string): AgentOptions["blocks"] {
  if (text === "auto" || text === "shared") return text;
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a number of blocks, auto or shared.");
  return Number(text);
}

/** A comma starts another assignment only where a name and `=` follow, so a value may hold commas. */
function assignments(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  return text.split(/,(?=[^,=]+=)/).reduce((all, each) => assignment(each, all), earlier);
}

function counts(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const named = Object.entries(assignments(text)).map(([name, count]) => [name, integer(0)(count)]);
  return { ...earlier, ...Object.fromEntries(named) };
}
