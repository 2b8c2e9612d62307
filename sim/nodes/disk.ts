import { posix } from "node:path";
import type { Disk, OpenFile } from "../../src/agent/launcher/output/disk.ts";
import type { Simulation } from "../engine/simulation.ts";

/** A node's disk, which is full now and then. */
export class VirtualDisk implements Disk {
  readonly files = new Map<string, Buffer>();
  /** Files that their tasks have made unreadable. */
  readonly unreadable = new Set<string>();
  fullUntilMs = 0;

  constructor(private readonly world: Simulation) {}

  get isFull(): boolean {
    return this.fullUntilMs > this.world.clock.nowMs;
  }

  create(file: string): OpenFile {
    // A file system that is full may still have space for a name.
    if (this.isFull && this.world.random.chance(0.5)) throw new Error("no space left");
    this.files.set(file, Buffer.alloc(0));
    const write = (data: Buffer): number => {
      if (this.isFull) throw new Error("no space left");
      const written = data.subarray(0, this.world.random.chance(0.05) ? 1 : data.length);
      const before = this.files.get(file);
      if (before) this.files.set(file, Buffer.concat([before, written]));
      return written.length;
    };
    return { write, close(): void {} };
  }

  read(file: string, offset: number, bytes: number): Buffer {
    const data = this.files.get(file)?.subarray(offset, offset + bytes);
    if (!data?.length) throw new Error(`${file} was cut short`);
    return data;
  }

  size(file: string): number {
    return this.files.get(file)?.length ?? 0;
  }

  list(directory: string): string[] {
    return [...this.files.keys()]
      .filter((file) => posix.dirname(file) === directory)
      .map((file) => posix.basename(file));
  }

  remove(file: string): void {
    this.files.delete(file);
  }
}
