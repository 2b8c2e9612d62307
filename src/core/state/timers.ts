import { Heap } from "../collections/heap.ts";

const FEWEST_SWEPT = 1000;

/**
 * A timer is never cancelled or stored. It looks its subject up by name or id, and does nothing if that has moved on. It
 * must not hold the subject itself, which may end years before the timer is due.
 */
export interface Timer {
  atMs: number;
  isCurrent(): boolean;
  fire(): void;
}

export class Timers {
  private heap = new Heap<Timer>((a, b) => a.atMs - b.atMs);
  private sizeAfterSweep = 0;

  get nextAtMs(): number {
    return this.heap.top?.atMs ?? Number.POSITIVE_INFINITY;
  }

  set(timer: Timer): void {
    this.heap.push(timer);
  }

  /** Fires those that are due. Whenever their number has doubled, it drops those that would do nothing. */
  fire(nowMs: number): void {
    for (let timer = this.heap.top; timer && timer.atMs <= nowMs; timer = this.heap.top) {
      this.heap.pop();
      if (timer.isCurrent()) timer.fire();
    }
    if (this.heap.size < Math.max(FEWEST_SWEPT, 2 * this.sizeAfterSweep)) return;
    this.heap = this.heap.filter((timer) => timer.isCurrent());
    this.sizeAfterSweep = this.heap.size;
  }
}
