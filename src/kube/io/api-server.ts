import { type Agent, type ClientRequest, type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { urlToHttpOptions } from "node:url";
// The package's index loads much else, which slows the start.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { InputError } from "../../model/base/refusal.ts";
import { describeError } from "../../platform/errors.ts";
import { responseTo } from "../../platform/network/responses.ts";
import { parseMessage } from "../../platform/streams/json.ts";
import type { Answer } from "../host/host.ts";
import { DirectPool, type Exchange, type Reply } from "./direct-pool.ts";

/** Longer than the API server's own limit on a request, so that one which is given up on has ended there too. */
const TIMEOUT_MS = 70_000;

/** Tokens and certificates are replaced while the bridge runs. */
const CREDENTIALS_LIFE_MS = 60_000;
const SHORTEST_CREDENTIALS_LIFE_MS = 1_000;

/** What the client falls back on when it finds no configuration. */
const NO_CLUSTER = "http://localhost:8080";

export interface Call {
  method?: string;
  body?: object;
  type?: string;
  signal?: AbortSignal;
  /** How long it may be silent. With 0, for ever. */
  timeoutMs?: number;
}

/** The way to the API server, with the credentials of one reading. */
interface Access {
  agent: Agent;
  /** Undefined behind a proxy, which only the agent can get through. */
  pool: DirectPool | undefined;
  headers: Record<string, string>;
}

function loadConfig(path: string | undefined): KubeConfig {
  const config = new KubeConfig();
  try {
    if (path === undefined) config.loadFromDefault();
    else config.loadFromFile(path);
  } catch (error) {
    // A YAML error goes on to quote the file, with its keys.
    throw new InputError(`cannot read the kubeconfig ${path ?? ""}: ${describeError(error).split("\n")[0]}`);
  }
  const server = config.getCurrentCluster()?.server;
  if (path === undefined && server === NO_CLUSTER)
    throw new InputError("found no kubeconfig, and this is no pod with a service account; give --kubeconfig FILE");
  if (!server || !URL.canParse(server)) throw new InputError("the kubeconfig's current-context names no cluster's URL");
  return config;
}

/** `text` of node:stream/consumers makes an iterator and a decoder each time, which slows binding behind a proxy. */
function textOf(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const pieces: Buffer[] = [];
    response.on("data", (piece: Buffer) => pieces.push(piece));
    response.on("end", () => resolve(Buffer.concat(pieces).toString())).on("error", reject);
  });
}

function interpret({ status, body }: Reply): Answer & Reply {
  if (status < 300) return { status, message: "", body };
  return { status, message: String(parseMessage<{ message?: string }>(body)?.message ?? `HTTP ${status}`), body };
}

export async function answerOf(response: IncomingMessage): Promise<Answer & Reply> {
  return interpret({ status: response.statusCode ?? 0, body: await textOf(response) });
}

/** Requests over kept-alive connections. The client's own open one each, which makes binding several times slower. */
export class ApiServer {
  readonly url: string;
  private readonly address: Pick<RequestOptions, "hostname" | "port">;
  /** As where a gateway serves several clusters. */
  private readonly prefix: string;
  private readonly underWay = new Set<ClientRequest>();
  private readonly pools = new Set<DirectPool>();
  private credentials: { access: Promise<Access>; readAtMs: number; rejected: boolean } | undefined;

  static async open(kubeconfig: string | undefined): Promise<ApiServer> {
    const server = new ApiServer(loadConfig(kubeconfig));
    await server.access().catch((error: unknown) => {
      throw new InputError(`cannot use the kubeconfig's credentials: ${describeError(error)}`);
    });
    return server;
  }

  private constructor(private readonly config: KubeConfig) {
    this.url = config.getCurrentCluster()?.server.replace(/\/+$/, "") ?? "";
    const url = new URL(this.url);
    this.address = urlToHttpOptions(url);
    this.prefix = url.pathname.replace(/\/$/, "");
  }

  get namespace(): string {
    return this.config.getContextObject(this.config.getCurrentContext())?.namespace?.trim() || "default";
  }

  /** Rejects if no response begins. */
  async send(path: string, call: Call = {}): Promise<IncomingMessage> {
    const { signal, timeoutMs = TIMEOUT_MS } = call;
    const access = await this.access();
    const { body, ...head } = this.compose(path, call, access);
    const open = this.url.startsWith("https:") ? secureRequest : plainRequest;
    const { hostname, port } = this.address;
    const request = open({ hostname, port, agent: access.agent, signal, timeout: timeoutMs, ...head });
    this.underWay.add(request);
    request.on("close", () => this.underWay.delete(request));
    request.on("timeout", () => request.destroy(new Error("the API server does not answer")));
    const response = await responseTo(request, body);
    this.noteStatus(response.statusCode);
    return response;
  }

  async ask(path: string, call: Omit<Call, "timeoutMs"> = {}): Promise<Answer & Reply> {
    try {
      const access = await this.access();
      if (!access.pool || call.signal) return await answerOf(await this.send(path, call));
      const reply = await access.pool.exchange(this.compose(path, call, access));
      this.noteStatus(reply.status);
      return interpret(reply);
    } catch (error) {
      return { status: 0, message: describeError(error), body: "" };
    }
  }

  close(): void {
    for (const request of this.underWay) request.destroy();
    for (const pool of this.pools) void pool.destroy();
  }

  private compose(path: string, { method = "GET", body, type = "application/json" }: Call, access: Access): Exchange {
    const content = body && JSON.stringify(body);
    // Node would give the body of a DELETE no length, and the API server would take it for the next request.
    const headers = content
      ? { "content-type": type, "content-length": `${Buffer.byteLength(content)}`, ...access.headers }
      : access.headers;
    return { method, path: this.prefix + path, headers, body: content };
  }

  private noteStatus(status: number | undefined): void {
    if (status === 401 && this.credentials) this.credentials.rejected = true;
  }

  private access(): Promise<Access> {
    const nowMs = performance.now();
    const lifeMs = this.credentials?.rejected ? SHORTEST_CREDENTIALS_LIFE_MS : CREDENTIALS_LIFE_MS;
    if (!this.credentials || nowMs - this.credentials.readAtMs > lifeMs)
      this.credentials = { access: this.readCredentials(), readAtMs: nowMs, rejected: false };
    return this.credentials.access;
  }

  /** The agent before it keeps its watches, and the API server closes its idle connections. */
  private async readCredentials(): Promise<Access> {
    const options: RequestOptions = {};
    await this.config.applyToHTTPSOptions(options);
    // It has one server. Node would name its pool afresh for each request, by the whole text of the certificates.
    const agent = Object.assign(options.agent as Agent, { keepAlive: true, getName: () => "kubernetes" });
    const headers: Record<string, string> = { "user-agent": "berth-kube" };
    if (options.auth) headers.authorization = `Basic ${Buffer.from(options.auth).toString("base64")}`;
    for (const [name, value] of Object.entries(options.headers ?? {})) headers[name.toLowerCase()] = `${value}`;
    return { agent, headers, pool: this.config.getCurrentCluster()?.proxyUrl ? undefined : this.renewPool(options) };
  }

  private renewPool(options: RequestOptions): DirectPool {
    for (const old of this.pools) {
      const forget = (): boolean => this.pools.delete(old);
      // It closes once the exchanges under way have ended.
      old.close().then(forget, forget);
    }
    const pool = new DirectPool(new URL(this.url).origin, options, TIMEOUT_MS);
    this.pools.add(pool);
    return pool;
  }
}
