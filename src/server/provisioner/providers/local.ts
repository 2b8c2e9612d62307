import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { appendFile, open, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { DataDirectory } from "../../../agent/ipc/data-directory.ts";
import { formatDuration } from "../../../model/base/quantities.ts";
import { makeDirectory } from "../../../platform/os/directories.ts";
import { daemonEnvironment, identify, stop } from "../../../platform/os/process.ts";
import { writePrivateFile } from "../../startup/data-dir.ts";
import { quoteLogTail } from "./log-tail.ts";
import { agentFlags, type ProvidedFleet, type Provider, type ProviderHost } from "./provider.ts";

const POLL_MS = 50;

/** In an instance's directory, which is its agent's data directory: which process the agent is. */
const PROCESS_FILE = "process.json";

/** The agent starts only once its process is on record: if the server dies before that, `read` fails. */
const GATE = 'umask 022 && read -r go && exec "$@" </dev/null';

/** Instances that are agents on the server's machine. They outlive the server, as a cloud's would. */
export function localProvider(fleet: ProvidedFleet, host: ProviderHost): Provider {
  return {
    async create(name): Promise<void> {
      const home = join(host.directory, name);
      const tokenFile = join(home, "join.token");
      await makeDirectory(home, 0o700);
      await writeFile(tokenFile, `${host.tokenFor(name)}\n`, { mode: 0o600 });
      const { cpus, memory, gpus = 0 } = fleet.spec.resources;
      const flags = [...agentFlags(fleet, name, host.servers), `--data-dir=${home}`, `--token-file=${tokenFile}`];
      flags.push(`--gpus=${gpus}`);
      if (cpus !== undefined) flags.push(`--cpus=${cpus}`);
      if (memory !== undefined) flags.push(`--memory=${memory}B`);
      await startAgent(home, flags, fleet.spec.joinTimeoutMs);
    },
    list: () => instancesIn(host.directory),
    destroy: (name) => destroyInstance(join(host.directory, name)),
  };
}

/** Ends every local instance, with its tasks. Stop the server first, or it makes more. */
export async function destroyLocalInstances(directory: string): Promise<void> {
  const names = await instancesIn(directory);
  await Promise.all(names.map((name) => destroyInstance(join(directory, name))));
}

async function instancesIn(directory: string): Promise<string[]> {
  const names = existsSync(directory) ? await readdir(directory) : [];
  return names.filter((name) => existsSync(join(directory, name, PROCESS_FILE)));
}

/** Resolves when the agent has accepted its flags. */
async function startAgent(home: string, flags: string[], limitMs: number): Promise<void> {
  const program = fileURLToPath(new URL("./berth.js", import.meta.url));
  const log = await open(join(home, "agent.log"), "a+", 0o600);
  try {
    const child = spawn("/bin/sh", ["-c", GATE, "sh", process.execPath, program, "agent", ...flags], {
      cwd: "/",
      detached: true,
      env: daemonEnvironment(),
      stdio: ["pipe", log.fd, log.fd],
    });
    await once(child, "spawn");
    child.unref();
    const gate = child.stdin?.on("error", () => {});
    await writePrivateFile(join(home, PROCESS_FILE), JSON.stringify(identify(Number(child.pid)) ?? {}))
      .then(() => gate?.write("\n"))
      .finally(() => gate?.end());
    const deadlineMs = performance.now() + limitMs;
    while (!existsSync(new DataDirectory(home).agentLock)) {
      if (child.exitCode !== null || child.signalCode) throw new Error(`the agent ended${await quoteLogTail(log)}`);
      if (performance.now() > deadlineMs) throw new Error(`the agent did not start within ${formatDuration(limitMs)}`);
      await sleep(POLL_MS, undefined, { ref: false });
    }
  } finally {
    await log.close();
  }
}

async function destroyInstance(home: string): Promise<void> {
  const path = join(home, PROCESS_FILE);
  if (existsSync(path)) await stop(JSON.parse(await readFile(path, "utf8")));
  const data = new DataDirectory(home);
  if (existsSync(data.agentLock)) {
    // A launcher that the agent had only just started has yet to make this file, and would be overlooked.
    await appendFile(data.launcherLock, "");
    const { stopLauncher } = await import("../../../agent/main.ts");
    await stopLauncher(home);
  }
  await rm(home, { recursive: true, force: true, maxRetries: 3 });
}
