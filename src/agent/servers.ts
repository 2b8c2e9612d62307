import { type ClientRequest, type Agent as HttpAgent, type IncomingMessage, request } from "node:http";
import { connect, type Socket } from "node:net";
import type { Cancel, Peer } from "../model/base/host.ts";
import type { AttemptId } from "../model/base/ids.ts";
import { type AgentMessage, OUTLINE_HEADER, type ServerMessage, type StreamOutline } from "../model/wire/protocol.ts";
import { agentFor } from "../platform/network/dial.ts";
import { errorMessage, responseTo } from "../platform/network/responses.ts";
import { dialSocket } from "../platform/network/server-socket.ts";
import type { ServerLink, StreamOrder, UploadSource, UploadWatcher } from "./control/host.ts";
import type { DataDirectory } from "./ipc/data-directory.ts";
import type { BlobRequest } from "./ipc/file-messages.ts";
import { askOnce, jsonLink } from "./ipc/json-lines.ts";
import type { OutputRequest } from "./ipc/messages.ts";
import { fromTask, type LocalEnd, Tunnels } from "./network/tunnels.ts";
import { sendBlob } from "./transfers/blob-sender.ts";

const DOWNLOAD_STALL_MS = 20_000;

export interface Credentials {
  token: string;
  name: string;
  secret: string;
}

/** The agent's traffic with its servers: the WebSocket, uploads, streams and tunnels. */
export class Servers {
  private readonly tunnels = new Tunnels();

  static async open(urls: string[], credentials: Credentials, tunnel?: string): Promise<Servers> {
    const pools = urls.map(async (url) => [url, await agentFor(new URL(url), credentials.token, tunnel)] as const);
    return new Servers(new Map(await Promise.all(pools)), credentials);
  }

  private constructor(
    private readonly pools: Map<string, HttpAgent>,
    private readonly credentials: Credentials,
  ) {}

  dial(url: string, peer: Peer<ServerMessage>): ServerLink {
    const { token } = this.credentials;
    return dialSocket<ServerMessage, AgentMessage>(
      new URL("/v1/agent", url),
      { pool: this.pools.get(url), token, headers: this.nodeHeaders },
      peer,
    );
  }

  upload(url: string, attempt: AttemptId, source: UploadSource, { progress, done }: UploadWatcher): Cancel {
    const abort = new AbortController();
    const open = (blob: string): ClientRequest =>
      this.request(url, "PUT", `/v1/agent/blobs/${blob}?attempt=${attempt}`, abort.signal);
    void sendBlob(source, open, progress, abort.signal).then((result) => {
      if (!abort.signal.aborted) done(result);
    });
    return () => abort.abort();
  }

  /** A `BlobSource`. Each try goes to the next server. */
  async download(
    { attempt, blob }: BlobRequest,
    tries: number,
    signal: AbortSignal,
  ): Promise<IncomingMessage | string> {
    const url = [...this.pools.keys()][tries % this.pools.size] as string;
    const get = this.request(url, "GET", `/v1/agent/attempts/${attempt}/blobs/${blob}`, signal);
    get.setTimeout(DOWNLOAD_STALL_MS, () => get.destroy(new Error("the download stalled")));
    const response = await responseTo(get);
    if (response.statusCode === 200) return response;
    const message = await errorMessage(response);
    if (response.statusCode === 404) return message;
    throw new Error(message);
  }

  /** Pipes the launcher's answer to the server. If either end goes, the server orders again if it still wants to. */
  async stream(url: string, { type: _type, token, ...wanted }: StreamOrder, data: DataDirectory): Promise<void> {
    // The launcher gives none for an attempt that it does not know.
    const outline = await askOnce<OutputRequest, StreamOutline>(data.socket("outline"), wanted).catch(() => undefined);
    const post = this.request(url, "POST", `/v1/agent/streams/${encodeURIComponent(token)}`);
    if (outline) post.setHeader(OUTLINE_HEADER, encodeURIComponent(JSON.stringify(outline)));
    post
      .on("error", () => undefined)
      .on("response", (response) => {
        response.resume();
        if (!post.writableEnded) post.destroy();
      });
    const offset = outline?.gap ? outline.gap.at + outline.gap.bytes : wanted.offset;
    if (outline && offset >= outline.bytes && !wanted.follow && !wanted.paces) return void post.end();
    const source = connect(data.socket("output"));
    jsonLink<OutputRequest>(source).send({ ...wanted, offset });
    post.on("close", () => source.destroy());
    source.on("error", () => post.destroy());
    post.flushHeaders();
    source.pipe(post);
  }

  tunnel(url: string, token: string, local: LocalEnd): void {
    this.tunnels.add(local, (signal) =>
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

  /** The node's own credential, which is all that it needs once it has joined. */
  private get nodeHeaders(): Record<string, string> {
    return { "berth-node": this.credentials.name, "berth-node-secret": this.credentials.secret };
  }

  private request(url: string, method: string, path: string, signal?: AbortSignal): ClientRequest {
    const authorization = `Bearer ${this.credentials.token}`;
    const headers = { ...this.nodeHeaders, authorization, "content-type": "application/octet-stream" };
    return request(new URL(path, url), { method, headers, agent: this.pools.get(url), signal });
  }
}
