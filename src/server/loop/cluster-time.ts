import type { BootClock, Log } from "../../model/base/host.ts";
import { formatDuration } from "../../model/base/quantities.ts";
import type { ClockRecord, Counters } from "../../model/records/stored-state.ts";

/** After the wall clock has been set back, cluster time runs this fast until the wall clock has caught up. */
const SLEW = 0.9;

/** Clocks that differ by no more than this agree. */
const TOLERANCE_MS = 5000;

/** Pruning cannot be undone, so it waits this long before it counts time that only the wall clock has seen pass. */
const PRUNING_WAITS_MS = 86_400_000;

/** A shorter time since the last commit is believed at once after a reboot, so that a night costs no wait. */
const LONG_OUTAGE_MS = 86_400_000;

/** How long the wall clock must stay ahead after a jump before cluster time follows it. */
export interface Probation {
  whileRunningMs: number;
  /** For a jump between two runs on one machine, which has lasted for an unknown time already. */
  afterRestartMs: number;
}

const PROBATION: Probation = { whileRunningMs: 300_000, afterRestartMs: 30_000 };

/**
 * The wall clock, except that it never runs backwards, never stands still, and does not follow a jump forward until
 * the jump has lasted. The boot clock tells a jump from a sleep or a pause, since it counts those too.
 */
export class ClusterTime {
  private lastMs: number;
  private lastMonotonicMs: number;
  private lastBootMs: number;
  /** The jump on probation. `bootedAtMs` is the wall clock less the boot clock, which only another jump changes. */
  private jump: { bootedAtMs: number; followAtBootMs: number } | undefined;
  private trustAtBootMs: number | undefined;
  private leaps: ClockRecord["leaps"] = [];
  private isAhead = false;

  constructor(
    private readonly clock: BootClock,
    private readonly log: Log,
    private readonly probation: Probation = PROBATION,
  ) {
    this.lastMs = clock.wallMs();
    this.lastMonotonicMs = clock.monotonicMs();
    this.lastBootMs = clock.bootMs();
  }

  nowMs(): number {
    this.reportLead(this.advance(this.probation.whileRunningMs));
    return Math.floor(this.lastMs);
  }

  /** The time by which history may be judged old. */
  pruningNowMs(): number {
    const nowMs = this.nowMs();
    this.leaps = this.leaps.filter(({ countsAtMs }) => countsAtMs > nowMs);
    const unprovenMs = this.leaps.reduce((total, { byMs }) => total + byMs, 0);
    return Math.min(nowMs - unprovenMs, this.clock.wallMs());
  }

  /** What each commit keeps for the next leader. */
  record(): ClockRecord {
    return { boot: this.clock.bootId(), bootedAtMs: Math.floor(this.lastMs - this.lastBootMs), leaps: this.leaps };
  }

  /** A server that does not lead only looks out for jumps: with nothing decided by it, its time may run backwards. */
  watch(): void {
    const wallMs = this.advance(this.probation.whileRunningMs);
    this.lastMs = Math.min(this.lastMs, wallMs);
  }

  /**
   * Whether it is too soon to take over. A machine may boot with a wrong clock that NTP corrects within seconds. If
   * there is no other clock, that looks like a long outage, and only waiting tells them apart.
   */
  awaitsCorrection(stored: Counters | null, databaseMs: number | undefined): boolean {
    if (!stored?.nowMs || databaseMs !== undefined || stored.clock?.boot === this.clock.bootId()) return false;
    this.watch();
    const { whileRunningMs, afterRestartMs } = this.probation;
    const gapMs = this.lastMs - stored.nowMs;
    if (gapMs <= LONG_OUTAGE_MS || this.lastBootMs >= whileRunningMs) return false;
    if (this.trustAtBootMs === undefined) {
      this.trustAtBootMs = this.lastBootMs + afterRestartMs;
      const wait = `waiting up to ${formatDuration(afterRestartMs)} in case it is corrected`;
      this.log.warn(
        { by: roughly(gapMs) },
        `the machine has just booted with its clock far past the last commit; ${wait}`,
      );
    }
    return this.lastBootMs < this.trustAtBootMs;
  }

