import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

/** Where the local cluster and the saved login live. */
export interface LocalPaths {
  home: string;
  /** The data directories of the two daemons. */
  server: string;
  agent: string;
  adminToken: string;
  joinToken: string;
  /** The agent's credential, and the token with which it gets its name back if it has lost that. */
  nodeSecret: string;
  nodeToken: string;
  /** Which processes the daemons are, and where the server listens. */
  daemons: string;
  /** The capacity that `berth up` was given. */
  settings: string;
  /** There between `berth down` and the next start. */
  downMarker: string;
  /** There once `berth up` has asked for the local cluster, until `berth down` or `berth login`. */
  upMarker: string;
  /** Held by the command that is starting or stopping the cluster. */
  lock: string;
  /** The tunnels to SSH hosts that are to be kept up. */
  tunnels: string;
  login: string;
  /** There from the start of a `berth login` until one succeeds. It names the servers. */
  unfinishedLogin: string;
}

export function localPaths(env: NodeJS.ProcessEnv = process.env): LocalPaths {
  const state = env.XDG_STATE_HOME && isAbsolute(env.XDG_STATE_HOME) ? env.XDG_STATE_HOME : undefined;
  const home = env.BERTH_HOME ? resolve(env.BERTH_HOME) : join(state ?? join(homedir(), ".local", "state"), "berth");
  return {
    home,
    server: join(home, "server"),
    agent: join(home, "agent"),
    adminToken: join(home, "server", "admin.token"),
    joinToken: join(home, "server", "join.token"),
    nodeSecret: join(home, "agent", "node.secret"),
    nodeToken: join(home, "node.token"),
    daemons: join(home, "daemons.json"),
    settings: join(home, "local.json"),
    downMarker: join(home, "down"),
    upMarker: join(home, "up"),
    lock: join(home, "local.lock"),
    tunnels: join(home, "tunnels"),
    login: join(home, "login.json"),
    unfinishedLogin: join(home, "login.unfinished"),
  };
}
