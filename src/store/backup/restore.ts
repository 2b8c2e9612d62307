import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { InputError } from "../../model/refusal.ts";
import { errorCode } from "../../platform/errors.ts";
import { BlobMismatch, type Blobs } from "../blobs/blobs.ts";
import { openStore, type StoreLocation } from "../open.ts";
import { TABLES } from "../sql/tables.ts";
import type { DumpPart } from "../store.ts";
import { BadBackup, decodeFrames, FRAME, type Frame } from "./frames.ts";

export interface RestoreOptions extends StoreLocation {
  file: string;
  blobs: Blobs;
  /** Discards the cluster that the store holds. */
  replace?: boolean | undefined;
}

export interface Restored {
  jobs: number;
  blobs: number;
  /** Outputs that were already lost or damaged when the backup was made. */
  missingBlobs: number;
}

function describe(error: unknown): string {
  if (error instanceof BadBackup) return error.message;
  const code = errorCode(error);
  if (code === "Z_BUF_ERROR") return "is incomplete: it ends too soon";
  if (code.startsWith("Z_")) return "is damaged, or is not a Berth backup";
  return code === "ENOENT" ? "does not exist" : `cannot be read: ${(error as Error).message}`;
}

async function* readFrames(file: string): AsyncGenerator<Frame> {
  const bytes = pipeline(createReadStream(file), createGunzip({ chunkSize: 256 * 1024 }), () => {});
  try {
    yield* decodeFrames(bytes);
  } catch (error) {
    throw new InputError(`${file} ${describe(error)}; nothing was restored`);
  } finally {
    bytes.destroy();
  }
}

async function* readParts(file: string, restored: Restored): AsyncGenerator<DumpPart> {
  for await (const { type, body } of readFrames(file)) {
    if (type !== FRAME.part) continue;
    const part: DumpPart = JSON.parse(body.toString());
    if (part.kind === "rows" && part.table === TABLES.jobs.name) restored.jobs += part.rows.length;
    yield part;
  }
}

async function putBlobs(file: string, blobs: Blobs, restored: Restored): Promise<void> {
  const frames = readFrames(file);
  let next = await frames.next();
  async function* bytes(): AsyncGenerator<Buffer> {
    for (next = await frames.next(); next.value?.type === FRAME.bytes; next = await frames.next())
      yield next.value.body;
  }
  try {
    while (!next.done) {
      if (next.value.type !== FRAME.blob) {
        if (next.value.type === FRAME.missing) restored.missingBlobs++;
        next = await frames.next();
        continue;
      }
      try {
        await blobs.put(next.value.body.toString(), bytes());
        restored.blobs++;
      } catch (error) {
        if (!(error instanceof BlobMismatch)) throw error;
        restored.missingBlobs++;
      }
    }
  } finally {
    await frames.return(undefined);
  }
}

/** Refuses a file that is not a whole backup, and touches nothing. */
export async function checkBackup(file: string): Promise<void> {
  for await (const _ of readFrames(file));
}

/**
 * Reads the file twice: for the blobs, and for the rows. Those go in one transaction, so a failure leaves only blobs to
 * which nothing refers.
 */
export async function restoreBackup({ file, blobs, replace = false, ...location }: RestoreOptions): Promise<Restored> {
  const store = await openStore(location);
  try {
    const restored: Restored = { jobs: 0, blobs: 0, missingBlobs: 0 };
    await store.checkRestorable({ replace });
    await putBlobs(file, blobs, restored);
    await store.restore(readParts(file, restored), { replace });
    return restored;
  } finally {
    await store.close();
  }
}
