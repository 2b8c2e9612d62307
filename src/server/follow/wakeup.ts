/** Lets one loop sleep until there is something to do. A wake that comes while it is busy is kept for its next wait. */
export class Wakeup {
  private woken = false;
  private resume: (() => void) | undefined;

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener("abort", () => this.wake());
  }

  wake(): void {
    this.woken = true;
    this.resume?.();
  }

  /** Throws once the signal has aborted. */
  async wait(atMostMs = Number.POSITIVE_INFINITY): Promise<void> {
    if (!this.woken && !this.signal.aborted) {
      const timer = Number.isFinite(atMostMs) ? setTimeout(() => this.wake(), atMostMs) : undefined;
      await new Promise<void>((resolve) => {
        this.resume = resolve;
      });
      clearTimeout(timer);
    }
    this.woken = false;
    this.signal.throwIfAborted();
  }
}
