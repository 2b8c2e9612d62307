import { closeSync, fstatSync } from "node:fs";
import { setImmediate as yieldTurn } from "node:timers/promises";
import { systemReason } from "../os/files.ts";
import { PIECE_BYTES, readPieces } from "./read.ts";
import { type Entry, headerOf, type Listing, openToRead, pathOf } from "./scan.ts";
import { END_OF_ARCHIVE, encodeHeader, paddingAfter } from "./tar.ts";

const CHANGED = "it changed while it was being read";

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