  /**
   * Goes on from the last commit. How long ago that was is known from the boot clock if it was made in this boot, and
   * otherwise from the database's clock. Without either, the wall clock is all there is.
   */
  takeOver(stored: Counters | null, databaseMs: number | undefined): void {
    const { whileRunningMs, afterRestartMs } = this.probation;
    this.watch();
    const record = stored?.clock;
    const sameBoot = record?.boot === this.clock.bootId();
    const referenceMs = sameBoot ? record.bootedAtMs + this.lastBootMs : (databaseMs ?? this.lastMs);
    this.lastMs = Math.max(stored?.nowMs ?? 0, Math.min(this.lastMs, referenceMs));
    this.leaps = record?.leaps ?? [];
    // The database may have the same wrong clock as this server.
    if (stored && !sameBoot) this.noteLeap(stored.nowMs, this.lastMs);
    this.advance(sameBoot ? afterRestartMs : whileRunningMs);
  }

  /** Brings `lastMs` up to the present, and returns the wall clock's reading. */
  private advance(probationMs: number): number {
    const [wallMs, monotonicMs, bootMs] = [this.clock.wallMs(), this.clock.monotonicMs(), this.clock.bootMs()];
    const slewedMs = this.lastMs + (monotonicMs - this.lastMonotonicMs) * SLEW;
    const expectedMs = Math.max(slewedMs, this.lastMs + bootMs - this.lastBootMs);
    this.lastMonotonicMs = monotonicMs;
    this.lastBootMs = bootMs;
    if (this.doubts(wallMs, expectedMs, probationMs)) this.lastMs = expectedMs;
    // The wall clock has whole milliseconds, so it may trail the slewed time by a fraction without being behind.
    else this.lastMs = wallMs >= Math.floor(slewedMs) ? wallMs : slewedMs;
    return wallMs;
  }

  private doubts(wallMs: number, expectedMs: number, probationMs: number): boolean {
    const { log, lastBootMs: bootMs } = this;
    const byMs = wallMs - expectedMs;
    if (byMs <= TOLERANCE_MS) {
      if (this.jump) log.info({}, "the clock has come back from its jump, which cluster time did not follow");
      this.jump = undefined;
      return false;
    }
    if (!this.jump || Math.abs(wallMs - bootMs - this.jump.bootedAtMs) > TOLERANCE_MS) {
      this.jump = { bootedAtMs: wallMs - bootMs, followAtBootMs: bootMs + probationMs };
      const message = `the clock has jumped forward; cluster time follows if that lasts ${formatDuration(probationMs)}`;
      log.warn({ by: roughly(byMs) }, message);
    }
    if (bootMs < this.jump.followAtBootMs) return true;
    log.warn({ by: roughly(byMs) }, "the clock's jump has lasted, so cluster time follows it");
    this.jump = undefined;
    this.noteLeap(expectedMs, wallMs);
    return false;
  }

  /** One leap does not shorten the wait for those before it. */
  private noteLeap(fromMs: number, toMs: number): void {
    const byMs = Math.floor(toMs - fromMs);
    if (byMs <= TOLERANCE_MS) return;
    const earlier = this.leaps.map((leap) => ({ ...leap, countsAtMs: leap.countsAtMs + byMs }));
    this.leaps = [...earlier, { byMs, countsAtMs: Math.floor(toMs) + PRUNING_WAITS_MS }];
  }

  private reportLead(wallMs: number): void {
    const byMs = this.lastMs - wallMs;
    if (this.isAhead && byMs < 1) {
      this.isAhead = false;
      this.log.info({}, "cluster time agrees with the clock again");
    } else if (!this.isAhead && byMs > TOLERANCE_MS) {
      this.isAhead = true;
      this.log.warn(
        { by: roughly(byMs), agreesIn: roughly(byMs / (1 - SLEW)) },
        "cluster time is ahead of the clock; if the clock is right, stop the servers and run berth mend-time",
      );
    }
  }
}

function roughly(ms: number): string {
  return formatDuration(Math.round(ms / 1000) * 1000);
}
