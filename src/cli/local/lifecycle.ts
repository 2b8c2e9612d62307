import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Berth } from "../../client/berth.ts";
import { RefusedError } from "../../client/transport/errors.ts";
import { LOCAL_NODE } from "../../model/base/limits.ts";
import { AWAITING_CLOCK } from "../../model/base/refusal.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { systemReason, writePrivately } from "../../platform/os/files.ts";
import { tryLock } from "../../platform/os/lock.ts";
import { isAlive, stop } from "../../platform/os/process.ts";
import { instancesDirectory } from "../../server/provisioner/providers/provider.ts";
import { TunnelRecords } from "../../ssh/tunnels/records.ts";
import { inform, warn } from "../terminal/output.ts";
import { Daemon } from "./daemon.ts";
import type { LocalPaths } from "./state.ts";
import { adminToken, type Daemons, readDaemons, readStateFile, requireRestartable, runningUrl } from "./state.ts";

/** Overrides what the agent detects. Memory is in bytes. */
export interface Capacity {
  cpus?: number;
  memory?: number;
  gpus?: number;
}

export interface UpOptions {
  /** Create it, or undo `berth down`, if need be. Without this, only daemons that have died are restarted. */
  start: boolean;
  capacity?(remembered: Capacity): Capacity;
}

const LOCK_WAIT_MS = 300_000;
const LOCK_POLL_MS = 20;

/** Starts whichever daemons are not running, and gives the server's URL. */
export function bringUp(paths: LocalPaths, options: UpOptions): Promise<string> {
  return exclusively(paths, async () => {
    // Another command may have started or stopped the cluster while this one waited for the lock.
    if (!options.start) requireRestartable(paths);
    const remembered = readStateFile<Capacity>(paths.settings);
    const capacity = options.capacity?.(remembered) ?? remembered;
    const resized = !isDeepStrictEqual(capacity, remembered);
    const before = readDaemons(paths);
    const running = runningUrl(before);
    if (running && !resized) {
      // A `berth down` that was interrupted may have left its mark.
      rmSync(paths.downMarker, { force: true });
      return running;
    }

    const isNew = !existsSync(paths.adminToken);
    const wasDown = existsSync(paths.downMarker);
    const url = await ensureServer(paths);
    await checkServer(paths, url);
    if (before.url && url !== before.url) new TunnelRecords(paths.tunnels).retarget(before.url, url);
    ensureTunnels(paths);
    if (resized || url !== before.url || !before.ready) await stop(before.agent);
    try {
      await ensureAgent(paths, url, capacity);
    } catch (error) {
      // A broken agent must not keep people from their records, nor from the commands that would mend it.
      if (options.start && !isAlive(before.server)) await stop(readDaemons(paths).server);
      if (options.start) throw error;
      warn((error as Error).message);
      return url;
    }
    if (resized) writePrivately(paths.settings, `${JSON.stringify(capacity)}\n`);
    rmSync(paths.downMarker, { force: true });
    record(paths, { ready: true });
    if (isNew || wasDown) inform(`started a local cluster in ${paths.home}; \`berth down\` stops it`);
    else if (!running) inform("started the local cluster again");
    return url;
  });
}

/** For a tunnel that has just been listed. It need not lead to the local cluster. */
export function bringUpTunnels(paths: LocalPaths): Promise<void> {
  return exclusively(paths, async () => ensureTunnels(paths));
}

/** Ends the agent, its tasks, its launcher, the server, its local instances and all tunnels. False if nothing ran. */
export async function bringDown(paths: LocalPaths): Promise<boolean> {
  if (!existsSync(paths.server) && !existsSync(paths.tunnels)) return false;
  return exclusively(paths, async () => {
    const { server, agent, tunnels } = readDaemons(paths);
    const wasRunning = [server, agent, tunnels].some(isAlive);
    let unrecorded: unknown;
    try {
      // First, so that a follower that sees the server go does not restart it.
      writePrivately(paths.downMarker, "");
      rmSync(paths.upMarker, { force: true });
    } catch (error) {
      unrecorded = error;
    }
    await stop(tunnels);
    await stop(agent);
    const { stopLauncher } = await import("../../agent/main.ts");
    await stopLauncher(paths.agent).finally(() => stop(server));
    const { destroyLocalInstances } = await import("../../server/provisioner/providers/local.ts");
    await destroyLocalInstances(instancesDirectory(paths.server));
    if (unrecorded) warn(`${(unrecorded as Error).message}; the next command will start the cluster again`);
    return wasRunning;
  });
}

