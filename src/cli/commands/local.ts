import type { Command } from "commander";
import { Berth } from "../../client/berth.ts";
import { LOCAL_NODE } from "../../model/base/limits.ts";
import type { JobView } from "../../model/wire/views.ts";
import { describeAmounts, firstFew } from "../../wording/values.ts";
import { configuredServer, savedLogin } from "../connection/connect.ts";
import { cpuCount, given, integer, size } from "../input/flags.ts";
import { chooseLocal } from "../local/choice.ts";
import type { Capacity } from "../local/lifecycle.ts";
import { adminToken, type LocalPaths, localPaths, readDaemons, runningUrl } from "../local/state.ts";
import { inform, report, warn } from "../terminal/output.ts";

export function register(program: Command): void {
  program
    .command("up")
    .description("start the local cluster, or change its capacity, which is remembered")
    .option("--cpus <n>", "default: what the machine has", cpuCount)
    .option("--memory <size>", "default: what the machine has", size)
    .option("--gpus <n>", "default: what the machine has", integer(0, 1024))
    .option("--detect", "forget the capacity that was given before")
    .option("--json", "print the result as JSON")
    .action(up);
  program
    .command("down")
    .description("stop the local cluster and its tasks; all records are kept")
    .option("--json", "print the result as JSON")
    .action(down);
  program
    .command("tunnels <directory>", { hidden: true })
    .description("keep up the tunnels to SSH hosts; `berth apply` starts it")
    .action(async (directory: string) => (await import("../../ssh/tunnels/daemon.ts")).runTunnelDaemon(directory));
}

async function up(options: Capacity & { detect?: boolean; json?: boolean }): Promise<void> {
  const { bringUp } = await import("../local/lifecycle.ts");
  const paths = localPaths();
  const { cpus, memory, gpus } = options;
  const server = await bringUp(paths, {
    start: true,
    capacity: (remembered) => ({ ...(options.detect ? {} : remembered), ...given({ cpus, memory, gpus }) }),
  });
  chooseLocal(paths);
  const nodes = await new Berth({ server, token: adminToken(paths) }).nodes();
  const capacity = nodes.find((node) => node.name === LOCAL_NODE)?.capacity ?? {};
  const sentence = `The local cluster is up at ${server}, with ${describeAmounts(capacity)}.`;
  await report(options, { server, home: paths.home, capacity }, sentence);
  const other = await configuredServer({}, savedLogin());
  if (other && other !== server) warn(`other commands go to ${other}; unset BERTH_SERVER, or run \`berth logout\``);
}

async function down(options: { json?: boolean }): Promise<void> {
  const { bringDown } = await import("../local/lifecycle.ts");
  const paths = localPaths();
  const interrupted = (await runningJobs(paths).catch(() => [])).map((job) => job.id);
  const stopped = await bringDown(paths);
  await report(options, { stopped }, stopped ? "The local cluster is down." : "The local cluster was not running.");
  if (interrupted.length > 0) {
    inform(
      `running tasks were killed (job ${firstFew(interrupted)}); after \`berth up\` they start again, unless --at-most-once`,
    );
  }
}

async function runningJobs(paths: LocalPaths): Promise<JobView[]> {
  const server = runningUrl(readDaemons(paths));
  if (!server) return [];
  const patience = { unreachedMs: 0, unavailableMs: 0, silenceMs: 1_000 };
  return new Berth({ server, token: adminToken(paths), patience, allowOlderServer: true }).jobs({ state: ["running"] });
}
