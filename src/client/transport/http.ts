import type { Agent, ClientRequest, IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { request as httpRequest } from "node:http";
import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import type { Cancel } from "../../model/base/host.ts";
import { InputError, ok, REFUSAL_STATUS, type Result } from "../../model/base/refusal.ts";
import type { ErrorBody } from "../../model/wire/api.ts";
import { API_VERSION_HEADER, PROCESSING_PREFERENCE } from "../../model/wire/api-version.ts";
import { agentFor, agentTrusting, KEEP_ALIVE_MS } from "../../platform/network/dial.ts";
import { parseMessage } from "../../platform/streams/json.ts";
import type { Exchange, Transport } from "./failover.ts";

export interface HttpRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With its query, already encoded. */
  path: string;
  body?: Buffer;
  /** In place of `body`: raw bytes, read afresh for each try. */
  source?(): AsyncIterable<Buffer>;
  /** The reply is the response itself, unread, and not its JSON. */
  stream?: boolean;
  /** The reply is the connection itself, once it has become a tunnel. */
  tunnel?: boolean;
}

/** A long body leaves in pieces, so that a slow link is not mistaken for a silent server. */
const PIECE_BYTES = 256 * 1024;

const REASONS: Record<string, string> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: "connection cut",
  EPIPE: "connection cut",
  ENOTFOUND: "no such host",
  EAI_AGAIN: "no such host",
  EPROTO: "it does not speak TLS; on loopback, use http://",
};

export function parseServerUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new InputError(`${JSON.stringify(text)} is not a server's URL; write it like https://HOST:PORT`);
}

export class HttpTransport implements Transport<HttpRequest, unknown> {
  /** Whether a reply has shown that the cluster is new enough for this client. */
  versionChecked = false;
  private readonly routes = new Map<string, { url: URL; agent: Agent }>();

  constructor(
    private readonly token: string,
    private readonly socket: string | undefined,
    private readonly leastVersion: number,
  ) {}

  /** Must have finished for a server before anything is sent to it. It connects to nothing. */
  async prepare(servers: readonly string[]): Promise<void> {
    for (const server of servers) {
      if (this.routes.has(server)) continue;
      const url = parseServerUrl(server);
      const agent = await (this.socket
        ? agentTrusting(url, [], this.socket.replace(/^@/, "\0"))
        : agentFor(url, this.token));
      if (!this.routes.has(server)) this.routes.set(server, { url, agent });
    }
  }

  send(server: string, request: HttpRequest, key: string | null, exchange: Exchange<unknown>): Cancel {
    const { url, agent } = this.routes.get(server) as { url: URL; agent: Agent };
    const headers: OutgoingHttpHeaders = { authorization: `Bearer ${this.token}`, prefer: PROCESSING_PREFERENCE };
    if (request.tunnel) Object.assign(headers, { connection: "upgrade", upgrade: "berth-tunnel" });
    if (key !== null) headers["idempotency-key"] = key;
    if (request.body) {
      headers["content-type"] = "application/json";
      headers["content-length"] = request.body.length;
    }
    if (request.source) headers["content-type"] = "application/octet-stream";
    const path = url.pathname.replace(/\/$/, "") + request.path;
    const outgoing = httpRequest(url, { agent, method: request.method, path, headers });
    outgoing.on("error", (error: NodeJS.ErrnoException) => {
      // A server that speaks TLS hangs up on plain HTTP without a word.
      const mayWantTls = error.code === "ECONNRESET" && url.protocol === "http:" && !outgoing.reusedSocket;
      exchange.failed(`${describe(error)}${mayWantTls ? "; if it listens beyond loopback too, use https://" : ""}`);
    });
    outgoing.once("socket", (socket: Socket) => {
      if (outgoing.reusedSocket) exchange.progressed();
      else socket.once(url.protocol === "https:" ? "secureConnect" : "connect", () => exchange.progressed());
    });
    outgoing.on("information", () => exchange.progressed());
    outgoing.once("upgrade", (_, socket, head) => {
      socket.allowHalfOpen = true;
      socket
        .on("error", () => undefined)
        .setTimeout(0)
        .setKeepAlive(true, KEEP_ALIVE_MS)
        .unshift(head);
      exchange.answered(ok(socket));
    });
    outgoing.once("response", (response) => {
      // A change has been made by now, so its reply stands.
      const answered = (result: Result<unknown>): void =>
        exchange.answered(key === null ? this.checkVersion(server, response, result) : result);
      receive(response, request, { ...exchange, answered });
    });
    if (request.source) pipeline(reportingProgress(request.source(), exchange), outgoing, () => undefined);
    else write(outgoing, request.body ?? Buffer.alloc(0), exchange);
    return () => outgoing.destroy();
  }

  close(): void {
    for (const { agent } of this.routes.values()) agent.destroy();
  }

  private checkVersion(server: string, response: IncomingMessage, result: Result<unknown>): Result<unknown> {
    // These may come from a task's agent, which is on the way and names no version.
    if (!result.ok && ["unavailable", "forbidden"].includes(result.refusal.code)) return result;
    const apiVersion = Number(response.headers[API_VERSION_HEADER] ?? 1);
    this.versionChecked = apiVersion >= this.leastVersion;
    if (this.versionChecked) return result;
    response.destroy();
    const message =
      `the server at ${server} runs an older Berth than this client, so nothing was done. Upgrade the server.\n` +
      "For the local cluster, run `berth backup FILE`, then `berth down`, which stops its tasks, and then `berth up`.";
    return { ok: false, refusal: { code: "conflict", message, details: { apiVersion } } };
  }
}

async function* reportingProgress(source: AsyncIterable<Buffer>, exchange: Exchange<unknown>): AsyncGenerator<Buffer> {
  for await (const piece of source) {
    yield piece;
    exchange.progressed();
  }
}

function write(outgoing: ClientRequest, body: Buffer, exchange: Exchange<unknown>): void {
  if (body.length <= PIECE_BYTES) {
    outgoing.end(body);
    return;
  }
  outgoing.write(body.subarray(0, PIECE_BYTES), (error) => {
    if (error || outgoing.destroyed) return;
    exchange.progressed();
    write(outgoing, body.subarray(PIECE_BYTES), exchange);
  });
}

function receive(response: IncomingMessage, request: HttpRequest, exchange: Exchange<unknown>): void {
  const status = response.statusCode ?? 0;
  const succeeded = status >= 200 && status < 300;
  response.on("error", (error) => exchange.failed(describe(error)));
  if (succeeded && request.stream) {
    exchange.answered(ok(response));
    return;
  }
  const chunks: Buffer[] = [];
  response.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    exchange.progressed();
  });
  response.once("end", () => {
    const body = parseMessage<unknown>(Buffer.concat(chunks).toString());
    if (succeeded && body !== undefined) exchange.answered(ok(body));
    else if (isErrorBody(body)) exchange.answered({ ok: false, refusal: body.error });
    else exchange.failed(`HTTP ${status} from something that is not a Berth server`);
  });
}

function isErrorBody(body: unknown): body is ErrorBody {
  const error = (body as Partial<ErrorBody> | undefined)?.error;
  return typeof error?.message === "string" && Object.hasOwn(REFUSAL_STATUS, error.code);
}

function describe(error: NodeJS.ErrnoException): string {
  return REASONS[error.code ?? ""] ?? (error.message || String(error.code));
}
