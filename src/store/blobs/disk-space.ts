import { statfs } from "node:fs/promises";
import { formatSize } from "../../model/base/quantities.ts";
import { fileFailure } from "../files.ts";
import { StoreError } from "../store.ts";
import { BlobTooLarge } from "./blobs.ts";

const MIB = 1024 * 1024;

/** What blobs leave free, for the database that may share their disk: this much, or a twentieth of a small disk. */
const RESERVE_BYTES = 256 * MIB;
const RESERVE_SHARE = 0.05;

/** Others write to the disk too, and a blob's size may be unknown, so a put looks again as it goes. */
const CHECKED_EVERY_BYTES = 16 * MIB;

/** The space that one put holds. */
export interface Claim {
  /** Passes on what is about to be written, and fails once the disk has no space for the rest. */
  meter(pieces: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array>;
  release(): void;
}

/** Shares the free space of a directory's disk among this process's puts. */
export class DiskSpace {
  /** What each put that is under way has yet to write. */
  private readonly puts = new Set<{ leftBytes: number }>();

  constructor(private readonly directory: string) {}

  /** Leaves puts that are under way out of account: one of them may be the very blob that is asked about. */
  async check(bytes: number): Promise<void> {
    this.require(bytes, (await this.measure()).spareBytes);
  }

  /** Refuses with a `StoreError` of the kind "full". */
  async claim(bytes: number): Promise<Claim> {
    const put = { leftBytes: bytes };
    const { spareBytes, maxBytes } = await this.measure();
    if (bytes > maxBytes)
      throw new BlobTooLarge(`a blob of ${formatSize(bytes)} is larger than the disk that holds ${this.directory}`);
    const promisedBytes = [...this.puts].reduce((sum, other) => sum + other.leftBytes, 0);
    this.require(bytes, spareBytes - promisedBytes);
    this.puts.add(put);
    return { meter: (pieces) => this.meter(put, pieces), release: () => void this.puts.delete(put) };
  }

  private async *meter(put: { leftBytes: number }, pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let uncheckedBytes = 0;
    for await (const piece of pieces) {
      uncheckedBytes += piece.length;
      if (uncheckedBytes > CHECKED_EVERY_BYTES) {
        this.require(Math.max(put.leftBytes, piece.length), (await this.measure()).spareBytes);
        uncheckedBytes = 0;
      }
      yield piece;
      put.leftBytes = Math.max(0, put.leftBytes - piece.length);
    }
  }

  private require(bytes: number, spareBytes: number): void {
    if (bytes <= spareBytes) return;
    const lack =
      spareBytes > 0 ? `a blob needs ${formatSize(bytes)} and ${formatSize(spareBytes)} can be spared; ` : "";
    throw new StoreError("full", `the disk that holds ${this.directory} is full; ${lack}free some space on it`);
  }

  /** What blobs may take now, and what they could if the disk were empty. */
  async measure(): Promise<{ spareBytes: number; maxBytes: number }> {
    const { bsize, blocks, bavail } = await statfs(this.directory).catch((error) => {
      throw fileFailure(error, this.directory, "unavailable");
    });
    // Some network file systems report no size at all.
    if (blocks === 0) return { spareBytes: Number.POSITIVE_INFINITY, maxBytes: Number.POSITIVE_INFINITY };
    const reserveBytes = Math.min(RESERVE_BYTES, blocks * bsize * RESERVE_SHARE);
    return { spareBytes: bavail * bsize - reserveBytes, maxBytes: blocks * bsize - reserveBytes };
  }
}
