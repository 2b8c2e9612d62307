/** A process that has timers. It may be paused for a while, or die with timers pending. */
export interface TimerOwner {
  readonly alive: boolean;
  readonly resumesAtMs: number;
  /** Its callbacks leave promises behind, which must be settled before the next timer fires. */
  readonly awaits: boolean;
}

export interface Timer {
  atMs: number;
  readonly sequence: number;
  readonly owner: TimerOwner | null;
  /** Null once cancelled. */
  action: (() => void) | null;
}

function precedes(a: Timer, b: Timer): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.sequence < b.sequence);
}

/** True time, in whole milliseconds since the run began, and every timer that is pending. */
export class VirtualClock {
  nowMs = 0;
  private created = 0;
  /** A binary heap, written out because a run spends more time here than anywhere else outside the product. */
  private readonly heap: Timer[] = [];

  after(delayMs: number, owner: TimerOwner | null, action: () => void): Timer {
    const timer = { atMs: this.nowMs + Math.max(0, Math.ceil(delayMs)), sequence: ++this.created, owner, action };
    this.push(timer);
    return timer;
  }

  /** Moves time on to the next timer that can fire by `untilMs`, or else to `untilMs`. */
  next(untilMs: number): Timer | undefined {
    for (let timer = this.heap[0]; timer && timer.atMs <= untilMs; timer = this.heap[0]) {
      this.pop();
      const { owner, action } = timer;
      if (!action || (owner && !owner.alive)) continue;
      if (owner && owner.resumesAtMs > timer.atMs) {
        // It keeps its sequence number, so that messages which wait for a paused process stay in order.
        timer.atMs = owner.resumesAtMs;
        this.push(timer);
        continue;
      }
      this.nowMs = timer.atMs;
      return timer;
    }
    this.nowMs = untilMs;
    return undefined;
  }

  private push(timer: Timer): void {
    const { heap } = this;
    let at = heap.length;
    for (let parent = (at - 1) >> 1; at > 0 && precedes(timer, heap[parent] as Timer); parent = (at - 1) >> 1) {
      heap[at] = heap[parent] as Timer;
      at = parent;
    }
    heap[at] = timer;
  }

  private pop(): void {
    const { heap } = this;
    const last = heap.pop() as Timer;
    if (heap.length === 0) return;
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1] as Timer, heap[child] as Timer)) child++;
      if (!precedes(heap[child] as Timer, last)) break;
      heap[at] = heap[child] as Timer;
    }
    heap[at] = last;
  }
}
