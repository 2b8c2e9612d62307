import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { LIMITS } from "../../model/base/limits.ts";
import { formatDuration, parseDuration } from "../../model/base/quantities.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { ServerOptions } from "../../server/main.ts";
import { flagValue, integer, list, size } from "../input/flags.ts";

/** Durations are in milliseconds. */
interface Flags extends Pick<ServerOptions, "dataDir" | "listen" | "database" | "advertise" | "blobs"> {
  joinUrls?: string;
  tlsCert?: string;
  tlsKey?: string;
  nodeTimeout: number;
  appLinger: number;
  lease: number;
  keep: number;
  maxLiveJobs: number;
  maxUploads?: number;
  maxResults?: number;
  openNodes?: boolean;
}

/** A lease or a heartbeat that is any shorter would be lost to an ordinary pause. */
const SHORTEST_TIMEOUT_MS = 100;

export function register(program: Command): void {
  const nodeTimeout = durationOption("--node-timeout", "how long a node may be silent before it is lost", "30s");
  program
    .command("server")
    .description("Run a server; the first on a store creates the cluster")
    .requiredOption("--data-dir <dir>", "where tokens, and by default the database and the blobs, are kept")
    .requiredOption("--listen <host:port>", "plain HTTP on loopback, TLS anywhere else")
    .addOption(databaseOption())
    .option("--advertise <url>", "how the other servers reach this one (default: from --listen)")
    .option("--join-urls <urls>", "how the agents of fleets reach the servers (default: from --advertise)")
    .option("--blobs <dir|s3://…>", "where long output is kept (default: in the data directory)")
    .option("--tls-cert <file>", "a PEM certificate to serve in place of the cluster's own")
    .option("--tls-key <file>", "its PEM key")
    .addOption(nodeTimeout.env("BERTH_NODE_TIMEOUT"))
    .addOption(durationOption("--app-linger", "how long an idle application waits for more", "30s", 0))
    .addOption(durationOption("--lease", "how long a silent leader is waited for", "3s"))
    .addOption(durationOption("--keep", "how long ended jobs and events are kept", "30d", 1))
    .option("--max-live-jobs <n>", "how many live jobs a user may have", integer(1), LIMITS.liveJobsPerUser)
    .addOption(quotaOption("uploads", "how much a user may keep uploaded", "1T"))
    .addOption(quotaOption("results", "how much output and files a user may have stored", "100T"))
    .option("--open-nodes", "give everyone's work to nodes that cannot keep users apart")
    .action(async (flags: Flags) => {
      const options = toOptions(flags);
      const { runServer } = await import("../../server/main.ts");
      await runServer(options);
    });
}

/** The variable keeps a password out of the process list. */
export function databaseOption(): Option {
  return new Option("--database <url>", "postgres://… (default: SQLite, in the data directory)").env("BERTH_DATABASE");
}

function toOptions(flags: Flags): ServerOptions {
  const { listen, database, advertise, blobs, tlsCert, tlsKey } = flags;
  if ((tlsCert === undefined) !== (tlsKey === undefined))
    throw new InputError("give --tls-cert and --tls-key together");
  if (flags.dataDir === "") throw new InputError("--data-dir is empty; name a directory");
  const tls = tlsCert !== undefined && tlsKey !== undefined ? { certificate: tlsCert, privateKey: tlsKey } : undefined;
  const settings = {
    leaseMs: flags.lease,
    nodeTimeoutMs: flags.nodeTimeout,
    appLingerMs: flags.appLinger,
    keepMs: flags.keep,
    maxLiveJobsPerUser: flags.maxLiveJobs,
    openNodes: flags.openNodes,
  };
  const joinUrls = flags.joinUrls === undefined ? undefined : list(flags.joinUrls);
  const quotas = { maxUploadBytes: flags.maxUploads, maxResultBytes: flags.maxResults };
  return { dataDir: resolve(flags.dataDir), listen, database, advertise, joinUrls, blobs, tls, settings, ...quotas };
}

function durationOption(flag: string, description: string, fallback: string, leastMs = SHORTEST_TIMEOUT_MS): Option {
  const parse = (text: string): number => {
    const ms = parseDuration(text);
    if (ms < leastMs) throw new InputError(`it must be at least ${formatDuration(leastMs)}`);
    return ms;
  };
  return new Option(`${flag} <duration>`, description).argParser(flagValue(parse)).default(parse(fallback), fallback);
}

function quotaOption(kind: string, description: string, fallback: string): Option {
  const option = new Option(`--max-${kind} <size>`, `${description} (default: ${fallback}, and a share of the disk)`);
  return option.argParser(size).env(`BERTH_MAX_${kind.toUpperCase()}`);
}
