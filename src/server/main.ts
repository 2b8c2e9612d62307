import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import type { Log } from "../model/base/host.ts";
import { InputError } from "../model/base/refusal.ts";
import { systemClock } from "../platform/clock.ts";
import { Pacer } from "../platform/fairness/pacer.ts";
import { createLog } from "../platform/log.ts";
import { isLoopback } from "../platform/network/dial.ts";
import { openFilesLimit } from "../platform/os/files.ts";
import { openBlobs } from "../store/blobs/open.ts";
import { openStore } from "../store/database/open.ts";
import { StoreError } from "../store/store.ts";
import { OutputStreams } from "./agents/output-streams.ts";
import { Authorizations } from "./auth/authorizations.ts";
import { TokenFiles } from "./auth/token-files.ts";
import { startBlobCollector } from "./blobs/collector.ts";
import { MonitoredBlobs } from "./blobs/monitored-blobs.ts";
import { Tickets } from "./exec/tickets.ts";
import { FollowLimits } from "./follow/stream-reader.ts";
import { Connections } from "./http/connections.ts";
import { type ServerSettings, startLeadership } from "./loop/leadership.ts";
import { startProvisioning } from "./provisioner/start.ts";
import type { ServerContext } from "./routes/context.ts";
import { fingerprintOfPem, readCertificate } from "./startup/certificate.ts";
import { claimDataDir, writePrivateFile } from "./startup/data-dir.ts";
import { establishIdentity } from "./startup/identity.ts";
import { listen, parseAddress, parseAdvertised } from "./startup/listen.ts";
import { SecretsKey, secretsKeyPath } from "./startup/secrets-key.ts";
import { ThreadPool } from "./threads/pool.ts";

export interface ServerOptions {
  dataDir: string;
  /** HOST:PORT. */
  listen: string;
  /** A PostgreSQL URL. Default: SQLite, in the data directory. */
  database?: string;
  advertise?: string;
  /** The URLs that the agents of fleets are given. Default: the one that this server advertises. */
  joinUrls?: string[];
  /** A directory or an s3:// URL. Default: in the data directory. */
  blobs?: string;
  /** What one user's uploads may take in the blob store. The default depends on its disk. */
  maxUploadBytes?: number;
  /** The same for the output and the downloads of their tasks. */
  maxResultBytes?: number;
  /** The paths of PEM files to serve in place of the cluster's own. */
  tls?: { certificate: string; privateKey: string };
  settings: ServerSettings;
}

type Defer = (undo: () => unknown) => void;

/** A database that is away must not keep a server from stopping. Its lease then runs out by itself. */
const STOP_TIMEOUT_MS = 10_000;

/** Runs a server until SIGTERM or SIGINT. */
export async function runServer(options: ServerOptions): Promise<void> {
  process.umask(0o077);
  // On a large machine V8 would let the heap grow to four times what is live before it collects.
  setFlagsFromString("--heap-growing-percent=50");
  const log = createLog();
  const undos: (() => unknown)[] = [];
  const stop = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  try {
    await start(options, log, stop.signal, (undo) => undos.unshift(undo));
    if (!stop.signal.aborted) await once(stop.signal, "abort");
    log.info({}, "stopping");
  } finally {
    setTimeout(() => process.exit(1), STOP_TIMEOUT_MS).unref();
    for (const undo of undos) {
      await Promise.resolve()
        .then(undo)
        .catch((err: unknown) => log.warn({ err }, "a part of the server did not stop cleanly"));
    }
  }
}

