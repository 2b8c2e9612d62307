import type { ClientRequest, IncomingMessage } from "node:http";
import { connect } from "node:net";
import type { Cancel } from "../model/base/host.ts";
import type { AttemptId } from "../model/base/ids.ts";
import { OUTLINE_HEADER, type StreamOutline } from "../model/wire/protocol.ts";
import { errorMessage, responseTo } from "../platform/network/responses.ts";
import type { ServerPools } from "../platform/network/server-pools.ts";
import type { StreamOrder, UploadSource, UploadWatcher } from "./control/host.ts";
import type { DataDirectory } from "./ipc/data-directory.ts";
import type { BlobRequest } from "./ipc/file-messages.ts";
import { askOnce, jsonLink } from "./ipc/json-lines.ts";
import type { OutputRequest } from "./ipc/messages.ts";
import { sendBlob } from "./transfers/blob-sender.ts";

const DOWNLOAD_STALL_MS = 20_000;

/** The agent's traffic with its servers: uploads, downloads and streams. */
export class Servers {
  constructor(private readonly pools: ServerPools) {}

  upload(url: string, attempt: AttemptId, source: UploadSource, { progress, done }: UploadWatcher): Cancel {
    const abort = new AbortController();
    const open = (blob: string): ClientRequest =>
      this.pools.request(url, "PUT", `/v1/agent/blobs/${blob}?attempt=${attempt}`, abort.signal);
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
    const url = [...this.pools.byUrl.keys()][tries % this.pools.byUrl.size] as string;
    const get = this.pools.request(url, "GET", `/v1/agent/attempts/${attempt}/blobs/${blob}`, signal);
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
    const post = this.pools.openStream(url, token);
    if (outline) post.setHeader(OUTLINE_HEADER, encodeURIComponent(JSON.stringify(outline)));
    const offset = outline?.gap ? outline.gap.at + outline.gap.bytes : wanted.offset;
    if (outline && offset >= outline.bytes && !wanted.follow && !wanted.paces) return void post.end();
    const source = connect(data.socket("output"));
    jsonLink<OutputRequest>(source).send({ ...wanted, offset });
    post.on("close", () => source.destroy());
    source.on("error", () => post.destroy());
    post.flushHeaders();
    source.pipe(post);
  }
}
