import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createReadStream } from "node:fs";
import type { ClientRequest, IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { REFUSAL_STATUS } from "../../model/base/refusal.ts";
import type { Bundle } from "../../model/job/file-spec.ts";
import { measure } from "../../platform/bundles/digest.ts";
import { describeError, errorCode } from "../../platform/errors.ts";
import { errorMessage } from "../../platform/network/responses.ts";
import type { UploadResult, UploadSource, UploadWatcher } from "../control/host.ts";
import { type InPlaceRequest, type Measured, READER_FLAG } from "../ipc/file-messages.ts";
import { LAUNCHER_PROGRAM } from "../ipc/launcher-link.ts";

/**
 * An upload fails after this long without progress. After the last byte, the server gets more time to sync them all.
 */
const STALL_MS = 120_000;
const SYNCED_BYTES_PER_SECOND = 50 * 1024 * 1024;

/** A source is read once for its hash, and again for each try. */
const measured = new WeakMap<UploadSource, Measured>();

/** These errors are temporary. Any other failure to read the launcher's files is permanent. */
const BUSY = ["EMFILE", "ENFILE", "ENOMEM"];

/** A task's files, unlike the launcher's own, are read through a process with that task's rights. */
function startReader(request: InPlaceRequest, signal: AbortSignal): ChildProcessWithoutNullStreams {
  const reader = spawn(process.execPath, [LAUNCHER_PROGRAM, READER_FLAG], { cwd: "/", env: {}, signal });
  reader.on("error", (error) => reader.stdout.destroy(error));
  reader.stdin.on("error", () => undefined).end(JSON.stringify(request));
  reader.stderr.resume();
  return reader;
}

/** It may end early, if the source has changed since it was measured. */
async function* contentOf(source: UploadSource, signal: AbortSignal): AsyncGenerator<Buffer> {
  if ("spot" in source) return yield* startReader({ source, wanted: "bytes" }, signal).stdout;
  for (const { file, bytes } of source.pieces)
    if (bytes > 0) yield* createReadStream(file, { end: bytes - 1, highWaterMark: 1024 * 1024, signal });
}

/** Rejects if another try may do better. */
async function measureSource(source: UploadSource, signal: AbortSignal): Promise<Measured> {
  if ("spot" in source) return (await json(startReader({ source, wanted: "measure" }, signal).stdout)) as Measured;
  try {
    const bundle = await measure(contentOf(source, signal));
    return bundle.bytes === source.bytes ? { bundle } : { lost: "its copy on the node was cut short" };
  } catch (error) {
    if (BUSY.includes(errorCode(error))) throw error;
    return { lost: `its copy on the node cannot be read (${describeError(error)})` };
  }
}

async function put(
  request: ClientRequest,
  content: AsyncIterable<Buffer>,
  { bytes }: Bundle,
  progress: UploadWatcher["progress"],
): Promise<IncomingMessage> {
  async function* counted(): AsyncGenerator<Buffer> {
    let sent = 0;
    for await (const piece of content) {
      sent += piece.length;
      if (sent > bytes) break;
      yield piece;
      progress(sent);
    }
    if (sent !== bytes) throw new SourceChanged("it changed while it was being sent");
    request.setTimeout(STALL_MS + Math.floor((1000 * bytes) / SYNCED_BYTES_PER_SECOND));
  }
  request.setHeader("content-length", bytes);
  request.setTimeout(STALL_MS, () => request.destroy(new Error("the upload stalled")));
  return new Promise((resolve, reject) => {
    request.on("response", resolve).on("error", reject);
    pipeline(counted(), request).catch(reject);
  });
}

class SourceChanged extends Error {}

/** Puts a source in the blob store, through the request that `open` makes for its hash. Never rejects. */
export async function sendBlob(
  source: UploadSource,
  open: (blob: string) => ClientRequest,
  progress: UploadWatcher["progress"],
  signal: AbortSignal,
): Promise<UploadResult> {
  const known = measured.get(source);
  measured.delete(source);
  let facts: Measured | undefined;
  let request: ClientRequest | undefined;
  try {
    facts = known ?? (await measureSource(source, signal));
    const { bundle, lacking, lost, tooLarge } = facts;
    const outcome = lost ? "lost" : lacking ? "left" : "stored";
    const ifStored: UploadResult = { outcome, cause: lost ?? lacking, stored: bundle, tooLarge };
    if (!bundle) return ifStored;
    request = open(bundle.blob);
    const response = await put(request, contentOf(source, signal), bundle, progress);
    const [cause, status = 500] = [await errorMessage(response), response.statusCode];
    if (status < 300) return ifStored;
    if (status === REFUSAL_STATUS.too_large) return { outcome: "left", cause, tooLarge: true };
    if (status !== REFUSAL_STATUS.invalid) measured.set(source, facts);
    return { outcome: "uploading", cause, tooLarge: status === REFUSAL_STATUS.storage_full };
  } catch (error) {
    // Unless the network failed, the source may have: measuring it again will tell.
    if (facts && !(error instanceof SourceChanged) && !(error instanceof Error && "path" in error))
      measured.set(source, facts);
    return { outcome: "uploading", cause: describeError(error) };
  } finally {
    if (request && !request.writableFinished) request.destroy();
  }
}
