import type { Clock } from "../../model/host.ts";

/** After the wall clock has been set back, cluster time runs this fast until the wall clock has caught up. */
const SLEW = 0.9;

/** The wall clock, except that it never runs backwards and never stands still, so that timeouts go on working. */
export class ClusterTime {
  private lastMs = 0;
  private lastMonotonicMs: number;

  constructor(private readonly clock: Clock) {
    this.lastMonotonicMs = clock.monotonicMs();
  }

  nowMs(): number {
    const monotonicMs = this.clock.monotonicMs();
    const wallMs = this.clock.wallMs();
    const slewedMs = this.lastMs + (monotonicMs - this.lastMonotonicMs) * SLEW;
    // The wall clock has whole milliseconds, so it may trail the slewed time by a fraction without being behind.
    this.lastMs = wallMs >= Math.floor(slewedMs) ? wallMs : slewedMs;
    this.lastMonotonicMs = monotonicMs;
    return Math.floor(this.lastMs);
  }

  /** Takes over from a leader whose clock may have been ahead of this one. */
  notBefore(ms: number): void {
    if (this.nowMs() < ms) this.lastMs = ms;
  }
}
