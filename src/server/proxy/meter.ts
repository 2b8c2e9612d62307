const STEPS_PER_WINDOW = 100;

/** Counts a service's requests for as far back as its window goes, in memory that does not grow with them. */
export class RequestMeter {
  /** By the instant at which each step ends, in order. */
  private readonly counts = new Map<number, number>();
  private total = 0;

  constructor(private readonly sinceMs: number) {}

  count(nowMs: number, windowMs: number): void {
    const stepMs = windowMs / STEPS_PER_WINDOW;
    const endMs = Math.ceil(nowMs / stepMs) * stepMs;
    this.counts.set(endMs, (this.counts.get(endMs) ?? 0) + 1);
    this.total++;
  }

  /** Until it has run for a `whole` window, there may have been more than it has seen. */
  read(nowMs: number, windowMs: number): { requests: number; whole: boolean } {
    for (const [endMs, count] of this.counts) {
      if (endMs > nowMs - windowMs) break;
      this.counts.delete(endMs);
      this.total -= count;
    }
    return { requests: this.total, whole: nowMs - this.sinceMs >= windowMs };
  }
}
