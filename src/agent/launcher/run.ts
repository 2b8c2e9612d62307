import type { Cancel, Clock } from "../../model/host.ts";
import type { Ending, StartOrder } from "../../model/protocol.ts";
import type { StopBy } from "../../model/records.ts";
import type { Running } from "./host.ts";

const NEVER = Number.POSITIVE_INFINITY;

/** One running attempt and its deadlines, which it keeps on the monotonic clock with nobody's help. */
export class Run {
  readonly order: StartOrder;
  /** Whatever first made the launcher signal a program that was still running. */
  cause: Ending | null = null;

  private readonly running: Running;
  private readonly clock: Clock;
  private readonly offsetMs: () => number;
  private readonly timeoutAtMs: number;
  private stopBy: StopBy | null;
  private graceEndsAtMs = NEVER;
  private signalled: "not" | "terminated" | "killed" = "not";
  private cancelTimer: Cancel | undefined;

  constructor(order: StartOrder, running: Running, clock: Clock, offsetMs: () => number) {
    this.order = order;
    this.running = running;
    this.clock = clock;
    this.offsetMs = offsetMs;
    this.stopBy = order.stopBy;
    this.timeoutAtMs = clock.monotonicMs() + (order.timeLimitMs ?? NEVER);
    if (order.timeLimitMs !== null || order.stopBy) this.review();
  }

  stop(cause: Ending, graceMs: number): void {
    this.terminate(cause, graceMs);
    this.review();
  }

  setStopBy(stopBy: StopBy | null): void {
    this.stopBy = stopBy;
    this.review();
  }

  clockChanged(): void {
    if (this.stopBy) this.review();
  }

  ended(): void {
    this.cancelTimer?.();
  }

  /** A later stop can shorten the grace, but neither lengthen it nor change the cause. */
  private terminate(cause: Ending, graceMs: number): void {
    this.graceEndsAtMs = Math.min(this.graceEndsAtMs, this.clock.monotonicMs() + graceMs);
    if (this.signalled !== "not") return;
    this.signalled = "terminated";
    if (this.running.signal("SIGTERM")) this.cause = cause;
  }

  /** Does what is due, and sets the timer for what comes next. */
  private review(): void {
    this.cancelTimer?.();
    if (this.signalled === "killed") return;
    const clearAtMs = this.stopBy ? Math.min(this.stopBy.termAtMs, this.stopBy.killAtMs) - this.offsetMs() : NEVER;
    const termAtMs = Math.min(this.timeoutAtMs, clearAtMs);
    if (this.signalled === "not" && termAtMs <= this.clock.monotonicMs()) {
      this.terminate(this.timeoutAtMs <= clearAtMs ? "timeout" : "cleared", this.order.stopGraceMs);
    }
    const killAtMs = Math.min(this.graceEndsAtMs, (this.stopBy?.killAtMs ?? NEVER) - this.offsetMs());
    const waitMs = (this.signalled === "not" ? termAtMs : killAtMs) - this.clock.monotonicMs();
    if (this.signalled === "terminated" && waitMs <= 0) {
      this.signalled = "killed";
      this.running.signal("SIGKILL");
    } else if (waitMs !== NEVER) {
      this.cancelTimer = this.clock.after(Math.ceil(waitMs), () => this.review());
    }
  }
}
