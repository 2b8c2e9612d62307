import { readProc, withDescendants } from "../../os/proc.ts";

/** Samples are taken ever more rarely, down to one in this many calls. */
const RAREST = 16;

/**
 * Watches how much memory a task's processes hold together. The figure that comes with an exit is that of the largest
 * one alone, and says nothing if it is below the launcher's own.
 */
export class PeakMemory {
  private peakBytes = 0;
  private calls = 0;

  sample(leader: number): void {
    const { calls } = this;
    this.calls++;
    if (calls % RAREST !== 0 && (calls > RAREST || (calls & (calls - 1)) !== 0)) return;
    let together = 0;
    for (const pid of withDescendants([leader])) {
      const status = readProc(`${pid}/status`);
      const bytes = (field: RegExp): number => Number(field.exec(status)?.[1] ?? 0) * 1024;
      this.peakBytes = Math.max(this.peakBytes, bytes(/^VmHWM:\s*(\d+)/m));
      together += bytes(/^RssAnon:\s*(\d+)/m);
    }
    this.peakBytes = Math.max(this.peakBytes, together);
  }

  /** The higher of the two figures. Pages that forked processes share count for each, so no more than the limit. */
  with(atExitBytes: number | null, limitBytes: number | null): number | null {
    return Math.max(atExitBytes ?? 0, Math.min(this.peakBytes, limitBytes ?? this.peakBytes)) || null;
  }
}
