import { statSync } from "node:fs";
import type { Cancel } from "../../model/base/host.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";

/** The writer cuts the log's file back to this whenever it starts the log afresh. */
const USUAL_LOG_BYTES = 64 * 1024 * 1024;
const LOOK_EVERY_MS = 250;

/**
 * SQLite starts its write-ahead log afresh only after a checkpoint that no read held back, so reads that keep
 * overlapping would make it grow without end. While it is long, each reader runs one read at a time, between checkpoints.
 */
export class WalLimiter {
  private readonly reading = new FairLimiter({ perUser: 1 });
  private readonly checkpointedAtMs = new Map<string, number>();
  private seen = { isLong: false, atMs: Number.NEGATIVE_INFINITY };

  constructor(
    private readonly path: string,
    private readonly checkpoint: () => Promise<void>,
  ) {}

  /** Returns what to call when the read has ended. */
  async admit(reader: string): Promise<Cancel> {
    if (!this.isLong()) return () => {};
    const release = await this.reading.take(reader);
    if (performance.now() - (this.checkpointedAtMs.get(reader) ?? Number.NEGATIVE_INFINITY) > LOOK_EVERY_MS) {
      await this.checkpoint();
      this.checkpointedAtMs.set(reader, performance.now());
    }
    return release;
  }

  private isLong(): boolean {
    const atMs = performance.now();
    if (atMs - this.seen.atMs > LOOK_EVERY_MS) {
      const bytes = statSync(`${this.path}-wal`, { throwIfNoEntry: false })?.size ?? 0;
      this.seen = { isLong: bytes > USUAL_LOG_BYTES, atMs };
    }
    return this.seen.isLong;
  }
}
