import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { quote } from "shlex";
import { isLoopback } from "../../platform/network/dial.ts";
import { HostFailure } from "../protocol/failure.ts";
import type { Installation } from "../protocol/installation.ts";
import { type Layout, nameOf } from "../protocol/layout.ts";
import { type AgentProcess, agentDirectories, agentProcesses } from "./processes.ts";
import { run } from "./programs.ts";

/** An agent on this host that belongs to another cluster. */
export interface OtherAgent {
  uid: number;
  gid: number;
  /** Where it dials, if that can be seen. */
  servers?: string | undefined;
  /** Set if `berth apply` installed it, and it was not started by hand. */
  directory?: string | undefined;
  pid?: number;
  /** This account can run its `remove` script as its owner. */
  isRemovable: boolean;
}

const FLEET_DATA = /^(\/.*\.berth\/nodes\/[^/]+-[0-9a-f]{12})\/data$/s;
const REMOVAL_TIMEOUT_MS = 120_000;
const QUOTED_CHARACTERS = 200;

/** Root runs as root only what lies in its own directory: any account can put a path on a command line. */
function mayRemove(directory: string, uid: number, { base }: Layout): boolean {
  if (process.getuid?.() !== 0) return uid === process.getuid?.();
  return uid !== 0 || agentDirectories(base).includes(directory);
}

/** One that serves a server on this very host, as a local cluster's does, makes no claim on the host. */
function dialsElsewhere(servers: string | undefined, ours: string[]): boolean {
  const parse = (urls: string[]): URL[] => urls.flatMap((url) => (URL.canParse(url) ? new URL(url) : []));
  const origins = parse(ours).map(({ origin }) => origin);
  return !parse(servers?.split(",") ?? []).some(
    ({ hostname, origin }) => isLoopback(hostname) || origins.includes(origin),
  );
}

function running(
  { pid, uid, gid, option }: AgentProcess,
  { cluster, urls }: Installation,
  layout: Layout,
): OtherAgent[] {
  const directory = FLEET_DATA.exec(option("data-dir") ?? "")?.[1];
  const servers = option("server");
  if (!directory) return dialsElsewhere(servers, urls) ? [{ pid, uid, gid, servers, isRemovable: false }] : [];
  if (basename(directory) === nameOf({ node: option("name") ?? "", cluster })) return [];
  return [{ uid, gid, servers, directory, isRemovable: mayRemove(directory, uid, layout) }];
}

/** Hosts may share a home, so an agent that does not run is taken for this host's only if its node has the same name. */
function installed({ sudoer }: Installation, layout: Layout): OtherAgent[] {
  const nodeOf = (name: string): string => name.slice(0, name.lastIndexOf("-"));
  return [layout.base, ...(sudoer ? [sudoer.base] : [])].flatMap(agentDirectories).flatMap((directory) => {
    const name = basename(directory);
    if (name === layout.name || nodeOf(name) !== nodeOf(layout.name) || !existsSync(join(directory, "agent")))
      return [];
    const { uid, gid } = statSync(directory);
    return { uid, gid, directory, isRemovable: mayRemove(directory, uid, layout) };
  });
}

export function findOtherAgents(installation: Installation, layout: Layout): OtherAgent[] {
  const found = agentProcesses().flatMap((agent) => running(agent, installation, layout));
  for (const agent of installed(installation, layout))
    if (!found.some(({ directory }) => directory === agent.directory)) found.push(agent);
  return found;
}

function describe({ uid, servers, directory, pid }: OtherAgent): string {
  const account = run("id", ["-nu", String(uid)]).stdout.trim() || uid;
  const place = directory === undefined ? `process ${pid}` : `in ${directory.slice(0, QUOTED_CHARACTERS)}`;
  return `${account}'s agent, ${place}${servers ? `, for ${servers.slice(0, QUOTED_CHARACTERS)}` : ""}`;
}

export function refuseFor([other]: OtherAgent[]): void {
  if (!other) return;
  const advice =
    "Check which cluster you are logged in to. To move the host, remove it from that one, or apply with --take-over.";
  throw new HostFailure("other-cluster", `belongs to another cluster (${describe(other)}). ${advice}`);
}

export function warningOf(other: OtherAgent): string {
  const { directory, isRemovable } = other;
  const command = directory && `\`sh ${quote(join(directory, "remove"))}\``;
  const byOwner = command ? `${command} under that account ends it` : "whoever started it must stop it";
  return `also works for another cluster (${describe(other)}); ${isRemovable ? "--take-over ends that" : byOwner}`;
}

/** Kills the agent's tasks and removes it, where this account can. Says what has become of it. */
export function evict(other: OtherAgent): string {
  const { directory, uid, gid, isRemovable } = other;
  if (directory === undefined || !isRemovable) return warningOf(other);
  const env = {
    PATH: process.env.PATH,
    HOME: dirname(dirname(dirname(directory))),
    XDG_RUNTIME_DIR: `/run/user/${uid}`,
  };
  const owner = uid === process.getuid?.() ? {} : { uid, gid, env };
  const options = { ...owner, cwd: "/", timeout: REMOVAL_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
  const { ok, stderr } = run("/bin/sh", [join(directory, "remove")], "", options);
  if (ok) return `was taken from another cluster (${describe(other)}), whose tasks there were killed`;
  throw new HostFailure(
    "set-up-failed",
    `has joined, but still works for another cluster (${describe(other)}): ${stderr.slice(-QUOTED_CHARACTERS)}`,
  );
}