/** The kernel frees the lock if this command dies, and the daemons do not inherit it. */
async function exclusively<Value>(paths: LocalPaths, action: () => Promise<Value>): Promise<Value> {
  try {
    makeDirectorySync(paths.home, 0o700);
  } catch (error) {
    throw new Error(`cannot create ${paths.home}: ${systemReason(error)}; set BERTH_HOME to a directory of yours`);
  }
  const deadlineMs = performance.now() + LOCK_WAIT_MS;
  while (performance.now() < deadlineMs) {
    const lock = tryLock(paths.lock);
    if (lock) return action().finally(() => lock.release());
    await sleep(LOCK_POLL_MS);
  }
  throw new Error(`another berth command is still starting or stopping the local cluster in ${paths.home}`);
}

function record(paths: LocalPaths, change: Daemons): void {
  writePrivately(paths.daemons, `${JSON.stringify({ ...readDaemons(paths), ...change })}\n`);
}

function ensureTunnels(paths: LocalPaths): void {
  if (isAlive(readDaemons(paths).tunnels)) return;
  const isNeeded = new TunnelRecords(paths.tunnels).ids().length > 0;
  const env = { SSH_AUTH_SOCK: process.env.SSH_AUTH_SOCK };
  record(paths, { tunnels: isNeeded ? new Daemon(paths, "tunnels", [paths.tunnels], env).identity : undefined });
}

async function ensureServer(paths: LocalPaths): Promise<string> {
  const { server, url } = readDaemons(paths);
  const listening = isAlive(server) ? announcedUrl(paths, server.pid) : undefined;
  if (listening) return listening;
  // One that lives and does not listen was left half started by an interrupted command.
  await stop(server);
  // On its old port, a surviving agent and anyone's BERTH_SERVER still find it.
  const oldPort = url && URL.canParse(url) ? new URL(url).port : undefined;
  return oldPort ? startServer(paths, oldPort).catch(() => startServer(paths, "0")) : startServer(paths, "0");
}

function announcedUrl(paths: LocalPaths, pid: number | undefined): string | undefined {
  const announced = readStateFile<{ url: string; pid: number }>(join(paths.server, "server.json"));
  return announced.pid === pid ? announced.url : undefined;
}

function startServer(paths: LocalPaths, port: string): Promise<string> {
  const flags = ["--data-dir", paths.server, "--listen", `127.0.0.1:${port}`, "--open-nodes"];
  const daemon = new Daemon(paths, "server", flags);
  record(paths, { server: daemon.identity, ready: false });
  return daemon.until(() => announcedUrl(paths, daemon.identity?.pid));
}

/** Refuses an older server before its agent is replaced, and says if it waits for the clock. Other errors come later. */
async function checkServer(paths: LocalPaths, url: string): Promise<void> {
  const patience = { unreachedMs: 0, unavailableMs: 0 };
  try {
    const berth = new Berth({ server: url, token: adminToken(paths), patience });
    await berth.me().finally(() => berth.close());
  } catch (error) {
    if (!(error instanceof RefusedError)) return;
    if ("apiVersion" in error.details) throw error;
    if (error.message === AWAITING_CLOCK) inform(error.message);
  }
}

/** Its owner runs the whole cluster, so the local node comes back after its removal, or the loss of its directory. */
async function tokenFileFor(paths: LocalPaths, berth: Berth): Promise<string> {
  // The agent does not need the administrator's token, so it is started even if that is refused.
  const nodes = await berth.nodes().catch(() => undefined);
  if (!nodes) return paths.joinToken;
  const isListed = nodes.some(({ name }) => name === LOCAL_NODE);
  if (!isListed) rmSync(paths.nodeSecret, { force: true });
  if (!isListed || existsSync(paths.nodeSecret)) return paths.joinToken;
  writePrivately(paths.nodeToken, `${(await berth.nodeToken(LOCAL_NODE)).token}\n`);
  return paths.nodeToken;
}

async function ensureAgent(paths: LocalPaths, url: string, capacity: Capacity): Promise<void> {
  const berth = new Berth({ server: url, token: adminToken(paths), patience: { unavailableMs: 60_000 } });
  const hasJoined = async (): Promise<true | undefined> => {
    const node = (await berth.nodes()).find(({ name }) => name === LOCAL_NODE);
    return node && node.state !== "disconnected" && node.state !== "lost" ? true : undefined;
  };
  record(paths, { url });
  if (isAlive(readDaemons(paths).agent)) return;
  const flags = ["--server", url, "--token-file", await tokenFileFor(paths, berth), "--data-dir", paths.agent];
  flags.push("--name", LOCAL_NODE, "--address", "127.0.0.1");
  if (capacity.cpus !== undefined) flags.push("--cpus", String(capacity.cpus));
  if (capacity.memory !== undefined) flags.push("--memory", `${capacity.memory}B`);
  if (capacity.gpus !== undefined) flags.push("--gpus", String(capacity.gpus));
  const daemon = new Daemon(paths, "agent", flags);
  record(paths, { agent: daemon.identity, ready: false });
  await daemon.until(hasJoined).finally(() => berth.close());
}
