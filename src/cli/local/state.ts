import { existsSync } from "node:fs";
import { parseJson } from "../../client/transport/http.ts";
import { readIfThere } from "../../platform/os/files.ts";
import { isAlive, type ProcessIdentity } from "../../platform/os/process.ts";
import { NoClusterError } from "../terminal/exit.ts";
import type { LocalPaths } from "./paths.ts";

/** What the local cluster's files say about it. */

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
  return parseJson(readIfThere(path) ?? "") ?? {};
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
