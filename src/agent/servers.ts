import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { type ClientRequest, type Agent as HttpAgent, type IncomingMessage, request } from "node:http";
import { connect, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import type { Cancel, Peer } from "../model/host.ts";
import type { AttemptId, Hash } from "../model/ids.ts";
import type { AgentMessage, ServerMessage } from "../model/protocol.ts";
import { agentFor } from "../platform/dial.ts";
import { describeError, errorCode } from "../platform/errors.ts";
import { dialSocket, errorMessage } from "../platform/server-socket.ts";
import type { ServerLink, StreamOrder, UploadResult } from "./host.ts";
import type { Wish } from "./launcher/files/errands.ts";
import type { LongOutput } from "./launcher/messages.ts";
import type { OutputRequest } from "./launcher/output/serve.ts";
import { fromTask, type NearEnd, Tunnels } from "./tunnels.ts";

const UPLOAD_STALL_MS = 120_000;
const DOWNLOAD_STALL_MS = 20_000;

export interface Credentials {
  token: string;
  name: string;
  secret: string;
}

/** The agent's traffic with its servers: the WebSocket, uploads, streams and tunnels. */
export class Servers {
  private readonly pools: Map<string, HttpAgent>;
  private readonly credentials: Credentials;
  private readonly tunnels = new Tunnels();

  static async open(urls: string[], credentials: Credentials, tunnel?: string): Promise<Servers> {
    const pools = urls.map(async (url) => [url, await agentFor(new URL(url), credentials.token, tunnel)] as const);
    return new Servers(new Map(await Promise.all(pools)), credentials);
  }

  private constructor(pools: Map<string, HttpAgent>, credentials: Credentials) {
    this.pools = pools;
    this.credentials = credentials;
  }

  dial(url: string, peer: Peer<ServerMessage>): ServerLink {
    const { token } = this.credentials;
    return dialSocket<ServerMessage, AgentMessage>(
      new URL("/v1/agent", url),
      { pool: this.pools.get(url), token },
      peer,
    );
  }

  upload(url: string, output: LongOutput, done: (result: UploadResult) => void): Cancel {
    const abort = new AbortController();
    void this.store(url, output, abort.signal).then((result) => {
      if (!abort.signal.aborted) done(result);
    });
    return () => abort.abort();
  }

  /** A `BlobSource`. Each try goes to the next server. */
  async download({ attempt, blob }: Wish, tries: number, signal: AbortSignal): Promise<IncomingMessage | string> {
    const url = [...this.pools.keys()][tries % this.pools.size] as string;
    const get = this.request(url, "GET", `/v1/agent/attempts/${attempt}/blobs/${blob}`, signal);
    get.setTimeout(DOWNLOAD_STALL_MS, () => get.destroy(new Error("the download stalled")));
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get.on("response", resolve).on("error", reject).end();
    });
    if (response.statusCode === 200) return response;
    const message = await errorMessage(response);
    if (response.statusCode === 404) return message;
    throw new Error(message);
  }

  /** Pipes the launcher's answer to the server. If either end goes, the server orders again if it still wants to. */
  stream(url: string, { token, attempt, stream, offset, follow }: StreamOrder, outputSocket: string): void {
    const post = this.request(url, "POST", `/v1/agent/streams/${encodeURIComponent(token)}`);
    const source = connect(outputSocket);
    const asked: OutputRequest = { attempt, stream, offset, follow };
    source.write(`${JSON.stringify(asked)}\n`);
    post.on("response", (response) => {
      response.resume();
      if (!post.writableEnded) post.destroy();
    });
    post.on("close", () => source.destroy()).on("error", () => undefined);
    source.on("error", () => post.destroy());
    post.flushHeaders();
    source.pipe(post);
  }

  tunnel(url: string, token: string, near: NearEnd): void {
    this.tunnels.add(near, (signal) =>
      this.request(url, "GET", `/v1/agent/tunnels/${encodeURIComponent(token)}`, signal),
    );
  }

  /** Carries a task's connection to its attempt's socket. */
  call(url: string, attempt: AttemptId, socket: Socket): void {
    this.tunnels.add(fromTask(socket), (signal) => this.request(url, "GET", `/v1/agent/calls/${attempt}`, signal));
  }

  close(): void {
    this.tunnels.close();
    for (const pool of this.pools.values()) pool.destroy();
  }

  private async store(url: string, output: LongOutput, signal: AbortSignal): Promise<UploadResult> {
    let blob: Hash;
    try {
      blob = await hashOf(output, signal);
    } catch (error) {
      const isBusy = ["EMFILE", "ENFILE", "ENOMEM"].includes(errorCode(error));
      return { outcome: isBusy ? "failed" : "unreadable", message: describeError(error) };
    }
    const put = this.request(url, "PUT", `/v1/agent/blobs/${blob}`, signal).setHeader("content-length", output.bytes);
    put.setTimeout(UPLOAD_STALL_MS, () => put.destroy(new Error("the upload stalled")));
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        put.on("response", resolve).on("error", reject);
        pipeline(contentOf(output), put).catch(reject);
      });
      const message = await errorMessage(response);
      return (response.statusCode ?? 500) < 300 ? { outcome: "stored", blob } : { outcome: "failed", message };
    } catch (error) {
      return { outcome: "failed", message: describeError(error) };
    } finally {
      if (!put.writableFinished) put.destroy();
    }
  }

  private request(url: string, method: string, path: string, signal?: AbortSignal): ClientRequest {
    const { token, name, secret } = this.credentials;
    const headers = {
      authorization: `Bearer ${token}`,
      "berth-node": name,
      "berth-node-secret": secret,
      "content-type": "application/octet-stream",
    };
    return request(new URL(path, url), { method, headers, agent: this.pools.get(url), signal });
  }
}

async function* contentOf({ pieces }: LongOutput): AsyncGenerator<Buffer> {
  for (const piece of pieces) {
    if ("note" in piece) yield Buffer.from(piece.note);
    else if (piece.bytes > 0) yield* createReadStream(piece.file, { end: piece.bytes - 1, highWaterMark: 1024 * 1024 });
  }
}

async function hashOf(output: LongOutput, signal: AbortSignal): Promise<Hash> {
  const hash = createHash("sha256");
  let bytes = 0;
  for await (const chunk of contentOf(output)) {
    signal.throwIfAborted();
    hash.update(chunk);
    bytes += chunk.length;
  }
  if (bytes !== output.bytes) throw new Error("its file was cut short");
  return hash.digest("hex");
}
