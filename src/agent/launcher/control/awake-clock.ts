import type { Cancel, Clock } from "../../../model/base/host.ts";

const TICK_MS = 250;

/** A tick that is later than this was not merely kept waiting for a CPU. */
const LATE_MS = 1_000;

/**
 * Monotonic time, less the periods in which this process did not run. A suspended machine stops its monotonic clock
 * itself; a paused virtual machine, a frozen cgroup and SIGSTOP do not. It detects pauses only while a timer is set.
 */
export class AwakeClock {
  private missedMs = 0;
  private timers = 0;
  /** Undefined while no timer is set. */
  private seenAtMs: number | undefined;

  constructor(private readonly clock: Clock) {}

  /** How far it is behind monotonic time. */
  behindMs(): number {
    this.nowMs();
    return this.missedMs;
  }

  nowMs(): number {
    const monotonicMs = this.clock.monotonicMs();
    if (this.seenAtMs !== undefined) {
      const lateMs = monotonicMs - this.seenAtMs - TICK_MS;
      if (lateMs > LATE_MS) this.missedMs += lateMs;
      this.seenAtMs = monotonicMs;
    }
    return monotonicMs - this.missedMs;
  }

  /** The delay is in monotonic time, so after a pause `action` comes early and has to look at the time again. */
  after(delayMs: number, action: () => void): Cancel {
    let pending = true;
    const cancel = (): void => {
      if (pending) this.timers--;
      pending = false;
      cancelTimer();
    };
    const cancelTimer = this.clock.after(delayMs, () => {
      cancel();
      action();
    });
    this.timers++;
    if (this.seenAtMs === undefined) this.tick();
    return cancel;
  }

  private tick(): void {
    this.nowMs();
    this.seenAtMs = this.timers > 0 ? this.clock.monotonicMs() : undefined;
    if (this.timers > 0) this.clock.after(TICK_MS, () => this.tick());
  }
}
