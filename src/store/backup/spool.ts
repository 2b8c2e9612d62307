import { EventEmitter, once } from "node:events";
import type { FileHandle } from "node:fs/promises";
import { promisify } from "node:util";
import { constants, deflateRaw, inflateRaw } from "node:zlib";
import { DiskSpace } from "../blobs/disk-space.ts";
import { openNameless } from "../files.ts";
import { StoreError } from "../store.ts";

const [deflate, inflate] = [promisify(deflateRaw), promisify(inflateRaw)];

/** How much may wait in memory. A small cluster's backup then needs no file. */
const MAX_BYTES_IN_MEMORY = 4 * 1024 * 1024;

/** How long in all the source may wait for the reader, when the disk is full. */
const TIMEOUT_MS = 600_000;

type Entry = Buffer | { position: number; length: number };

/**
 * Takes pieces from a source as fast as it gives them, and hands them out as slowly as the reader likes. What lies
 * between is kept compressed in a file without a name, which even a crash does not leave behind.
 */
export class Spool {
  private readonly entries: Entry[] = [];
  private readonly changes = new EventEmitter();
  private file: Promise<FileHandle> | undefined;
  private fileBytes = 0;
  private memoryBytes = 0;
  private isClosed = false;
  private timeoutMs = TIMEOUT_MS;

  constructor(private readonly directory: string) {}

  async *through(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let end: { error?: unknown } | undefined;
    const filled = this.fill(source)
      .then(
        () => ({}),
        (error: unknown) => ({ error }),
      )
      .then((outcome) => {
        end = outcome;
        this.changes.emit("added");
      });
    try {
      for (;;) {
        if (end && "error" in end) throw end.error;
        const entry = this.entries.shift();
        if (entry) yield await this.fetch(entry);
        else if (end) return;
        else await once(this.changes, "added");
      }
    } finally {
      this.isClosed = true;
      this.changes.emit("taken");
      await filled;
      await this.file?.then((file) => file.close()).catch(() => {});
    }
  }

  private async fill(source: AsyncIterable<Buffer>): Promise<void> {
    for await (const piece of source) {
      const fitsInMemory = (): boolean => this.memoryBytes < MAX_BYTES_IN_MEMORY || this.isClosed;
      // A backup is wanted most when the disk is failing, so it goes on without the file.
      const stored = fitsInMemory() ? undefined : await this.store(piece).catch(() => undefined);
      while (!stored && !fitsInMemory()) await this.awaitReader();
      if (this.isClosed) return;
      if (!stored) this.memoryBytes += piece.length;
      this.entries.push(stored ?? piece);
      this.changes.emit("added");
    }
  }

  private async awaitReader(): Promise<void> {
    const sinceMs = performance.now();
    const signal = AbortSignal.timeout(Math.max(0, Math.ceil(this.timeoutMs)));
    await once(this.changes, "taken", { signal }).catch(() => {
      throw new StoreError("full", `the backup was read too slowly, and ${this.directory} has no space to keep it`);
    });
    this.timeoutMs -= performance.now() - sinceMs;
  }

  private async store(piece: Buffer): Promise<Entry> {
    await new DiskSpace(this.directory).check(piece.length);
    this.file ??= openNameless(this.directory);
    const file = await this.file;
    const packed = await deflate(piece, { level: constants.Z_BEST_SPEED });
    const entry = { position: this.fileBytes, length: packed.length };
    const { bytesWritten } = await file.write(packed, 0, entry.length, entry.position);
    if (bytesWritten < packed.length) throw new Error("the disk took only a part");
    this.fileBytes += packed.length;
    return entry;
  }

  private async fetch(entry: Entry): Promise<Buffer> {
    if (!Buffer.isBuffer(entry)) {
      const { buffer } = await (await (this.file as Promise<FileHandle>)).read(Buffer.alloc(entry.length), entry);
      return inflate(buffer);
    }
    this.memoryBytes -= entry.length;
    this.changes.emit("taken");
    return entry;
  }
}
