import type { BootClock, Cancel, Log } from "../../src/model/base/host.ts";
import type { Timer, TimerOwner } from "./clock.ts";
import type { Simulation } from "./simulation.ts";

/** A computer, with clocks of its own. */
export class Machine {
  /** How far its wall clock is wrong. */
  skewMs: number;
  /** How much further it is ahead, for now. */
  briefJumpMs = 0;
  boots = 1;
  frozenUntilMs = 0;
  /** Until then, whatever it sends to or is sent by another machine is held up. */
  isolatedUntilMs = 0;
  /** The time that its monotonic clock has missed. */
  sleptMs = 0;
  readonly rate: number;

  constructor(
    readonly world: Simulation,
    readonly name: string,
  ) {
    const { random, plan } = world;
    this.rate = 1 + plan.drift * (2 * random.next() - 1);
    this.skewMs = random.int(-plan.skewMs, plan.skewMs);
  }

  isolate(untilMs: number): void {
    this.isolatedUntilMs = Math.max(this.isolatedUntilMs, untilMs);
  }

  jumpBriefly(byMs: number, forMs: number): void {
    if (this.briefJumpMs > 0) return;
    this.briefJumpMs = byMs;
    this.world.clock.after(forMs, null, () => {
      this.briefJumpMs = 0;
    });
  }

  /** Stops everything on it. Asleep, unlike in a paused virtual machine, its monotonic clock stops too. */
  freeze(forMs: number, asleep: boolean): void {
    const { nowMs } = this.world.clock;
    if (this.frozenUntilMs > nowMs) return;
    this.frozenUntilMs = nowMs + forMs;
    if (asleep) this.sleptMs += forMs;
  }
}

/** A process on a machine. To the product's code it is the clock and the log. */
export class Process implements TimerOwner, BootClock, Log {
  alive = true;
  private pausedUntilMs = 0;
  readonly sockets = new Set<{ close(): void; closeSilently(): void }>();

  constructor(
    readonly machine: Machine,
    readonly awaits = false,
  ) {}

  get resumesAtMs(): number {
    return Math.max(this.pausedUntilMs, this.machine.frozenUntilMs);
  }

  pause(untilMs: number): void {
    this.pausedUntilMs = Math.max(this.pausedUntilMs, untilMs);
  }

  /** The kernel closes a dead process's connections, unless the machine went down with it. */
  kill(withMachine = false): void {
    this.alive = false;
    for (const socket of [...this.sockets]) {
      if (withMachine) socket.closeSilently();
      else socket.close();
    }
  }

  wallMs(): number {
    const { world, skewMs, briefJumpMs } = this.machine;
    return world.plan.beginningMs + skewMs + briefJumpMs + Math.floor(this.bootMs());
  }

  bootMs(): number {
    const { world, rate } = this.machine;
    return world.skippedMs + world.clock.nowMs * rate;
  }

  bootId(): string {
    return `${this.machine.name}.${this.machine.boots}`;
  }

  monotonicMs(): number {
    const { world, rate, sleptMs } = this.machine;
    return (world.clock.nowMs - sleptMs) * rate;
  }

  after(delayMs: number, action: () => void): Cancel {
    const { machine } = this;
    const { clock } = machine.world;
    const dueMs = clock.nowMs - machine.sleptMs + delayMs / machine.rate;
    const fire = (): void => {
      const leftMs = dueMs - (clock.nowMs - machine.sleptMs);
      if (leftMs > 0) timer = clock.after(leftMs, this, fire);
      else action();
    };
    let timer: Timer = clock.after(delayMs / machine.rate, this, fire);
    return () => {
      timer.action = null;
    };
  }

  info(): void {}

  warn(fields: object, message: string): void {
    const { world, name } = this.machine;
    world.note(name, () => `${message} ${JSON.stringify(fields)}`);
  }

  /** The product logs an error only for what a bug must have caused. */
  error({ err, ...fields }: { err?: unknown }, message: string): void {
    const { world, name } = this.machine;
    world.fail("bug", `${name} logged: ${message} ${err instanceof Error ? err.stack : JSON.stringify(fields)}`);
  }
}
