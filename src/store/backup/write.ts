import { pipeline, Readable } from "node:stream";
import { constants, createGzip } from "node:zlib";
import type { Hash } from "../../model/ids.ts";
import type { Blobs } from "../blobs/blobs.ts";
import type { Store } from "../store.ts";
import { encodeFrames, FRAME, type Frame } from "./frames.ts";

async function* blobFrames(blobs: Blobs, hash: Hash): AsyncGenerator<Frame> {
  // Pruning goes on meanwhile, and one lost output is no reason to have no backup.
  const stream = await blobs.read(hash);
  // An error that comes before the loop begins is thrown by the loop.
  stream?.on("error", () => {});
  try {
    yield { type: stream ? FRAME.blob : FRAME.missing, body: Buffer.from(hash) };
    for await (const body of stream ?? []) yield { type: FRAME.bytes, body };
  } finally {
    stream?.destroy();
  }
}

async function* frames(store: Pick<Store, "dump">, blobs: Blobs): AsyncGenerator<Frame> {
  for await (const part of store.dump()) {
    if (part.kind === "blobs") for (const hash of part.hashes) yield* blobFrames(blobs, hash);
    else yield { type: FRAME.part, body: Buffer.from(JSON.stringify(part)) };
  }
}

/** The cluster as it is at one moment, with its blobs. Commits go on meanwhile. Destroy the stream to give up. */
export function writeBackup(store: Pick<Store, "dump">, blobs: Blobs): Readable {
  const source = Readable.from(encodeFrames(frames(store, blobs)), { objectMode: false });
  // A failure reaches the caller as an error on the stream.
  return pipeline(source, createGzip({ level: constants.Z_BEST_SPEED }), () => {});
}