async function start(options: ServerOptions, log: Log, stopped: AbortSignal, defer: Defer): Promise<void> {
  const { dataDir, database, settings } = options;
  const address = parseAddress(options.listen);
  const advertised = options.advertise === undefined ? undefined : parseAdvertised(options.advertise);
  const joinUrls = options.joinUrls?.map((text) => parseAdvertised(text, "--join-urls"));
  if (options.tls && isLoopback(address.host)) {
    throw new InputError("loopback is plain HTTP; to use --tls-cert, --listen on another address, such as 0.0.0.0");
  }
  const given = options.tls && (await readCertificate(options.tls));

  const lock = claimDataDir(dataDir);
  defer(() => lock.release());
  // The HTTP libraries load while the store opens.
  const opening = retryWhileUnavailable(() => openStore({ dataDir, database }), log, stopped);
  const [store, { Dispatcher }] = await Promise.all([opening, import("./dispatcher.ts")]);
  defer(() => store.close());
  const opened = await openBlobs(options.blobs ?? join(dataDir, "blobs"));
  const blobs = new MonitoredBlobs(opened, log);
  defer(() => blobs.stop());
  // For a new cluster a failure is most likely a wrong setting. One that has work must be served without its blobs.
  if (await retryWhileUnavailable(() => store.identity(), log, stopped)) blobs.check(0).catch(() => {});
  else await opened.check(0);
  if (database && options.blobs === undefined) {
    log.warn({}, "long output is kept in this data directory; several servers need one --blobs that all can reach");
  }
  const identity = await retryWhileUnavailable(() => establishIdentity(store, dataDir, log), log, stopped);
  const seeds = await retryWhileUnavailable(() => store.tokenSeeds(), log, stopped);
  const secretsKey = new SecretsKey(secretsKeyPath(dataDir), identity.secretsKeyId);
  if (!secretsKey.present()) {
    log.warn({ path: secretsKey.path }, "secrets will not work while this server leads; copy secrets.key from another");
  }

  const { server, localUrl, publicUrl } = await listen(address, given ?? identity);
  const url = advertised ?? publicUrl;
  const holder = { id: randomUUID(), url };
  const openSecret = secretsKey.open.bind(secretsKey);
  const entropy = (): string => randomBytes(32).toString("hex");
  const leadership = startLeadership({ store, clock: systemClock, log, holder, settings, entropy, openSecret });
  const fingerprint = fingerprintOfPem(identity.certificate);
  const authorizations = new Authorizations(leadership, database !== undefined);
  const base = { store, identity, fingerprint, leadership, log };
  const tokenFiles = new TokenFiles(base, dataDir, seeds);
  const pacer = new Pacer();
  const context: ServerContext = {
    ...base,
    blobs,
    dataDir,
    joinUrls: joinUrls?.length ? joinUrls : [url],
    secretsKey,
    authorizations,
    tokenFiles,
    streams: new OutputStreams(openFilesLimit(), pacer),
    followLimits: new FollowLimits(),
    tickets: new Tickets(),
    maxUploadBytes: options.maxUploadBytes,
    maxResultBytes: options.maxResultBytes,
    threads: new ThreadPool(),
    pacer,
    connections: new Connections(openFilesLimit()),
  };
  const trusted = given ? [fingerprint, fingerprintOfPem(given.certificate)] : [fingerprint];
  const dispatcher = new Dispatcher(server, context, trusted);
  defer(() => authorizations.stop());
  defer(() => tokenFiles.stop());
  defer(() => dispatcher.close());
  defer(() => leadership.stop());
  defer(startBlobCollector({ ...base, blobs: opened }));
  defer(startProvisioning(context));

  // Prometheus needs the certificate to trust this server.
  await Promise.all([tokenFiles.start(), writePrivateFile(join(dataDir, "cluster.crt"), identity.certificate)]);
  const announcement = join(dataDir, "server.json");
  await writePrivateFile(announcement, `${JSON.stringify({ url: localUrl, pid: process.pid })}\n`);
  defer(() => rm(announcement, { force: true }));
  log.info({ url, store: database ? "PostgreSQL" : "SQLite" }, "listening");
}

/** Long enough for a database that is starting too, and short enough for a person who mistyped its address. */
const DATABASE_TIMEOUT_MS = 15_000;
const PAUSE_MS = 250;

/** Repeats a step of the start while the database is away. */
async function retryWhileUnavailable<T>(step: () => Promise<T>, log: Log, stopped: AbortSignal): Promise<T> {
  const deadlineMs = performance.now() + DATABASE_TIMEOUT_MS;
  for (let tries = 1; ; tries++) {
    try {
      return await step();
    } catch (error) {
      const away = error instanceof StoreError && error.kind === "unavailable";
      if (!away || stopped.aborted || performance.now() > deadlineMs) throw error;
      if (tries === 1) log.warn({ reason: error.message }, "waiting for the database");
      await sleep(PAUSE_MS);
    }
  }
}
