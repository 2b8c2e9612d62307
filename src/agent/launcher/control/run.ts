import type { Cancel } from "../../../model/base/host.ts";
import type { Ending } from "../../../model/base/states.ts";
import type { Warning } from "../../../model/job/warning.ts";
import type { StopBy } from "../../../model/records/attempt.ts";
import type { StartOrder } from "../../../model/wire/protocol.ts";
import type { AwakeClock } from "./awake-clock.ts";
import type { ProcessEnd, Running } from "./host.ts";

const NEVER = Number.POSITIVE_INFINITY;

/** A program that is still starting has no handler yet. */
const WARN_AGAIN_MS = 250;

/** When SIGTERM is due, and why. */
interface Deadline {
  cause: Ending;
  atMs: number;
  graceMs: number;
}

/** One running attempt and its deadlines, which it keeps with nobody's help. Instants are on the awake clock. */
export class Run {
  private readonly startedAtMs: number;
  private timeLimitMs: number | null;
  private stopBy: StopBy | null;
  /** A stop that is waiting out its warning. */
  private warnedStop: Deadline | undefined;
  private mayWarn = true;
  /** The ending that its warning announced. A program that still runs at `untilMs` has chosen to go on. */
  private warned: { cause: Ending; untilMs: number } | undefined;
  /** Whatever made the launcher send SIGTERM to a program that was still running. */
  private cause: Ending | undefined;
  private graceEndsAtMs = NEVER;
  private signalled: "not" | "terminated" | "killed" = "not";
  private cancelTimer: Cancel | undefined;

  /** Cluster time is monotonic time plus `offsetMs`. */
  constructor(
    readonly order: StartOrder,
    private readonly running: Running,
    private readonly clock: AwakeClock,
    private readonly offsetMs: () => number,
  ) {
    this.stopBy = order.stopBy;
    this.timeLimitMs = order.timeLimitMs;
    this.startedAtMs = clock.nowMs();
    if (order.timeLimitMs !== null || order.stopBy) this.review();
  }

  stop(cause: Ending, graceMs: number): void {
    this.terminate(cause, graceMs);
    this.review();
  }

  /** Sends the warning first, but stops at once if no process of the task listens for it. */
  stopAfterWarning(graceMs: number): void {
    const { warning } = this.order;
    if (this.warnedStop) return;
    const isHeard = warning && this.signalled === "not" && (!this.mayWarn || this.warn(warning, "stopped"));
    if (isHeard) this.warnedStop = { cause: "stopped", atMs: this.clock.nowMs() + warning.leadMs, graceMs };
    else this.terminate("stopped", graceMs);
    this.review();
  }

  setLimit(timeLimitMs: number): void {
    const isLater = timeLimitMs > (this.timeLimitMs ?? NEVER);
    this.timeLimitMs = timeLimitMs;
    if (isLater) this.rearm();
    this.review();
  }

  setStopBy(stopBy: StopBy | null): void {
    const isLater = (stopBy?.termAtMs ?? NEVER) > (this.stopBy?.termAtMs ?? NEVER);
    this.stopBy = stopBy;
    if (isLater) this.rearm();
    this.review();
  }

  clockChanged(): void {
    if (this.stopBy) this.review();
  }

  /**
   * Says how it ended. A program that is warned of its time limit may still finish in time, and says so with exit code
   * 0. One that is warned of a stop cannot be told from one that saved and left, so it has to run again.
   */
  endingOf({ ending, exitCode }: ProcessEnd): Ending {
    if (ending === "unstartable") return ending;
    if (this.cause) return this.cause;
    const warnedOf = this.warnedOf();
    if (warnedOf === "timeout") return ending === "exited" && exitCode !== 0 ? "timeout" : ending;
    return warnedOf ?? ending;
  }

  close(): void {
    this.cancelTimer?.();
  }

  private warnedOf(): Ending | undefined {
    const { warned } = this;
    return warned && this.clock.nowMs() <= warned.untilMs ? warned.cause : undefined;
  }

  private warn({ signal, leadMs }: Warning, cause: Ending): boolean {
    if (!this.running.warn?.(signal)) return false;
    this.mayWarn = false;
    const earlier = this.warnedOf();
    const untilMs = this.clock.nowMs() + leadMs + this.order.stopGraceMs;
    // It may still be answering a warning after which no exit is a success.
    this.warned = { cause: earlier && earlier !== "timeout" ? earlier : cause, untilMs };
    return true;
  }

  /** A deadline that has moved later than the warning's lead time gets a new warning. */
  private rearm(): void {
    const { warning } = this.order;
    if (warning && this.deadline().atMs - warning.leadMs > this.clock.nowMs()) this.mayWarn = true;
  }

  /** A later stop can shorten the grace, but neither lengthen it nor change the cause. */
  private terminate(cause: Ending, graceMs: number): void {
    this.graceEndsAtMs = Math.min(this.graceEndsAtMs, this.clock.nowMs() + graceMs);
    if (this.signalled !== "not") return;
    this.signalled = "terminated";
    const warnedOf = this.warnedOf();
    if (warnedOf) this.warned = { cause: warnedOf, untilMs: NEVER };
    if (this.running.signal("SIGTERM")) this.cause = (cause === "timeout" && warnedOf) || cause;
  }

  private fromClusterTime(clusterMs: number | undefined): number {
    return clusterMs === undefined ? NEVER : clusterMs - this.offsetMs() - this.clock.behindMs();
  }

  private deadline(): Deadline {
    const { stopBy, warnedStop } = this;
    const graceMs = this.order.stopGraceMs;
    const timeoutAtMs = this.startedAtMs + (this.timeLimitMs ?? NEVER);
    const clearAtMs = this.fromClusterTime(stopBy ? Math.min(stopBy.termAtMs, stopBy.killAtMs) : undefined);
    const atMs = Math.min(timeoutAtMs, clearAtMs);
    if (warnedStop && warnedStop.atMs <= atMs) return warnedStop;
    return { cause: timeoutAtMs <= clearAtMs ? "timeout" : "cleared", atMs, graceMs };
  }

  /** Warns or terminates if that is due, and says when to look again. */
  private approachDeadline(): number {
    const { cause, atMs, graceMs } = this.deadline();
    const { warning } = this.order;
    const nowMs = this.clock.nowMs();
    if (atMs <= nowMs) this.terminate(cause, graceMs);
    else if (warning && this.mayWarn) {
      if (nowMs < atMs - warning.leadMs) return atMs - warning.leadMs;
      if (!this.warn(warning, cause)) return Math.min(atMs, nowMs + WARN_AGAIN_MS);
    }
    return atMs;
  }

  /** Does what is due, and sets the timer for what comes next. */
  private review(): void {
    this.cancelTimer?.();
    if (this.signalled === "killed") return;
    const nextAtMs = this.signalled === "not" ? this.approachDeadline() : NEVER;
    const killAtMs = Math.min(this.graceEndsAtMs, this.fromClusterTime(this.stopBy?.killAtMs));
    const waitMs = (this.signalled === "not" ? nextAtMs : killAtMs) - this.clock.nowMs();
    if (this.signalled === "terminated" && waitMs <= 0) {
      this.signalled = "killed";
      this.running.signal("SIGKILL");
    } else if (waitMs !== NEVER) {
      this.cancelTimer = this.clock.after(Math.ceil(waitMs), () => this.review());
    }
  }
}
