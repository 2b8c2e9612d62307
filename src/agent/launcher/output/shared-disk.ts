import type { Disk, OpenFile } from "./disk.ts";

const MIB = 1024 * 1024;

/** Below this, a user's output is refused only by the disk itself. */
const ALWAYS_BYTES = 256 * MIB;

/** How much may be written before the free space is looked at again. */
const CHECK_EVERY_BYTES = 8 * MIB;

/** Keeps disk space for other users' output: a user may keep at most twice as much there as is still free. */
export class SharedDisk {
  private readonly files = new Map<string, { user: string; bytes: number }>();
  private readonly bytesOf = new Map<string, number>();
  private free: { bytes: number; writtenSince: number } | undefined;

  constructor(
    private readonly disk: Disk,
    private readonly freeBytes: () => number,
  ) {}

  /** Any user's view can remove any file. */
  of(user: string): Disk {
    return { ...this.disk, create: (file) => this.create(file, user), remove: (file) => this.remove(file) };
  }

  private create(file: string, user: string): OpenFile {
    this.checkShare(user);
    const open = this.disk.create(file);
    const entry = { user, bytes: 0 };
    this.files.set(file, entry);
    return {
      close: () => open.close(),
      write: (data) => {
        this.checkShare(user);
        const written = open.write(data);
        entry.bytes += written;
        this.charge(user, written);
        if (this.free) this.free.writtenSince += written;
        return written;
      },
    };
  }

  private remove(file: string): void {
    const entry = this.files.get(file);
    this.disk.remove(file);
    this.files.delete(file);
    if (entry) this.charge(entry.user, -entry.bytes);
  }

  private checkShare(user: string): void {
    const own = this.bytesOf.get(user) ?? 0;
    if (own <= ALWAYS_BYTES) return;
    if (!this.free || this.free.writtenSince > CHECK_EVERY_BYTES)
      this.free = { bytes: this.freeBytes(), writtenSince: 0 };
    if (own <= 2 * this.free.bytes) return;
    this.free = undefined;
    throw new Error("your tasks' output takes as much of its disk as one user's may");
  }

  private charge(user: string, bytes: number): void {
    this.bytesOf.set(user, (this.bytesOf.get(user) ?? 0) + bytes);
  }
}
