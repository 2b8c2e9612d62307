import { chmodSync, lstatSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError } from "../../model/base/refusal.ts";
import { commandFile, SLURM_COMMANDS } from "../../model/job/slurm-names.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { systemReason } from "../../platform/os/files.ts";
import type { ClientOptions } from "../connection/connect.ts";
import { inform, print, safe } from "../terminal/output.ts";
import { currentCluster } from "./cluster.ts";

/** It may be the real Slurm's. */
function isSomeoneElses(path: string, name: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats !== undefined && !(stats.isFile() && readFileSync(path, "latin1").includes(`// Berth's ${name}.`));
}

export async function install(words: string[], options: ClientOptions): Promise<void> {
  const [given, extra] = words;
  if (!given || given.startsWith("-") || extra) throw new InputError("name one directory: berth slurm install DIR");
  const directory = resolve(given);
  const program = pathToFileURL(realpathSync(process.argv[1] as string)).href;
  const cluster = await currentCluster(options);
  const flags = [`--installed-for=${JSON.stringify(cluster)}`];
  try {
    const taken = SLURM_COMMANDS.find((name) => isSomeoneElses(join(directory, name), name));
    if (taken) throw new InputError(`${join(directory, taken)} is not Berth's; remove it, or choose another directory`);
    makeDirectorySync(directory);
    for (const name of SLURM_COMMANDS) {
      writeFileSync(join(directory, name), commandFile(name, process.execPath, program, flags));
      chmodSync(join(directory, name), 0o755);
    }
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`cannot write to ${directory}: ${systemReason(error)}`);
  }
  print(`wrote ${SLURM_COMMANDS.join(", ")} to ${safe(directory)}`);
  inform(
    "server" in cluster
      ? `they send everyone's work to ${cluster.server}`
      : "they are for your local cluster; for a shared one, run `berth --server URL slurm install DIR`",
  );
  if (!process.env.PATH?.split(delimiter).includes(directory)) inform("put that directory at the start of your PATH");
}
