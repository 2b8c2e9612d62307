import { closeSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { INLINE_OUTPUT_BYTES } from "../../../model/limits.ts";
import { describeError } from "../../../platform/errors.ts";
import type { KeptOutput, Piece } from "../messages.ts";

/** A stretch of what a task wrote, `span` bytes long: in a file, or dropped for a reason, or told in a note. */
export type Part = { span: number } & ({ file: string } | { dropped: string } | { note: string });

const READ_BYTES = 256 * 1024;
const RETRY_WRITE_MS = 1_000;
const MOST_PARTS = 1_000;

function noteOf(part: Exclude<Part, { file: string }>): string {
  return "note" in part ? part.note : `\n[berth: ${part.span} bytes of output were dropped here: ${part.dropped}]\n`;
}

/** One stream of one attempt. Short output stays in memory; the rest goes to a chain of files that can lose links. */
export class Spool {
  /** All that the task wrote, kept or not. Readers' positions count in these. */
  bytes = 0;

  private readonly pathPrefix: string;
  private readonly segmentBytes: number;
  private readonly parts: Part[] = [];
  /** The whole stream, while it is short. */
  private short: Buffer[] | undefined = [];
  private writingThrough = false;
  private fd: number | undefined;
  private failure: { reason: string; atMs: number } | undefined;

  /** A file's name is `pathPrefix` and the position at which it begins. */
  constructor(pathPrefix: string, segmentBytes: number) {
    this.pathPrefix = pathPrefix;
    this.segmentBytes = segmentBytes;
  }

  /** Takes over what an earlier launcher kept. */
  adopt(parts: Part[]): void {
    this.short = undefined;
    this.writingThrough = true;
    for (const part of parts) {
      this.parts.push(part);
      this.bytes += part.span;
    }
  }

  append(chunk: Buffer): void {
    if (this.short && this.bytes + chunk.length > INLINE_OUTPUT_BYTES) {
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

  keptBytes(): number {
    if (this.short) return this.bytes;
    return this.parts.reduce(
      (total, part) => total + ("file" in part ? part.span : Buffer.byteLength(noteOf(part))),
      0,
    );
  }

  /** Deletes the first file that begins at or after `headBytes`, unless it is the last. */
  dropMiddle(headBytes: number, reason: string): boolean {
    let position = 0;
    for (const [index, part] of this.parts.slice(0, -1).entries()) {
      if ("file" in part && position >= headBytes) {
        removeFile(part.file);
        const before = this.parts[index - 1];
        if (before && "dropped" in before) {
          before.span += part.span;
          this.parts.splice(index, 1);
        } else {
          this.parts[index] = { span: part.span, dropped: reason };
        }
        return true;
      }
      position += part.span;
    }
    return false;
  }

  /** Some of what is kept from `position` on, and the position after it. Undefined at the end. */
  read(position: number): { data: Buffer; next: number } | undefined {
    if (position >= this.bytes) return undefined;
    if (this.short) return { data: Buffer.concat(this.short).subarray(position), next: this.bytes };
    let start = 0;
    for (const part of this.parts) {
      const end = start + part.span;
      if (position < end && "file" in part) {
        const data = readRange(part.file, position - start, Math.min(READ_BYTES, end - position));
        return { data, next: position + data.length };
      }
      if (position < end && "dropped" in part) {
        return { data: Buffer.from(noteOf({ ...part, span: end - position })), next: end };
      }
      if (position < end && "note" in part)
        return { data: Buffer.from(part.note).subarray(position - start), next: end };
      start = end;
    }
    return undefined;
  }

  seal(): KeptOutput | null {
    this.closeFile();
    if (this.bytes === 0) return null;
    if (this.short) return { bytes: this.bytes, inline: Buffer.concat(this.short).toString("base64") };
    const pieces = this.parts.map(
      (part): Piece => ("file" in part ? { file: part.file, bytes: part.span } : { note: noteOf(part) }),
    );
    return { bytes: this.keptBytes(), pieces };
  }

  files(): string[] {
    return this.parts.flatMap((part) => ("file" in part ? [part.file] : []));
  }

  /** A full disk costs the task its output for a while, and nothing else. */
  private store(chunk: Buffer, position: number): void {
    if (this.failure && performance.now() - this.failure.atMs > RETRY_WRITE_MS && this.parts.length < MOST_PARTS) {
      this.failure = undefined;
    }
    let stored = 0;
    try {
      while (!this.failure && stored < chunk.length) stored += this.write(chunk.subarray(stored), position + stored);
    } catch (error) {
      this.closeFile();
      this.failure = { reason: describeError(error), atMs: performance.now() };
      this.parts.push({ span: 0, dropped: `the node could not store them (${this.failure.reason})` });
    }
    if (this.failure) (this.parts.at(-1) as Part).span += chunk.length - stored;
  }

  private write(data: Buffer, position: number): number {
    if (this.fd === undefined) {
      const file = `${this.pathPrefix}${position}`;
      this.fd = openSync(file, "w", 0o600);
      this.parts.push({ span: 0, file });
    }
    const part = this.parts.at(-1) as Part;
    const written = writeSync(this.fd, data, 0, Math.min(data.length, this.segmentBytes - part.span));
    part.span += written;
    if (part.span === this.segmentBytes) this.closeFile();
    return written;
  }

  private closeFile(): void {
    const { fd } = this;
    this.fd = undefined;
    if (fd !== undefined) closeSync(fd);
  }
}

/** Synchronous, because the launcher at times takes another account's rights, and that holds for all its threads. */
function readRange(file: string, offset: number, bytes: number): Buffer {
  const fd = openSync(file, "r");
  try {
    const data = Buffer.allocUnsafe(bytes);
    const read = readSync(fd, data, 0, bytes, offset);
    if (read === 0) throw new Error(`${file} was cut short`);
    return data.subarray(0, read);
  } finally {
    closeSync(fd);
  }
}

export function removeFile(file: string): void {
  try {
    unlinkSync(file);
  } catch {
    // It is gone, or the disk has failed. That must not end the launcher; the next one tries again.
  }
}
