import { type Agent, type ClientRequest, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Link, Peer } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import type { Bundle } from "../../model/job/file-spec.ts";
import type { BridgeMessage, ToBridge } from "../../model/wire/kube-protocol.ts";
import { describeError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { agentFor } from "../../platform/network/dial.ts";
import { errorMessage, responseTo } from "../../platform/network/responses.ts";
import { dialSocket } from "../../platform/network/server-socket.ts";
import { FIRST_LINE_AT, isCertain, isSuccess, type PodLog, type PodRef, type StreamRequest } from "../host/host.ts";
import { answerOf } from "./api-server.ts";
import type { Kubernetes } from "./kubernetes.ts";

/** A kubelet serves only a log's newest file, which by default it starts afresh at 10 MiB. */
const LONGEST_LOG_BYTES = 64 * 1024 * 1024;

const UPLOAD_STALL_MS = 120_000;

async function* from(offset: number, pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let toSkip = offset;
  for await (const piece of pieces) {
    if (piece.length > toSkip) yield piece.subarray(toSkip);
    toSkip = Math.max(0, toSkip - piece.length);
  }
}

/** The bridge's traffic with Berth's servers: the WebSocket, and the logs that it passes on from Kubernetes. */
export class Servers {
  static async open(urls: string[], token: string, api: Kubernetes): Promise<Servers> {
    const pools = await Promise.all(urls.map(async (url) => [url, await agentFor(new URL(url), token)] as const));
    return new Servers(new Map(pools), token, api);
  }

  private constructor(
    private readonly pools: Map<string, Agent>,
    private readonly token: string,
    private readonly api: Kubernetes,
  ) {}

  dial(url: string, peer: Peer<ToBridge>): Link<BridgeMessage> {
    const credentials = { pool: this.pools.get(url), token: this.token };
    return dialSocket<ToBridge, BridgeMessage>(new URL("/v1/bridge", url), credentials, peer);
  }

  async markLog(pod: PodRef): Promise<boolean> {
    const { stamp } = await this.api.firstLineAt(pod);
    return stamp !== "" && isCertain(await this.api.annotate(pod, { [FIRST_LINE_AT]: stamp }));
  }

  async readLog(pod: PodRef, firstLineAt?: string): Promise<PodLog> {
    const response = await this.api.log(pod, { follow: false, limitBytes: LONGEST_LOG_BYTES }).catch(() => undefined);
    if (!response) return { outcome: "later" };
    try {
      if (response.statusCode !== 200) return { outcome: "unreadable", message: (await answerOf(response)).message };
      const content = await buffer(response);
      const now = firstLineAt === undefined ? undefined : await this.api.firstLineAt(pod);
      if (now && !isSuccess(now)) return now.status === 0 ? { outcome: "later" } : { ...now, outcome: "unreadable" };
      const isRotated = now?.stamp !== firstLineAt;
      return { outcome: "read", content, isCut: content.length >= LONGEST_LOG_BYTES, isRotated };
    } catch (error) {
      return { outcome: "unreadable", message: describeError(error) };
    }
  }

  /** If either end goes, the server orders again if it still wants to. */
  async stream(url: string, { token, node, pod, offset, follow }: StreamRequest): Promise<void> {
    const post = this.request(url, "POST", `/v1/agent/streams/${encodeURIComponent(token)}`, node);
    const abort = new AbortController();
    post.on("close", () => abort.abort()).on("error", () => undefined);
    post.on("response", (response) => {
      response.resume();
      if (!post.writableEnded) post.destroy();
    });
    post.flushHeaders();
    // With nothing to follow, the call is left open: one that ends is ordered again at once.
    if (!pod && follow) return;
    try {
      const log = pod && (await this.api.log(pod, { follow, limitBytes: LONGEST_LOG_BYTES }, abort.signal));
      if (log?.statusCode === 200) await pipeline(from(offset, log), post);
      else post.end();
    } catch {
      post.destroy();
    }
  }

  close(): void {
    for (const pool of this.pools.values()) pool.destroy();
  }

  async upload(url: string, node: string, attempt: AttemptId, content: Buffer): Promise<Bundle> {
    const blob = sha256(content);
    const put = this.request(url, "PUT", `/v1/agent/blobs/${blob}?attempt=${attempt}`, node);
    put.setTimeout(UPLOAD_STALL_MS, () => put.destroy(new Error("the upload stalled")));
    const response = await responseTo(put, content);
    const message = await errorMessage(response);
    if ((response.statusCode ?? 500) >= 300) throw new Error(message);
    return { bytes: content.length, blob };
  }

  private request(url: string, method: string, path: string, node: string): ClientRequest {
    const headers = {
      authorization: `Bearer ${this.token}`,
      "berth-node": node,
      "content-type": "application/octet-stream",
    };
    return request(new URL(path, url), { method, headers, agent: this.pools.get(url) });
  }
}
