import { createHash } from "node:crypto";
import { InputError } from "../../model/base/refusal.ts";
import { within } from "./deadline.ts";

const MIB = 1024 * 1024;

export const SMALLEST_PART_BYTES = 8 * MIB;
export const LARGEST_PART_BYTES = 512 * MIB;

/** S3's limit for one upload. */
const MAX_PARTS = 10_000;

/** A sender that has vanished must not keep its part's memory from the others. */
const SENDER_TIMEOUT_MS = 120_000;

/**
 * The size of the next part. Parts are equal where the blob's size is known, as some providers demand. Otherwise they
 * grow after the first gibibyte, fast enough for the largest blob to fit into S3's number of parts.
 */
export function partBytes(sentBytes: number, totalBytes: number | undefined): number {
  const even = Math.ceil(totalBytes === undefined ? sentBytes / 128 : totalBytes / MAX_PARTS);
  const bytes = Math.min(Math.max(even, SMALLEST_PART_BYTES), LARGEST_PART_BYTES);
  return totalBytes === undefined ? bytes : Math.min(bytes, totalBytes - sentBytes);
}

export interface Part {
  body: Buffer;
  sha256: string;
  isLast: boolean;
}

/** Cuts a stream into parts. It reads one piece ahead, so a stream that fails at its end never gives a last part. */
export class PartReader {
  private rest: Uint8Array = new Uint8Array();

  constructor(private readonly pieces: AsyncIterator<Uint8Array>) {}

  async read(bytes: number): Promise<Part> {
    const buffer = Buffer.allocUnsafe(bytes);
    const digest = createHash("sha256");
    let filled = 0;
    while ((await this.hasMore()) && filled < bytes) {
      const taken = this.rest.subarray(0, bytes - filled);
      buffer.set(taken, filled);
      digest.update(taken);
      filled += taken.length;
      this.rest = this.rest.subarray(taken.length);
    }
    return { body: buffer.subarray(0, filled), sha256: digest.digest("hex"), isLast: this.rest.length === 0 };
  }

  /** Not awaited, since a source that has gone silent would not answer. */
  close(): void {
    this.pieces.return?.().catch(() => {});
  }

  private async hasMore(): Promise<boolean> {
    while (this.rest.length === 0) {
      const next = await within(SENDER_TIMEOUT_MS, this.pieces.next(), () => new InputError("the upload stalled"));
      if (next.done) return false;
      this.rest = next.value;
    }
    return true;
  }
}
