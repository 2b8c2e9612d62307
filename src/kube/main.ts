import { randomUUID } from "node:crypto";
import { setFlagsFromString } from "node:v8";
import { InputError } from "../model/base/refusal.ts";
import { systemClock } from "../platform/clock.ts";
import { createLog } from "../platform/log.ts";
import { ServerPools } from "../platform/network/server-pools.ts";
import { readToken } from "../platform/network/token-file.ts";
import { Bridge } from "./bridge.ts";
import { ApiServer } from "./io/api-server.ts";
import { Kubernetes } from "./io/kubernetes.ts";
import { PodLogs } from "./io/pod-logs.ts";

export interface BridgeOptions {
  servers: string[];
  tokenFile: string;
  kubeconfig?: string;
  schedulerName: string;
  jobNamespace?: string;
  jobs: boolean;
}

/**
 * The bridge's work comes in bursts, spread thinly over much code. V8 would spend longer optimising that code during a
 * burst than it then saves, so a function must first run about 30 times as long as usual. Its garbage is too
 * little to share among threads.
 */
function tuneEngine(): void {
  setFlagsFromString("--no-parallel-scavenge");
  setFlagsFromString("--wasm-tiering-budget=50000000");
  // Later engines count otherwise, and would complain of this flag.
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=2000000");
}

function checkUrls(servers: string[]): void {
  const odd = servers.find((url) => !/^https?:\/\//.test(url) || !URL.canParse(url));
  if (odd !== undefined || servers.length === 0)
    throw new InputError(
      `--server takes URLs such as https://berth.example.org:7700, not ${JSON.stringify(odd ?? "")}`,
    );
}

/** Runs the bridge until SIGTERM or SIGINT, which leave all pods running. Rejects if the cluster refuses it for good. */
export async function runBridge(options: BridgeOptions): Promise<void> {
  tuneEngine();
  const log = createLog();
  const { schedulerName } = options;
  checkUrls(options.servers);
  const token = readToken(options.tokenFile, "bridge");
  const apiServer = await ApiServer.open(options.kubeconfig);
  const api = new Kubernetes(apiServer, schedulerName);
  const pools = await ServerPools.open(options.servers, token);
  const logs = new PodLogs(pools, api);
  const jobNamespace = options.jobs ? (options.jobNamespace ?? apiServer.namespace) : null;
  const settings = { id: randomUUID(), servers: options.servers, schedulerName, jobNamespace };
  log.info({ kubernetes: apiServer.url, schedulerName, jobNamespace }, "bridge started");
  let bridge: Bridge | undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      bridge = new Bridge(settings, {
        clock: systemClock,
        log,
        api,
        dialServer: (url, peer) => pools.dial(url, "/v1/bridge", peer),
        readLog: (pod, firstLineAt) => logs.readLog(pod, firstLineAt),
        markLog: (pod) => logs.markLog(pod),
        upload: (url, node, attempt, content) => logs.upload(url, node, attempt, content),
        stream: (url, request) => void logs.stream(url, request),
        fail: (message) => reject(new Error(message)),
      });
      for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => resolve());
    });
    log.info({}, "bridge stopped; its pods run on");
  } finally {
    bridge?.stop();
    pools.close();
    apiServer.close();
  }
}
