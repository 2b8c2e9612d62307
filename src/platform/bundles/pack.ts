import { closeSync, fstatSync, readSync } from "node:fs";
import { setImmediate as yieldTurn } from "node:timers/promises";
import { systemReason } from "../os/files.ts";
import { type Entry, headerOf, type Listing, openToRead, pathOf } from "./scan.ts";
import { END_OF_ARCHIVE, encodeHeader, paddingAfter } from "./tar.ts";

const CHANGED = "it changed while it was being read";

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

function* contents(path: string | Buffer, entry: Entry): Generator<Buffer> {
  const fd = openToRead(path);
  const requireUnchanged = (): void => {
    const { ino, size, mtimeMs } = fstatSync(fd);
    if (ino !== entry.ino || size !== entry.size || mtimeMs !== entry.mtimeMs) throw new Error(CHANGED);
  };
  try {
    requireUnchanged();
    const length = yield* readPieces(fd, entry.size);
    if (length === "less") throw new Error(CHANGED);
    requireUnchanged();
    if (length === "more") throw new Error("it holds more than its size says");
  } finally {
    closeSync(fd);
  }
}

function* parts(listing: Listing): Generator<Buffer> {
  for (const entry of listing.entries) {
    yield encodeHeader(headerOf(entry, listing.times));
    if (entry.type !== "File") continue;
    try {
      yield* contents(pathOf(listing, entry.name), entry);
    } catch (error) {
      throw entry.name === "" ? error : new Error(`${JSON.stringify(entry.name)}: ${systemReason(error)}`);
    }
    yield Buffer.alloc(paddingAfter(entry.size));
  }
  yield END_OF_ARCHIVE;
}

/** The bundle's bytes. If a file has changed since the scan, it fails before the last of them. */
export async function* pack(listing: Listing): AsyncGenerator<Buffer> {
  let gathered: Buffer[] = [];
  let bytes = 0;
  for (const part of parts(listing)) {
    gathered.push(part);
    bytes += part.length;
    if (bytes < PIECE_BYTES) continue;
    yield gathered.length === 1 ? part : Buffer.concat(gathered);
    gathered = [];
    bytes = 0;
    await yieldTurn();
  }
  if (bytes > 0) yield Buffer.concat(gathered);
}
