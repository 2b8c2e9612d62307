import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { LIMITS } from "../../model/limits.ts";
import { formatDuration, parseDuration } from "../../model/quantities.ts";
import { InputError } from "../../model/refusal.ts";
import type { ServerOptions } from "../../server/main.ts";

interface Flags {
  dataDir: string;
  listen: string;
  database?: string;
  advertise?: string;
  blobs?: string;
  tlsCert?: string;
  tlsKey?: string;
  nodeTimeout: string;
  appLinger: string;
  lease: string;
  keep: string;
  maxLiveJobs: string;
}

/** A lease or a heartbeat that is any shorter would be lost to an ordinary pause. */
const SHORTEST_TIMEOUT_MS = 100;

export function register(program: Command): void {
  program
    .command("server")
    .description("Run a server; the first on a store creates the cluster")
    .requiredOption("--data-dir <dir>", "where tokens, and by default the database and the blobs, are kept")
    .requiredOption("--listen <host:port>", "plain HTTP on loopback, TLS anywhere else")
    .addOption(databaseOption())
    .option("--advertise <url>", "how the other servers reach this one (default: from --listen)")
    .option("--blobs <dir|s3://…>", "where long output is kept (default: in the data directory)")
    .option("--tls-cert <file>", "a PEM certificate to serve in place of the cluster's own")
    .option("--tls-key <file>", "its PEM key")
    .option("--node-timeout <duration>", "how long a node may be silent before it is lost", "30s")
    .option("--app-linger <duration>", "how long an application with nothing left waits for more", "30s")
    .option("--lease <duration>", "how long a silent leader is waited for", "3s")
    .option("--keep <duration>", "how long ended jobs and events are kept", "30d")
    .option("--max-live-jobs <n>", "how many live jobs a user may have", String(LIMITS.liveJobsPerUser))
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
  if (!/^[1-9]\d{0,8}$/.test(flags.maxLiveJobs)) throw new InputError("--max-live-jobs must be a whole number from 1");
  const tls = tlsCert !== undefined && tlsKey !== undefined ? { certificate: tlsCert, privateKey: tlsKey } : undefined;
  const settings = {
    leaseMs: duration("--lease", flags.lease, SHORTEST_TIMEOUT_MS),
    nodeTimeoutMs: duration("--node-timeout", flags.nodeTimeout, SHORTEST_TIMEOUT_MS),
    appLingerMs: duration("--app-linger", flags.appLinger, 0),
    keepMs: duration("--keep", flags.keep, 1),
    maxLiveJobsPerUser: Number(flags.maxLiveJobs),
  };
  return { dataDir: resolve(flags.dataDir), listen, database, advertise, blobs, tls, settings };
}

function duration(flag: string, text: string, leastMs: number): number {
  try {
    const ms = parseDuration(text);
    if (ms < leastMs) throw new InputError(`must be at least ${formatDuration(leastMs)}`);
    return ms;
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${flag}: ${error.message}`) : error;
  }
}
