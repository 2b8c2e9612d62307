import { posix } from "node:path";
import { sha256 } from "../../platform/hash.ts";

/** Berth's directory on a host, under the login's home. */
export const BASE = ".berth";

/** Where root keeps releases and Node: its tasks run as other accounts, which call `berth` and `srun` from there. */
export const SHARED_PROGRAMS = "/opt/berth-agent";

/** Shows a login which agents it has set up through sudo. Those lie in root's home, where it cannot look. */
const SUDO_MARKERS = "/etc/berth-sudo-agents";

/** The program of a release: `berth agent`, and the commands that set it up. */
export const PROGRAM = "berth.js";

/** Which agent: hosts may share a home, and a host may have agents of two clusters. */
export interface Identity {
  node: string;
  /** The fingerprint of the cluster's certificate. */
  cluster: string;
}

/** Where one agent's things lie on its host. */
export interface Layout {
  base: string;
  /** Of its directory, and in that of its unit. */
  name: string;
  directory: string;
  /** Beside the directory, so that it outlives its removal. */
  lock: string;
  /** The prefix of its tunnel's sockets, whose paths must be short. */
  tunnel: string;
  token: string;
  data: string;
  log: string;
  /** The three scripts. */
  agent: string;
  supervise: string;
  remove: string;
  /** Names what starts the supervisor at boot. */
  starter: string;
  /** There while the launcher may be older than the agent. */
  oldLauncher: string;
}

export function shortId({ node, cluster }: Identity): string {
  return sha256(`${cluster} ${node}`).slice(0, 12);
}

/** Of an agent's directory. */
export function nameOf(identity: Identity): string {
  return `${identity.node.slice(0, 64)}-${shortId(identity)}`;
}

export function sudoMarker(name: string): string {
  return posix.join(SUDO_MARKERS, name);
}

export function layoutOf(base: string, identity: Identity): Layout {
  const name = nameOf(identity);
  const directory = posix.join(base, "nodes", name);
  const inside = (file: string): string => posix.join(directory, file);
  return {
    base,
    name,
    directory,
    lock: `${directory}.lock`,
    tunnel: posix.join(base, shortId(identity)),
    token: inside("join.token"),
    data: inside("data"),
    log: inside("agent.log"),
    agent: inside("agent"),
    supervise: inside("supervise"),
    remove: inside("remove"),
    starter: inside("starter"),
    oldLauncher: inside("old-launcher"),
  };
}
