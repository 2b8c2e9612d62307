import { pipeline, Readable } from "node:stream";
import { constants, createGzip } from "node:zlib";
import type { Hash } from "../../model/base/ids.ts";
import { encodeFrames, FRAME, type Frame } from "../../platform/streams/backup-frames.ts";
import { BlobDamaged, type Blobs } from "../blobs/blobs.ts";
import { attributeLosses, type LossFinder } from "./losses.ts";
import { Spool } from "./spool.ts";

type BlobSource = Pick<Blobs, "stat" | "read">;

/** One lost blob is no reason to have no backup, so it is only noted in `lost`, with the reason. */
async function* blobFrames(blobs: BlobSource, hash: Hash, lost: Map<Hash, string>): AsyncGenerator<Frame> {
  const listed = await blobs.stat(hash);
  const stream = listed && (await blobs.read(hash));
  if (!stream) return void lost.set(hash, `the blob ${hash} is missing from the blob store`);
  try {
    yield { type: FRAME.blob, body: Buffer.from(`${hash} ${listed.bytes}`) };
    for await (const body of stream) yield { type: FRAME.bytes, body };
  } catch (error) {
    if (!(error instanceof BlobDamaged)) throw error;
    lost.set(hash, error.message);
  } finally {
    stream.destroy();
  }
}

/** A part is stored as the type of its frame, and then the JSON of that frame's body or of its blobs' hashes. */
async function* encodedParts(store: LossFinder): AsyncGenerator<Buffer> {
  for await (const part of store.dump())
    yield Buffer.from(
      part.kind === "blobs" ? FRAME.blob + JSON.stringify(part.hashes) : FRAME.part + JSON.stringify(part),
    );
}

async function* frames(store: LossFinder, blobs: BlobSource, spool: Spool): AsyncGenerator<Frame> {
  const lost = new Map<Hash, string>();
  for await (const part of spool.through(encodedParts(store))) {
    const body = part.subarray(1);
    if (part.toString("latin1", 0, 1) === FRAME.part) yield { type: FRAME.part, body };
    else for (const hash of JSON.parse(body.toString()) as Hash[]) yield* blobFrames(blobs, hash, lost);
  }
  for (const loss of await attributeLosses(store, lost))
    yield { type: FRAME.loss, body: Buffer.from(JSON.stringify(loss)) };
}

/**
 * The cluster as it is at one moment, with its blobs. Commits go on meanwhile. The database is read at its own pace, and
 * what the reader has not taken waits in `spoolDirectory`. Destroy the stream to give up.
 */
export function writeBackup(store: LossFinder, blobs: BlobSource, spoolDirectory: string): Readable {
  const source = Readable.from(encodeFrames(frames(store, blobs, new Spool(spoolDirectory))), { objectMode: false });
  // A failure reaches the caller as an error on the stream.
  return pipeline(source, createGzip({ level: constants.Z_BEST_SPEED }), () => {});
}
