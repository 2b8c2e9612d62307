import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { InputError } from "../../model/base/refusal.ts";
import { API_VERSION } from "../../model/wire/api-version.ts";
import { systemClock } from "../../platform/clock.ts";
import { type CallOptions, Failover, type Patience } from "./failover.ts";
import { type HttpRequest, HttpTransport, parseServerUrl } from "./http.ts";

export interface FollowPatience {
  /** How long a stream may be silent before it is taken up elsewhere. Servers send something every five seconds. */
  streamSilenceMs: number;
  /** How long a follower waits for the cluster to come back. */
  outageMs: number;
}

export interface BerthOptions {
  /** The URLs of the cluster's servers, as a list or joined by commas. */
  server: string | readonly string[];
  token: string;
  /** Reach the server through this Unix socket, whose name is abstract if it starts with `@`. */
  socket?: string;
  /** Do not refuse a server that is older than this client. Calls may then fail in any way. */
  allowOlderServer?: boolean;
  patience?: Partial<Patience & FollowPatience>;
  /** Runs before a follower connects again. It may name new servers, or throw to end the following. */
  beforeResume?(): Promise<readonly string[] | undefined>;
}

export type Query = Record<string, string | number | boolean | readonly string[] | undefined>;

/** What a server gets for checking and storing each mebibyte of a request. */
const WORK_MS_PER_MIB = 1_000;

/** And for making each mebibyte of an upload durable, which may mean sending it on to a bucket. */
const STORE_MS_PER_MIB = 200;

/** Promises, JSON and HTTP around the failover logic. */
export class Connection {
  readonly followPatience: FollowPatience;
  readonly token: string;
  private readonly transport: HttpTransport;
  private servers: readonly string[];
  private failover: Failover<HttpRequest, unknown>;

  constructor(private readonly options: BerthOptions) {
    const token = options.token.trim();
    if (!/^[\x21-\x7e]+$/.test(token)) throw new InputError("the token is empty, or has characters that no token has");
    this.followPatience = { streamSilenceMs: 12_000, outageMs: 3_600_000, ...options.patience };
    this.token = token;
    this.transport = new HttpTransport(token, options.socket, options.allowOlderServer ? 1 : API_VERSION);
    this.servers = parseServers(options.server);
    this.failover = this.newFailover();
  }

  get firstServer(): string {
    return this.servers[0] as string;
  }

  read<Reply>(path: string, query: Query = {}, workMs = 0): Promise<Reply> {
    return this.call({ method: "GET", path: withQuery(path, query) }, { changing: false, workMs });
  }

  async change<Reply>(method: HttpRequest["method"], path: string, value?: object): Promise<Reply> {
    const body = method === "DELETE" ? undefined : Buffer.from(JSON.stringify(value ?? {}));
    const workMs = ((body?.length ?? 0) / 2 ** 20) * WORK_MS_PER_MIB;
    // The reply to a change would tell of an older server too late.
    if (!this.transport.versionChecked) await this.read("/v1/me");
    return this.call({ method, path, body }, { changing: true, workMs });
  }

  /** For bytes that may be sent any number of times to the same effect. */
  put<Reply>(path: string, source: () => AsyncIterable<Buffer>, bytes: number): Promise<Reply> {
    const workMs = (bytes / 2 ** 20) * STORE_MS_PER_MIB;
    return this.call({ method: "PUT", path, source }, { changing: false, workMs });
  }

  open(path: string, query: Query, options: { signal?: AbortSignal; workMs?: number }): Promise<IncomingMessage> {
    const request: HttpRequest = { method: "GET", path: withQuery(path, query), stream: true };
    return this.call(request, { changing: false, workMs: options.workMs }, options.signal);
  }

  tunnel(path: string, workMs: number): Promise<Socket> {
    return this.call({ method: "GET", path, tunnel: true }, { changing: false, workMs });
  }

  /** A POST that is harmless to repeat, and so needs no key. */
  ask<Reply>(path: string, value: object, workMs: number): Promise<Reply> {
    return this.call({ method: "POST", path, body: Buffer.from(JSON.stringify(value)) }, { changing: false, workMs });
  }

  /** Gets ready to take up a broken stream, with another server if there is one. */
  async prepareResume(): Promise<void> {
    this.failover.moveOn();
    const servers = await this.options.beforeResume?.();
    if (!servers) return;
    this.servers = parseServers(servers);
    this.failover = this.newFailover();
  }

  close(): void {
    this.transport.close();
  }

  private newFailover(): Failover<HttpRequest, unknown> {
    const { servers, transport, options } = this;
    return new Failover({ servers, transport, clock: systemClock, newKey: randomUUID, patience: options.patience });
  }

  private async call<Reply>(request: HttpRequest, options: CallOptions, signal?: AbortSignal): Promise<Reply> {
    const { failover } = this;
    await this.transport.prepare(this.servers);
    signal?.throwIfAborted();
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        cancel();
        reject(signal?.reason);
      };
      const cancel = failover.call(request, options, (outcome) => {
        signal?.removeEventListener("abort", abort);
        if (outcome.ok) resolve(outcome.value as Reply);
        else reject(outcome.error);
      });
      signal?.addEventListener("abort", abort, { once: true });
    });
  }
}

export function parseServers(given: string | readonly string[]): string[] {
  const servers = (typeof given === "string" ? given.split(",") : given).map((url) => url.trim()).filter(Boolean);
  if (servers.length === 0) throw new InputError("no server's URL was given");
  for (const server of servers) parseServerUrl(server);
  return servers;
}

function withQuery(path: string, query: Query): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) parameters.set(name, String(value));
  return parameters.size === 0 ? path : `${path}?${parameters}`;
}
