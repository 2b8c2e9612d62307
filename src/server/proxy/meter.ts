/** Counts a service's requests by the second, for as far back as its window goes. */
export class Meter {
  private readonly counts = new Map<number, number>();
  private total = 0;

  constructor(private readonly sinceMs: number) {}

  count(nowMs: number): void {
    const second = Math.floor(nowMs / 1000);
    this.counts.set(second, (this.counts.get(second) ?? 0) + 1);
    this.total++;
  }

  /** Until it has run for a `whole` window, there may have been more than it has seen. */
  read(nowMs: number, windowMs: number): { requests: number; whole: boolean } {
    for (const [second, count] of this.counts) {
      if ((second + 0.5) * 1000 > nowMs - windowMs) break;
      this.counts.delete(second);
      this.total -= count;
    }
    return { requests: this.total, whole: nowMs - this.sinceMs >= windowMs };
  }
}
