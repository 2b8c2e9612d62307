import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, statSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { Link, Peer } from "../../model/base/host.ts";
import { DataDirectory } from "./data-directory.ts";
import { jsonLink, readJsonLines } from "./json-lines.ts";
import type { FromLauncher, ToLauncher } from "./messages.ts";

export const LAUNCHER_PROGRAM = fileURLToPath(new URL("./launcher.js", import.meta.url));

const POLL_MS = 10;
const START_TIMEOUT_MS = 60_000;
const MOST_CRASHES = 3;
const LONGEST_LOG_BYTES = 4 * 1024 * 1024;

/** All that a launcher gets of the agent's environment, which may hold a token. */
const PASSED_VARIABLES = [
  /^(PATH|HOME|TMPDIR|LD_LIBRARY_PATH|BERTH_AGENT_SPAWNER|BERTH_AGENT_GPU_DEVICES|BERTH_LOG_LEVEL|UV_PYTHON_INSTALL_DIR)$/,
  // For podman and Docker.
  /^(CONTAINERS|DOCKER|XDG|SSL_CERT)_|^(REGISTRY_AUTH_FILE|DBUS_SESSION_BUS_ADDRESS)$/,
  /^(HTTPS?|NO)_PROXY$/i,
];

function tryConnect(path: string): Promise<Socket | undefined> {
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(socket)).on("error", () => resolve(undefined));
  });
}

/** Connects to the directory's launcher, starting one if there is none. Of two started at once, one exits. */
export async function connectLauncher(data: DataDirectory): Promise<Socket> {
  const deadlineMs = performance.now() + START_TIMEOUT_MS;
  let child: ChildProcess | undefined;
  let crashes = 0;
  while (crashes < MOST_CRASHES && performance.now() < deadlineMs) {
    const socket = await tryConnect(data.socket("launcher"));
    if (socket) return socket;
    if (!child || child.exitCode !== null || child.signalCode !== null) {
      if (child?.exitCode) crashes++;
      child = spawnLauncher(data);
    }
    await sleep(POLL_MS);
  }
  throw new Error(`the launcher does not start; see ${data.launcherLog}`);
}

/** Ends a launcher that runs nothing, so that the next agent starts its own. False if it is busy. Stop the agent first. */
export async function retireLauncher(dataDir: string): Promise<boolean> {
  const socket = await tryConnect(new DataDirectory(dataDir).socket("launcher"));
  if (!socket) return true;
  jsonLink<ToLauncher>(socket).send({ type: "retire" });
  return new Promise<boolean>((resolve) => {
    readJsonLines<FromLauncher>(socket, ({ type }) => type === "busy" && resolve(false));
    socket.on("close", () => resolve(true));
  }).finally(() => socket.destroy());
}

function spawnLauncher(data: DataDirectory): ChildProcess {
  const logBytes = statSync(data.launcherLog, { throwIfNoEntry: false })?.size ?? 0;
  const logFd = openSync(data.launcherLog, logBytes > LONGEST_LOG_BYTES ? "w" : "a", 0o600);
  const passed = Object.entries(process.env).filter(([name]) => PASSED_VARIABLES.some((each) => each.test(name)));
  try {
    const child = spawn(process.execPath, [LAUNCHER_PROGRAM, data.path], {
      cwd: "/",
      detached: true,
      env: Object.fromEntries(passed),
      stdio: ["ignore", "ignore", logFd],
    });
    child.on("error", () => undefined).unref();
    return child;
  } finally {
    closeSync(logFd);
  }
}

/** An agent sends nothing before it has heard `ready`, so nothing needs to wait for the connection. */
export function dialLauncher(
  data: DataDirectory,
  peer: Peer<FromLauncher>,
  fail: (error: unknown) => void,
): Link<ToLauncher> {
  let link: Link<ToLauncher> | undefined;
  let closed = false;
  connectLauncher(data).then((socket) => {
    link = jsonLink(socket);
    readJsonLines<FromLauncher>(socket, (message) => peer.receive(message));
    socket.on("close", () => peer.closed());
    if (closed) link.close();
  }, fail);
  return {
    send: (message) => link?.send(message),
    close(): void {
      closed = true;
      link?.close();
    },
  };
}
