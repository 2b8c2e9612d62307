import { readSync } from "node:fs";

export const PIECE_BYTES = 256 * 1024;

/** How much a file turned out to hold, beside the size that was expected. One under /proc holds more. */
export type Length = "less" | "exact" | "more";

/** Yields up to `size` bytes of an open file, a piece at a time. */
export function* readPieces(fd: number, size: number): Generator<Buffer, Length> {
  for (let left = size; left > 0; ) {
    const buffer = Buffer.allocUnsafe(Math.min(left, PIECE_BYTES));
    const bytes = readSync(fd, buffer);
    if (bytes === 0) return "less";
    left -= bytes;
    yield buffer.subarray(0, bytes);
  }
  return readSync(fd, Buffer.alloc(1)) > 0 ? "more" : "exact";
}
