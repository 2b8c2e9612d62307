import type { OutputStream } from "../../../model/protocol.ts";
import { formatSize } from "../../../model/quantities.ts";
import type { Outputs } from "../messages.ts";
import { Spool } from "./spool.ts";

/** The middle is dropped a file at a time, so a little less than the limit may be kept. */
const SEGMENTS_PER_LIMIT = 64;

/** The share of the limit that the beginning of each stream is sure to keep. */
const HEAD_SHARE = 1 / 4;

/** The output of one attempt, within one limit for both streams. */
export class Capture {
  readonly stdout: Spool;
  readonly stderr: Spool;
  ended = false;

  private readonly limitBytes: number;
  private waiters: Set<() => void> | undefined;

  constructor(pathPrefix: string, limitBytes: number) {
    this.limitBytes = limitBytes;
    this.stdout = new Spool(`${pathPrefix}stdout.`, limitBytes / SEGMENTS_PER_LIMIT);
    this.stderr = new Spool(`${pathPrefix}stderr.`, limitBytes / SEGMENTS_PER_LIMIT);
  }

  append(stream: OutputStream, chunk: Buffer): void {
    this[stream].append(chunk);
    if (this.stdout.bytes + this.stderr.bytes > this.limitBytes) this.trim();
    this.wake();
  }

  persist(): void {
    this.stdout.persist();
    this.stderr.persist();
  }

  seal(): Outputs {
    this.ended = true;
    this.wake();
    return { stdout: this.stdout.seal(), stderr: this.stderr.seal() };
  }

  files(): string[] {
    return [...this.stdout.files(), ...this.stderr.files()];
  }

  /** Calls `waiter` whenever there is more output or the attempt ends, until the returned function is called. */
  subscribe(waiter: () => void): () => void {
    this.waiters ??= new Set();
    this.waiters.add(waiter);
    return () => this.waiters?.delete(waiter);
  }

  private wake(): void {
    if (this.waiters) for (const waiter of this.waiters) waiter();
  }

  private trim(): void {
    const reason = `an attempt keeps ${formatSize(this.limitBytes)} at most`;
    while (this.stdout.keptBytes() + this.stderr.keptBytes() > this.limitBytes) {
      const longer = this.stdout.keptBytes() > this.stderr.keptBytes() ? this.stdout : this.stderr;
      if (!longer.dropMiddle(this.limitBytes * HEAD_SHARE, reason)) return;
    }
  }
}
