import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { readIfThere } from "../../platform/os/files.ts";
import { isAlive, type ProcessIdentity } from "../../platform/os/process.ts";
import { parseMessage } from "../../platform/streams/json.ts";
import { NoClusterError } from "../terminal/exit.ts";

/** Where the local cluster and the saved login live, within the home directory. */
const NAMES = {
  /** The data directories of the two daemons. */
  server: "server",
  agent: "agent",
  adminToken: "server/admin.token",
  joinToken: "server/join.token",
  /** The agent's credential, and the token with which it gets its name back if it has lost that. */
  nodeSecret: "agent/node.secret",
  nodeToken: "node.token",
  /** Which processes the daemons are, and where the server listens. */
  daemons: "daemons.json",
  /** The capacity that `berth up` was given. */
  settings: "local.json",
  /** There between `berth down` and the next start. */
  downMarker: "down",
  /** There once `berth up` has asked for the local cluster, until `berth down` or `berth login`. */
  upMarker: "up",
  /** Held by the command that is starting or stopping the cluster. */
  lock: "local.lock",
  /** The tunnels to SSH hosts that are to be kept up. */
  tunnels: "tunnels",
  login: "login.json",
  /** There from the start of a `berth login` until one succeeds. It names the servers. */
  unfinishedLogin: "login.unfinished",
};

export type LocalPaths = Record<keyof typeof NAMES | "home", string>;

export function localPaths(env: NodeJS.ProcessEnv = process.env): LocalPaths {
  const state = env.XDG_STATE_HOME && isAbsolute(env.XDG_STATE_HOME) ? env.XDG_STATE_HOME : undefined;
  const home = env.BERTH_HOME ? resolve(env.BERTH_HOME) : join(state ?? join(homedir(), ".local", "state"), "berth");
  const paths = Object.entries(NAMES).map(([key, name]) => [key, join(home, name)]);
  return { home, ...Object.fromEntries(paths) };
}

/** What `daemons.json` says about the local cluster. */
export interface Daemons {
  server?: ProcessIdentity;
  agent?: ProcessIdentity;
  /** The process that keeps the tunnels to SSH hosts open, if there are any. */
  tunnels?: ProcessIdentity;
  /** Where the server listens, or last did. */
  url?: string;
  /** Both have been seen to work since either was started. */
  ready?: boolean;
}

/** One of the local cluster's JSON files. If it is missing or damaged, it has no fields. */
export function readStateFile<Fields>(path: string): Partial<Fields> {
  return parseMessage<Partial<Fields>>(readIfThere(path) ?? "") ?? {};
}

export const readDaemons = (paths: LocalPaths): Daemons => readStateFile(paths.daemons);

/** The server's URL, if all is well. */
export function runningUrl({ server, agent, tunnels, url, ready }: Daemons): string | undefined {
  return ready && isAlive(server) && isAlive(agent) && (!tunnels || isAlive(tunnels)) ? url : undefined;
}

export function adminToken(paths: LocalPaths): string {
  const token = readIfThere(paths.adminToken)?.trim();
  if (token) return token;
  throw new Error(`the local cluster's token is missing; put an administrator's token in ${paths.adminToken}`);
}

/** Only starting work may create the cluster, or undo `berth down`. */
export function requireRestartable(paths: LocalPaths): void {
  if (!existsSync(paths.server)) {
    throw new NoClusterError(
      "there is no cluster yet. `berth up` or `berth run -- COMMAND` starts one on this machine; `berth login URL` joins another",
    );
  }
  if (existsSync(paths.downMarker)) throw new NoClusterError("the local cluster is down; run `berth up` to start it");
}
