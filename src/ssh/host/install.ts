import { readdirSync, rmSync, statSync } from "node:fs";
import { userInfo } from "node:os";
import { basename, dirname, join } from "node:path";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { readIfThere, writePrivately } from "../../platform/os/files.ts";
import { loadLibc } from "../../platform/os/libc.ts";
import { stop } from "../../platform/os/process.ts";
import type { Change, Installation, Installed } from "../protocol/installation.ts";
import { type Layout, PROGRAM } from "../protocol/layout.ts";
import { JoinWatch } from "./joining.ts";
import { chooseAddress, requireServer } from "./network.ts";
import { agentDirectories, findDaemon } from "./processes.ts";
import { agentScript, removeScript } from "./scripts.ts";
import { ensureSupervisor, markSudo, withdraw } from "./supervisor.ts";

/** What the agent keeps of the login's environment, since systemd and cron would give it next to none. */
const KEPT = /^(PATH|HOME|TMPDIR|LD_LIBRARY_PATH|CUDA_VISIBLE_DEVICES|NODE_EXTRA_CA_CERTS|BERTH_AGENT_\w+)$/;

/** Of the fleet's variables, those that would be wrong in a container or under another account. */
const AGENT_ONLY = /^(PATH|HOME|BERTH_\w+)$/;

/** A release that is newer than this may be on its way to another host that shares the home. */
const UNUSED_FOR_MS = 3_600_000;

function scriptFor(installation: Installation, layout: Layout, berth: string[]): string {
  const { servers, node, fleet, blocks, tunnelled, env } = installation;
  const forTasks = Object.keys(env).filter((name) => !AGENT_ONLY.test(name));
  const settings = {
    server: servers.join(","),
    tunnel: tunnelled ? layout.tunnel : undefined,
    "token-file": layout.token,
    "data-dir": layout.data,
    name: node,
    fleet,
    blocks,
    label:
      Object.entries(installation.labels ?? {})
        .map((pair) => pair.join("="))
        .join(",") || undefined,
    address: chooseAddress(installation),
    "task-env": forTasks.length > 0 ? forTasks.join(",") : undefined,
  };
  const flags = Object.entries(settings).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  const login = Object.entries(process.env).filter(([name]) => KEPT.test(name));
  // `JoinWatch` waits for lines that a higher level would leave out.
  const variables = { ...(Object.fromEntries(login) as Record<string, string>), ...env, BERTH_LOG_LEVEL: "info" };
  return agentScript(layout, berth, flags, variables);
}

/** A launcher that is still running has loaded all that it needs. */
function pruneReleases(layout: Layout, programs: string): void {
  const scripts = agentDirectories(layout.base).map((directory) => readIfThere(join(directory, "remove")) ?? "");
  for (const name of readdirSync(programs)) {
    if (!/^(release-|node-|draft\.)/.test(name) || scripts.some((script) => script.includes(`/${name}/`))) continue;
    const path = join(programs, name);
    const madeAtMs = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - madeAtMs > UNUSED_FOR_MS) rmSync(path, { recursive: true, force: true });
  }
}

function warningsFor(startsAtBoot: boolean): string[] {
  const warnings: string[] = [];
  if (!startsAtBoot) {
    const remedy = `install cron or run \`sudo loginctl enable-linger ${userInfo().username}\``;
    warnings.push(`can use neither systemd nor cron, so after a reboot it needs \`berth apply\` again; ${remedy}`);
  }
  if (!loadLibc()) warnings.push("cannot load this machine's koffi, so it starts tasks without posix_spawn");
  return warnings;
}

/** Puts in the new agent. If that does not join, the one before is put back, so that its tasks are not lost. */
async function replaceAgent(layout: Layout, script: string, before: string | undefined): Promise<boolean> {
  const watch = new JoinWatch(layout.log);
  const switchTo = async (text: string): Promise<void> => {
    writePrivately(layout.agent, text);
    await stop(findDaemon(layout.directory, "agent"));
  };
  if (before !== undefined && script !== before) writePrivately(layout.oldLauncher, "");
  await switchTo(script);
  const startsAtBoot = ensureSupervisor(layout);
  try {
    await watch.untilJoined();
    return startsAtBoot;
  } catch (error) {
    if (before === undefined) await withdraw(layout);
    else if (script !== before) {
      // A launcher that the new agent started has the new settings.
      writePrivately(layout.oldLauncher, "");
      await switchTo(before);
    }
    throw error;
  }
}

function changeBetween(before: string | undefined, script: string, release: string): Change {
  if (before === undefined) return "joined";
  if (before === script) return "restarted";
  return before.includes(`/${basename(release)}/`) ? "updated" : "upgraded";
}

/** Runs on the host, from the release that is to be installed. */
export async function install(installation: Installation, layout: Layout, release: string): Promise<Installed> {
  const { token, seen, tunnelled } = installation;
  const berth = [process.execPath, join(release, PROGRAM)];
  const script = scriptFor(installation, layout, berth);
  await requireServer(installation, tunnelled ? layout.tunnel : undefined);

  makeDirectorySync(layout.directory, 0o700);
  if (installation.sudoer) markSudo(layout);
  const before = readIfThere(layout.agent);
  // The token is new each time, and an agent that is connected does not need it.
  const isSame = script === before && readIfThere(layout.token) !== undefined;
  const isRunning = seen !== "absent" && findDaemon(layout.directory, "supervise") !== undefined;
  const owesLauncher = seen === "idle" && readIfThere(layout.oldLauncher) !== undefined;
  if (isSame && isRunning && !owesLauncher)
    return { change: "unchanged", warnings: warningsFor(ensureSupervisor(layout)) };

  writePrivately(layout.token, token);
  writePrivately(layout.remove, removeScript(layout, berth, installation));
  const startsAtBoot = await replaceAgent(layout, script, before);
  pruneReleases(layout, dirname(release));
  return { change: changeBetween(before, script, release), warnings: warningsFor(startsAtBoot) };
}
