import { VirtualClock } from "./clock.ts";
import type { FaultRates, Plan } from "./plan.ts";
import type { Random } from "./random.ts";
import type { Counts, Situation } from "./situations.ts";
import { type Entry, Timeline } from "./timeline.ts";
import { type Property, Violation } from "./violation.ts";

/** More timers than this in one millisecond mean that something spins. */
const MOST_TIMERS_AT_ONCE = 50_000;

/** Asked for from within a promise's callback, a tick comes only once no such callback is left. */
function promisesSettled(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}

/** What all parts of a run share: time, chance, the trace, and the observers to whom they report. */
export class Simulation<Observer = unknown> {
  readonly clock = new VirtualClock();
  readonly timeline = new Timeline();
  readonly counts: Counts = {};
  readonly observers: Observer[] = [];
  faultRates: FaultRates;
  /** The workload runs, and faults are injected, until then. It may be brought forward. */
  faultsEndAtMs = 0;
  /** The gaps between faults and other rare actions are multiplied by this, so that a short run has its share. */
  gapScale = 1;
  /** Until then a server, the store or a clock was out of order. */
  disturbedUntilMs = 0;
  /** The same for any node. */
  nodesDisturbedUntilMs = 0;
  /** Time that a scenario has skipped, as if every machine had slept through it. */
  skippedMs = 0;
  /** The requests and the messages of agents and of the bridge that have reached a leader, apart from heartbeats. */
  inputs = 0;
  heartbeats = 0;
  private violation: Violation | undefined;

  constructor(
    readonly plan: Plan,
    readonly random: Random,
  ) {
    this.faultRates = plan.faultRates;
  }

  get trueTimeMs(): number {
    return this.plan.beginningMs + this.skippedMs + this.clock.nowMs;
  }

  get faultsAreOn(): boolean {
    return this.clock.nowMs < this.faultsEndAtMs;
  }

  /** Does something after a delay, unless faults have ended by then. */
  later(delayMs: number, action: () => unknown): void {
    this.clock.after(delayMs, null, () => this.faultsAreOn && action());
  }

  /** Does something at random moments, with this mean gap between them, until faults end. */
  every(meanGapMs: number, action: () => unknown): void {
    this.later(this.random.gap(meanGapMs), () => {
      action();
      this.every(meanGapMs, action);
    });
  }

  latencyMs(): number {
    return this.plan.latencyMs && this.random.int(0, this.plan.latencyMs);
  }

  note(who: string, what: Entry): void {
    this.timeline.add(this.clock.nowMs, who, what);
  }

  count(situation: Situation): void {
    this.counts[situation] = (this.counts[situation] ?? 0) + 1;
  }

  disturb(forMs: number, fault: string): void {
    this.disturbedUntilMs = Math.max(this.disturbedUntilMs, this.clock.nowMs + forMs);
    this.note("fault", fault);
  }

  /** Ends the run after the present timer. It does not throw, since the product's code might catch that. */
  fail(property: Property, message: string): void {
    this.violation ??= new Violation(property, message);
  }

  /** Fires timers for so long, or until `done`, and says whether that came true. Throws the first violation. */
  async run(forMs: number, done: () => boolean = () => false): Promise<boolean> {
    const { clock } = this;
    const untilMs = clock.nowMs + forMs;
    await promisesSettled();
    for (let firedAtOnce = 0; ; firedAtOnce++) {
      if (firedAtOnce > MOST_TIMERS_AT_ONCE) this.fail("P3", "something spins, and time no longer passes");
      if (this.violation) throw this.violation;
      if (done()) return true;
      const beforeMs = clock.nowMs;
      const timer = clock.next(untilMs);
      if (!timer) return false;
      if (clock.nowMs > beforeMs) firedAtOnce = 0;
      timer.action?.();
      if (timer.owner?.awaits) await promisesSettled();
    }
  }

  /** Runs until something that must happen has. */
  async until(what: string, done: () => boolean, withinMs = 60_000, property: Property = "P3"): Promise<void> {
    if (!(await this.run(withinMs, done))) throw new Violation(property, `not true after ${withinMs} ms: ${what}`);
  }
}
