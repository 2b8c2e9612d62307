import type { Clock } from "../../../model/base/host.ts";
import { INLINE_OUTPUT_BYTES } from "../../../model/base/limits.ts";
import { type Gap, MOST_GAPS } from "../../../model/base/results.ts";
import { describeError } from "../../../platform/errors.ts";
import type { KeptOutput } from "../../ipc/messages.ts";
import type { Disk, OpenFile } from "./disk.ts";

/** A stretch of what a task wrote: in a file, or dropped for a cause. */
export type Segment = { at: number; bytes: number } & ({ file: string } | { cause: string });

export interface SpoolHost {
  disk: Disk;
  clock: Pick<Clock, "monotonicMs">;
}

const READ_BYTES = 256 * 1024;

/** How long a disk that has failed is left alone, times the number of gaps so far. */
const RETRY_WRITE_MS = 1_000;

/**
 * One stream of one attempt. Short output stays in memory; the rest goes to a series of files, any of which can be
 * dropped.
 */
export class Spool {
  /** All that the task wrote, kept or not. Readers' positions count in these. */
  bytes = 0;

  private segments: Segment[] = [];
  /** The whole stream, while it is short. */
  private short: Buffer[] | undefined = [];
  private writingThrough = false;
  private open: OpenFile | undefined;
  private retryAtMs: number | undefined;

  /** A file's name is `pathPrefix` and the position at which it begins. */
  constructor(
    private readonly host: SpoolHost,
    private readonly pathPrefix: string,
    private readonly segmentBytes: number,
  ) {}

  /** Takes over what an earlier launcher kept. */
  adopt(segments: Segment[]): void {
    this.short = undefined;
    this.writingThrough = true;
    this.segments = segments;
    this.bytes = segments.reduce((total, { bytes }) => total + bytes, 0);
  }

  append(chunk: Buffer): void {
    if (this.short && this.bytes + chunk.length > INLINE_OUTPUT_BYTES) {
      // What the disk refused before is still here, and gets another try.
      if (this.segments.some((segment) => "cause" in segment)) this.unpersist();
      this.persist();
      this.short = undefined;
    }
    this.short?.push(Buffer.from(chunk));
    if (this.writingThrough) this.store(chunk, this.bytes);
    this.bytes += chunk.length;
  }

  /** From now on, output reaches the disk as it comes, and so outlives the launcher. */
  persist(): void {
    if (this.writingThrough) return;
    this.writingThrough = true;
    this.store(Buffer.concat(this.short ?? []), 0);
  }

  gaps(): Gap[] {
    return this.short ? [] : this.segments.filter((segment) => "cause" in segment).map((gap) => ({ ...gap }));
  }

  keptBytes(): number {
    if (this.short) return this.bytes;
    return this.segments.reduce((total, segment) => total + ("file" in segment ? segment.bytes : 0), 0);
  }

  /** Deletes the first file that lies wholly between the two positions, unless it is the last. */
  dropBetween(from: number, to: number, cause: string): boolean {
    const index = this.segments.findIndex((segment) => "file" in segment && segment.at >= from);
    const segment = this.segments[index];
    if (!segment || !("file" in segment) || index === this.segments.length - 1 || segment.at + segment.bytes > to)
      return false;
    this.host.disk.remove(segment.file);
    const before = this.segments[index - 1];
    if (before && "cause" in before) {
      before.bytes += segment.bytes;
      this.segments.splice(index, 1);
    } else this.segments[index] = { at: segment.at, bytes: segment.bytes, cause };
    return true;
  }

  /** Some of what is kept from `position` on. Undefined at the end, and in a gap. */
  read(position: number): Buffer | undefined {
    if (position >= this.bytes) return undefined;
    if (this.short) return Buffer.concat(this.short).subarray(position);
    const segment = this.segments.find(({ at, bytes }) => position < at + bytes);
    if (!segment || !("file" in segment)) return undefined;
    const offset = position - segment.at;
    return this.host.disk.read(segment.file, offset, Math.min(READ_BYTES, segment.bytes - offset));
  }

  seal(): KeptOutput | null {
    this.closeFile();
    const bytes = this.keptBytes();
    if (bytes === 0) return null;
    if (this.short) return { bytes, inline: Buffer.concat(this.short).toString("base64") };
    const pieces = this.segments.flatMap((each) => ("file" in each ? { file: each.file, bytes: each.bytes } : []));
    return { bytes, pieces };
  }

  files(): string[] {
    return this.segments.flatMap((segment) => ("file" in segment ? [segment.file] : []));
  }

  private unpersist(): void {
    this.closeFile();
    for (const file of this.files()) this.host.disk.remove(file);
    this.segments = [];
    this.writingThrough = false;
    this.retryAtMs = undefined;
  }

  /** A full disk costs the task its output for a while, and nothing else. */
  private store(chunk: Buffer, position: number): void {
    let stored = 0;
    if (this.retryAtMs === undefined || this.host.clock.monotonicMs() >= this.retryAtMs) {
      this.retryAtMs = undefined;
      try {
        while (stored < chunk.length) stored += this.write(chunk.subarray(stored), position + stored);
      } catch (error) {
        this.beginGap(position + stored, `the node could not store it (${describeError(error)})`);
      }
    }
    if (stored < chunk.length) (this.segments.at(-1) as Segment).bytes += chunk.length - stored;
  }

  private beginGap(at: number, cause: string): void {
    this.closeFile();
    const last = this.segments.at(-1);
    if (last && "file" in last && last.bytes === 0) {
      this.host.disk.remove(last.file);
      this.segments.pop();
    }
    if (!("cause" in (this.segments.at(-1) ?? {}))) this.segments.push({ at, bytes: 0, cause });
    const gaps = this.segments.filter((segment) => "cause" in segment).length;
    this.retryAtMs =
      gaps < MOST_GAPS ? this.host.clock.monotonicMs() + RETRY_WRITE_MS * gaps : Number.POSITIVE_INFINITY;
  }

  private write(data: Buffer, at: number): number {
    if (!this.open) {
      const file = `${this.pathPrefix}${at}`;
      this.open = this.host.disk.create(file);
      this.segments.push({ at, bytes: 0, file });
    }
    const segment = this.segments.at(-1) as Segment;
    const written = this.open.write(data.subarray(0, this.segmentBytes - segment.bytes));
    segment.bytes += written;
    if (segment.bytes === this.segmentBytes) this.closeFile();
    return written;
  }

  private closeFile(): void {
    const { open } = this;
    this.open = undefined;
    open?.close();
  }
}
