import { formatSize } from "../../../model/base/quantities.ts";
import type { Missing } from "../../../model/base/results.ts";
import type { OutputStream } from "../../../model/wire/protocol.ts";
import type { CapturedStreams } from "../../ipc/messages.ts";
import type { Pace } from "./pace.ts";
import { Spool, type SpoolHost } from "./spool.ts";

export const STREAMS = ["stdout", "stderr"] as const;

/** The middle is dropped a file at a time, so a little less than the limit may be kept. */
const SEGMENTS_PER_LIMIT = 64;

/** The share of the limit that the beginning of each stream is sure to keep. */
const HEAD_SHARE = 1 / 4;

/** The share that stays behind what a reader has been sent, which a broken connection may not have delivered. */
const IN_FLIGHT_SHARE = 1 / 8;

/** The output of one attempt, within one limit for both streams. */
export class Capture {
  readonly stdout: Spool;
  readonly stderr: Spool;
  ended = false;
  /** Makes the program wait, or go on. Where there is no such means, its output is dropped unread. */
  setPaused: ((paused: boolean) => void) | undefined;

  private paused = false;
  private waiters: Set<() => void> | undefined;

  constructor(
    host: SpoolHost,
    pathPrefix: string,
    private readonly limitBytes: number,
    readonly pace: Pace,
    readonly user: string,
  ) {
    this.stdout = new Spool(host, `${pathPrefix}stdout.`, limitBytes / SEGMENTS_PER_LIMIT);
    this.stderr = new Spool(host, `${pathPrefix}stderr.`, limitBytes / SEGMENTS_PER_LIMIT);
  }

  append(stream: OutputStream, chunk: Buffer): void {
    this[stream].append(chunk);
    this.trim();
    this.wake();
  }

  persist(): void {
    this.stdout.persist();
    this.stderr.persist();
  }

  /** Drops the middle of what is beyond the limit, or pauses the program where a reader has yet to come that far. */
  trim(): void {
    if (this.ended || this.stdout.bytes + this.stderr.bytes <= this.limitBytes) return;
    const awaited = this.setPaused !== undefined && this.pace.hasReader;
    while (this.isOverLimit()) if (!this.dropOne(awaited)) break;
    const paused = awaited && this.isOverLimit();
    if (paused !== this.paused) this.setPaused?.(paused);
    this.paused = paused;
  }

  /** For a program that is about to be killed. The little that it still writes is kept, even beyond the limit. */
  stopPausing(): void {
    const { setPaused } = this;
    if (!setPaused) return;
    this.setPaused = () => undefined;
    setPaused(false);
  }

  seal(): CapturedStreams {
    this.ended = true;
    this.wake();
    const outputs = { stdout: this.stdout.seal(), stderr: this.stderr.seal() };
    const missing = STREAMS.flatMap((part) =>
      this[part].gaps().map((gap): Missing => ({ part, state: "dropped", ...gap })),
    );
    return missing.length > 0 ? { ...outputs, missing } : outputs;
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

  private isOverLimit(): boolean {
    return this.stdout.keptBytes() + this.stderr.keptBytes() > this.limitBytes;
  }

  /** Drops one file, from the longer stream if that has one to spare. */
  private dropOne(awaited: boolean): boolean {
    const { limitBytes } = this;
    const cause = `an attempt keeps ${formatSize(limitBytes)} at most`;
    return STREAMS.toSorted((a, b) => this[b].keptBytes() - this[a].keptBytes()).some((stream) => {
      const unread = awaited ? this.pace.sent[stream] - limitBytes * IN_FLIGHT_SHARE : Number.POSITIVE_INFINITY;
      return this[stream].dropBetween(limitBytes * HEAD_SHARE, unread, cause);
    });
  }
}
