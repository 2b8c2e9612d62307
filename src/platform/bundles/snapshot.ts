import { closeSync, fstatSync, ftruncateSync, writeSync } from "node:fs";
import { errorCode } from "../errors.ts";
import { readPieces } from "./pack.ts";
import { type Entry, headerOf, type Listing, openToRead, pathOf } from "./scan.ts";
import { END_OF_ARCHIVE, encodeHeader, paddingAfter } from "./tar.ts";

const TRIES = 5;

/** Writes a bundle into a file, where a part that was read at a bad moment can be taken back. */
class Snapshot {
  bytes = 0;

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
      source = openToRead(pathOf(this.listing, entry.name));
    } catch (error) {
      if (errorCode(error) === "ENOENT" && entry.name !== "") return true;
      throw error;
    }
    try {
      const { size, mtimeMs } = fstatSync(source);
      this.write(encodeHeader(headerOf({ ...entry, size, mtimeMs }, this.listing.times)));
      const pieces = readPieces(source, size);
      let next = pieces.next();
      for (; !next.done; next = pieces.next()) this.write(next.value);
      if (next.value === "less") return false;
      this.write(Buffer.alloc(paddingAfter(size)));
      const now = fstatSync(source);
      return now.size > size || (now.size === size && now.mtimeMs === mtimeMs && next.value === "exact");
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
