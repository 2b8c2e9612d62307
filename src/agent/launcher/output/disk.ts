import { closeSync, openSync, readdirSync, readSync, statfsSync, statSync, unlinkSync, writeSync } from "node:fs";
import { succeeds } from "../../../platform/errors.ts";

export interface OpenFile {
  /** Says how many bytes it wrote, which may not be all. */
  write(data: Buffer): number;
  close(): void;
}

/** Where output is spooled. The simulator has one that fills up. */
export interface Disk {
  create(file: string): OpenFile;
  /** At least one byte. */
  read(file: string, offset: number, bytes: number): Buffer;
  size(file: string): number;
  list(directory: string): string[];
  /** Never fails. */
  remove(file: string): void;
}

export function freeBytesAt(directory: string): number {
  const { bavail, bsize } = statfsSync(directory);
  return bavail * bsize;
}

/** Synchronous, because the launcher at times takes another account's rights, and that holds for all its threads. */
export const localDisk: Disk = {
  create(file: string): OpenFile {
    const fd = openSync(file, "w", 0o600);
    return { write: (data) => writeSync(fd, data), close: () => closeSync(fd) };
  },

  read(file: string, offset: number, bytes: number): Buffer {
    const fd = openSync(file, "r");
    try {
      const data = Buffer.allocUnsafe(bytes);
      const read = readSync(fd, data, 0, bytes, offset);
      if (read === 0) throw new Error(`${file} was cut short`);
      return data.subarray(0, read);
    } finally {
      closeSync(fd);
    }
  },

  size: (file) => statSync(file).size,
  list: (directory) => readdirSync(directory),

  // It may be gone, or the disk may have failed. That must not end the launcher; the next one tries again.
  remove: (file) => succeeds(() => unlinkSync(file)),
};
