import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { AttemptId } from "../../model/base/ids.ts";
import type { Bundle } from "../../model/job/file-spec.ts";
import { describeError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { errorMessage, responseTo } from "../../platform/network/responses.ts";
import type { ServerPools } from "../../platform/network/server-pools.ts";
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

/** Passes pods' logs on from Kubernetes to Berth's servers. */
export class PodLogs {
  constructor(
    private readonly pools: ServerPools,
    private readonly api: Kubernetes,
  ) {}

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
    const post = this.pools.openStream(url, token).setHeader("berth-node", node);
    const abort = new AbortController();
    post.on("close", () => abort.abort());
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

  async upload(url: string, node: string, attempt: AttemptId, content: Buffer): Promise<Bundle> {
    const blob = sha256(content);
    const put = this.pools
      .request(url, "PUT", `/v1/agent/blobs/${blob}?attempt=${attempt}`)
      .setHeader("berth-node", node);
    put.setTimeout(UPLOAD_STALL_MS, () => put.destroy(new Error("the upload stalled")));
    const response = await responseTo(put, content);
    const message = await errorMessage(response);
    if ((response.statusCode ?? 500) >= 300) throw new Error(message);
    return { bytes: content.length, blob };
  }
}
