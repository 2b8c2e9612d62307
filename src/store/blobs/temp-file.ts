import { open } from "node:fs/promises";
import { dirname } from "node:path";
import { fileFailure } from "../files.ts";

const BLOCK_BYTES = 4096;

/** One sync of a whole large file would hold up the database's commits on the same disk. */
const SYNC_EVERY_BYTES = 8 * 1024 * 1024;

/** Its first byte is zero, and every other equals the one before it. */
function isZeros(piece: Uint8Array): boolean {
  return piece[0] === 0 && Buffer.compare(piece.subarray(1), piece.subarray(0, -1)) === 0;
}

/** Writes a new private file, with holes for pieces that are all zeros, and gives its size. The caller removes it. */
export async function writeTempFile(path: string, pieces: AsyncIterable<Uint8Array>): Promise<number> {
  const fail = (error: unknown): never => {
    throw fileFailure(error, dirname(path), "unavailable");
  };
  const file = await open(path, "ax", 0o600).catch(fail);
  let [bytes, unsyncedBytes] = [0, 0];
  try {
    for await (const piece of pieces) {
      bytes += piece.length;
      const isHole = piece.length >= BLOCK_BYTES && isZeros(piece);
      await (isHole ? file.truncate(bytes) : file.appendFile(piece)).catch(fail);
      if (!isHole) unsyncedBytes += piece.length;
      if (unsyncedBytes < SYNC_EVERY_BYTES) continue;
      await file.datasync().catch(fail);
      unsyncedBytes = 0;
    }
  } finally {
    await file.close().catch(fail);
  }
  return bytes;
}
