import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { descriptorLimits } from "../model/base/descriptors.ts";
import type { Log } from "../model/base/host.ts";
import { Dismissed } from "../model/base/refusal.ts";
import { systemClock } from "../platform/clock.ts";
import { createLog } from "../platform/log.ts";
import { ServerPools } from "../platform/network/server-pools.ts";
import { readToken } from "../platform/network/token-file.ts";
import { openFilesLimit } from "../platform/os/files.ts";
import { tryLock } from "../platform/os/lock.ts";
import { Agent } from "./control/agent.ts";
import { DataDirectory } from "./ipc/data-directory.ts";
import { jsonLink, listenLocally, readFirstLine } from "./ipc/json-lines.ts";
import { connectLauncher, dialLauncher } from "./ipc/launcher-link.ts";
import type { CallHeader, ToLauncher } from "./ipc/messages.ts";
import { AttemptPorts } from "./network/attempt-ports.ts";
import { ProbeTurns, probe } from "./network/probe.ts";
import { Tunnels } from "./network/tunnels.ts";
import { Servers } from "./servers.ts";
import { type AgentOptions, resolveSettings } from "./settings.ts";
import { Cache, DEFAULT_CACHE_BYTES } from "./transfers/cache.ts";

export { retireLauncher } from "./ipc/launcher-link.ts";

const STOP_TIMEOUT_MS = 60_000;
const STOP_POLL_MS = 10;
const STOP_SIGNALS = ["SIGTERM", "SIGINT"];

/** Runs an agent until SIGTERM or SIGINT, which leave its tasks running. Rejects if the cluster refuses it for good. */
export async function runAgent(options: AgentOptions): Promise<void> {
  const log = createLog();
  const token = readToken(options.tokenFile, "join");
  // What detection has to say follows the first line, which is the one that people read.
  const warnings: Parameters<Log["warn"]>[] = [];
  const resolved = await resolveSettings(options, { warn: (...line) => warnings.push(line) });
  const data = new DataDirectory(options.dataDir);
  data.create();
  const lock = tryLock(data.agentLock);
  if (!lock) throw new Error(`another agent is running in ${data.path}; give each agent its own --data-dir`);

  const openFiles = openFilesLimit();
  const probes = new ProbeTurns(descriptorLimits(openFiles).probes);
  const settings = { ...resolved, openFiles, secret: data.secret() };
  // The node's own credential is all that it needs once it has joined.
  const credential = { "berth-node": settings.name, "berth-node-secret": settings.secret };
  const pools = await ServerPools.open(settings.servers, token, credential, options.tunnel);
  const servers = new Servers(pools);
  const { capacity, runtime, sharedAccount } = settings.info;
  const closed = `without root, so it cannot keep users apart; it takes only administrators' work unless it is opened: berth node open ${settings.name}`;
  log.info({ node: settings.name, capacity, runtime }, sharedAccount ? `agent started ${closed}` : "agent started");
  for (const line of warnings) log.warn(...line);
  const cache = new Cache(data.cache, options.cacheBytes ?? DEFAULT_CACHE_BYTES, servers.download.bind(servers), log);
  cache.listen(data.socket("cache"));
  const ports = new AttemptPorts(data.socket("listeners"));
  const tunnels = new Tunnels(pools, ports, data.socket("visits"));
  let agent: Agent | undefined;
  // Tasks' calls to the API, as the launcher's relay passes them on.
  const carryCall = (socket: Socket): void =>
    readFirstLine<CallHeader>(socket, ({ attempt }) =>
      agent ? tunnels.call(agent.server, attempt, socket) : socket.destroy(),
    );
  const apiCalls = listenLocally(data.socket("calls"), carryCall, { allowHalfOpen: true });
  try {
    await new Promise<void>((resolve, reject) => {
      agent = new Agent(settings, {
        clock: systemClock,
        log,
        dialServer: (url, peer) => pools.dial(url, "/v1/agent", peer),
        dialLauncher: (peer) => dialLauncher(data, peer, reject),
        upload: (url, attempt, source, watcher) => servers.upload(url, attempt, source, watcher),
        stream: (url, order) => void servers.stream(url, order, data),
        probe: ({ user = "", ...place }, spec, timeoutMs, done) =>
          probes.run(user, (ended) =>
            probe(ports, place, spec, timeoutMs, (failure) => {
              ended();
              done(failure);
            }),
          ),
        tunnel: (url, token, end) => tunnels.order(url, token, end),
        fail: (message, dismissed) => reject(dismissed ? new Dismissed(message) : new Error(message)),
      });
      agent.start();
      for (const signal of STOP_SIGNALS) process.once(signal, () => resolve());
    });
    log.info({}, "agent stopped; its tasks run on");
  } catch (error) {
    // The cluster has given up on whatever still runs here, and no later agent will come to stop it.
    if (error instanceof Dismissed) await stopLauncher(data.path);
    throw error;
  } finally {
    agent?.stop();
    apiCalls.close();
    cache.close();
    tunnels.close();
    pools.close();
    lock.release();
  }
}

/**
 * Kills a node's tasks and ends its launcher, and resolves when all are gone. Stop the agent first, or it starts
 * another. If the launcher has died, a new one is started to clear up after it.
 */
export async function stopLauncher(dataDir: string): Promise<void> {
  const data = new DataDirectory(dataDir);
  if (!existsSync(data.launcherLock)) return;
  const socket = await connectLauncher(data);
  jsonLink<ToLauncher>(socket).send({ type: "shutdown" });
  socket.resume();
  try {
    for (const deadlineMs = performance.now() + STOP_TIMEOUT_MS; performance.now() < deadlineMs; ) {
      const lock = tryLock(data.launcherLock);
      lock?.release();
      if (lock) return;
      await sleep(STOP_POLL_MS);
    }
  } finally {
    socket.destroy();
  }
  throw new Error(`the launcher in ${data.path} is still waiting for a task that SIGKILL has not ended`);
}
