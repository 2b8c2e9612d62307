import { closeSync, fstatSync, ftruncateSync, readSync, writeSync } from "node:fs";
import { errorCode } from "../errors.ts";
import { type Entry, headerOf, type Listing, openToRead, pathOf } from "./scan.ts";
import { END_OF_ARCHIVE, encodeHeader, paddingAfter } from "./tar.ts";

const PIECE_BYTES = 256 * 1024;
const TRIES = 5;

/** Writes a bundle into a file, where a part that was read at a bad moment can be taken back. */
class Snapshot {
  bytes = 0;
  private readonly buffer = Buffer.allocUnsafe(PIECE_BYTES);

  constructor(
    private readonly listing: Listing,
    private readonly fd: number,
  ) {}

  write(piece: Buffer): void {
    for (let at = 0; at < piece.length; ) at += writeSync(this.fd, piece, at, piece.length - at, this.bytes + at);
    this.bytes += piece.length;
  }

  add(entry: Entry): void {
    if (entry.type !== "File") {
      this.write(encodeHeader(headerOf(entry, this.listing.times)));
      return;
    }
    const start = this.bytes;
    for (let tries = 1; !this.addFile(entry); tries++) {
      if (tries === TRIES) throw new Error(`${JSON.stringify(entry.name)} keeps changing`);
      this.bytes = start;
      ftruncateSync(this.fd, start);
    }
  }

  /** False if the file was rewritten meanwhile. */
  private addFile(entry: Entry): boolean {
    let source: number;
    try {
      source = openToRead(pathOf(this.listing.path, entry.name));
    } catch (error) {
      if (errorCode(error) === "ENOENT" && entry.name !== "") return true;
      throw error;
    }
    try {
      const { size, mtimeMs } = fstatSync(source);
      this.write(encodeHeader(headerOf({ ...entry, size, mtimeMs }, this.listing.times)));
      for (let left = size; left > 0; ) {
        const bytes = readSync(source, this.buffer, 0, Math.min(left, PIECE_BYTES), null);
        if (bytes === 0) return false;
        this.write(this.buffer.subarray(0, bytes));
        left -= bytes;
      }
      this.write(Buffer.alloc(paddingAfter(size)));
      // A file under /proc holds more than its size says.
      const hasMore = readSync(source, this.buffer, 0, 1, null) > 0;
      const now = fstatSync(source);
      return now.size > size || (now.size === size && now.mtimeMs === mtimeMs && !hasMore);
    } finally {
      closeSync(source);
    }
  }
}

/**
 * Writes the bundle of a directory in which others may be at work, and returns its size. Each file is taken as it is
 * when its turn comes: one that grows is taken as far as it had come, and one that has gone is left out.
 */
export function writeSnapshot(listing: Listing, fd: number): number {
  const snapshot = new Snapshot(listing, fd);
  for (const entry of listing.entries) snapshot.add(entry);
  snapshot.write(END_OF_ARCHIVE);
  return snapshot.bytes;
}
