import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as shell from "shlex";
import type { ProviderSpec } from "../../../model/fleet/spec.ts";
import { makeDirectory } from "../../../platform/os/directories.ts";
import { agentFlags, type ProvidedFleet, type Provider, type ProviderHost } from "./provider.ts";
import { runCommand } from "./run-command.ts";

type Commands = Extract<ProviderSpec, { type: "command" }>;

const LIMIT_MS = { list: 120_000, destroy: 600_000 };

/** Runs the agent in the foreground, under any account. `echo` is built in, so the token is in no process's arguments. */
function startScript(node: string, token: string, flags: string[]): string {
  return `#!/bin/sh
set -eu
if [ "$(id -u)" = 0 ]; then base=/var/lib; else base="$HOME/.local/state"; fi
dir="\${BERTH_AGENT_DATA_DIR:-$base/berth-agent/${node}}"
(umask 077 && mkdir -p "$dir" && echo ${token} >"$dir/join.token")
exec berth agent --data-dir "$dir" --token-file "$dir/join.token" ${shell.join(flags)}
`;
}

/** An administrator's own commands. They learn all that they need from their environment. */
export function commandProvider(fleet: ProvidedFleet, commands: Commands, host: ProviderHost): Provider {
  // The server's own variables may hold its database's password.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(BERTH_|PG)/.test(name));
  const env = { ...Object.fromEntries(inherited), BERTH_CLUSTER: host.cluster, BERTH_FLEET: fleet.name };
  const run = (verb: keyof Provider, limitMs: number, more: Record<string, string> = {}): Promise<string> =>
    runCommand({ verb, command: commands[verb], env: { ...env, ...more }, limitMs, scratch: host.directory });
  const forget = (name: string): Promise<void> => rm(join(host.directory, name), { recursive: true, force: true });

  return {
    async create(name): Promise<void> {
      const token = host.tokenFor(name);
      const script = startScript(name, token, agentFlags(fleet, name, host.servers));
      const file = join(host.directory, name, "start.sh");
      try {
        await makeDirectory(join(host.directory, name), 0o700);
        await writeFile(file, script, { mode: 0o700 });
        await run("create", fleet.spec.joinTimeoutMs, {
          BERTH_INSTANCE: name,
          BERTH_SERVERS: host.servers,
          BERTH_JOIN_TOKEN: token,
          BERTH_START: script,
          BERTH_START_FILE: file,
        });
      } finally {
        await forget(name);
      }
    },

    async list(): Promise<string[]> {
      return (await run("list", LIMIT_MS.list)).split(/\s+/).filter(Boolean);
    },

    async destroy(name): Promise<void> {
      // A server that died in mid-creation left the start script behind.
      await forget(name);
      await run("destroy", LIMIT_MS.destroy, { BERTH_INSTANCE: name });
    },
  };
}
