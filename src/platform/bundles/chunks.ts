import { createHash, hash } from "node:crypto";

/**
 * Content-defined chunking. A cut depends on the last 32 bytes alone, through a Gear hash, so after an insertion or a
 * removal the cuts soon fall where they fell before.
 */

export type Chunk = [digest: string, bytes: number];

const SMALLEST_AVERAGE_BYTES = 16 * 1024;
const USUAL_MOST_CHUNKS = 2 ** 16;
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => hash("sha256", String(byte), "buffer").readInt32BE());

/** A power of two that keeps the list of chunks short. Bundles compare only at one size, so `earlier` stays if it can. */
export function averageChunkBytes(bundleBytes: number, earlier = 0): number {
  const ideal = Math.max(SMALLEST_AVERAGE_BYTES, 2 ** Math.ceil(Math.log2(bundleBytes / USUAL_MOST_CHUNKS)));
  return earlier >= ideal / 4 && earlier <= ideal * 4 ? earlier : ideal;
}

export class Chunker {
  private readonly chunks: Chunk[] = [];
  private readonly leastBytes: number;
  private readonly mostBytes: number;
  private readonly mask: number;
  private digest = createHash("sha256");
  private bytes = 0;
  private rolling = 0;

  constructor(averageBytes: number) {
    this.leastBytes = averageBytes / 2;
    this.mostBytes = averageBytes * 8;
    this.mask = -1 << (32 - Math.log2(averageBytes - this.leastBytes));
  }

  add(piece: Buffer): void {
    for (let rest = piece; rest.length > 0; ) {
      const cut = this.findCut(rest);
      const part = rest.subarray(0, cut);
      this.digest.update(part);
      this.bytes += part.length;
      if (cut !== undefined) this.cut();
      rest = rest.subarray(part.length);
    }
  }

  finish(): Chunk[] {
    if (this.bytes > 0) this.cut();
    return this.chunks;
  }

  private findCut(piece: Buffer): number | undefined {
    const { mask } = this;
    const spaceLeft = this.mostBytes - this.bytes;
    const end = Math.min(piece.length, spaceLeft);
    let rolling = this.rolling;
    for (let at = Math.max(0, this.leastBytes - this.bytes); at < end; at++) {
      rolling = ((rolling << 1) + (GEAR[piece[at] as number] as number)) | 0;
      if ((rolling & mask) === 0) return at + 1;
    }
    this.rolling = rolling;
    return end === spaceLeft ? end : undefined;
  }

  private cut(): void {
    this.chunks.push([this.digest.digest().toString("base64url", 0, 12), this.bytes]);
    this.digest = createHash("sha256");
    this.bytes = 0;
    this.rolling = 0;
  }
}
