import { FUEL_PER_MS } from "../../model/base/fuel.ts";

/** How much work a batch takes on, and how much of that for one user while others are about. */
const BATCH_MS = 50;
const TURN_MS = 3;

/** A user is about for this long after a request. */
const PRESENCE_MS = 300_000;

/** A rest is at least `factor` times as long as the work before it, and at most `longestMs` unless that was a very long stall. */
export interface Rests {
  factor: number;
  longestMs: number;
}

/** Short enough for a client to wait them out. */
const USUAL_RESTS: Rests = { factor: 2, longestMs: 10_000 };

const PARDON_EVERY_MS = 300_000;

/** Whatever the longest rest, a stall is followed by this many times its length. */
const LEAST_REST_FACTOR = 30;

interface Account {
  restsUntilMs: number;
  pardonedAtMs: number;
}

/**
 * Shares out one kind of the core's work by fuel. A user who is alone may have whole batches. Otherwise each has a
 * short turn in a batch, and then rests.
 *
 * A turn overruns when one piece of work cannot be divided, such as a costly expression. That holds everyone up, so the
 * rest grows steeply with the overrun, which keeps such stalls rare. One overrun in five minutes is pardoned.
 */
export class Throttle {
  private readonly accounts = new Map<string, Account>();
  private readonly spent = new Map<string, number>();
  private spentByAll = 0;
  /** The last two users to be seen, the later one first. */
  private seen: { user: string; atMs: number }[] = [];

  constructor(
    private readonly fuelPerMs = FUEL_PER_MS,
    private readonly terms = USUAL_RESTS,
  ) {}

  notice(user: string, atMs: number): void {
    const other = this.seen.find((each) => each.user !== user);
    this.seen = other ? [{ user, atMs }, other] : [{ user, atMs }];
  }

  /** When the first of these users may work again. It may be in the past. */
  readyAtMs(users: readonly string[]): number {
    const ends = users.map((user) => this.accounts.get(user)?.restsUntilMs ?? 0);
    return ends.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
  }

  rests(user: string, nowMs: number): boolean {
    return (this.accounts.get(user)?.restsUntilMs ?? 0) > nowMs;
  }

  /** What the user may still burn in this batch. Work may begin while there is any. */
  fuelLeft(user: string, nowMs: number): number {
    if (this.rests(user, nowMs)) return 0;
    const inBatch = BATCH_MS * this.fuelPerMs - this.spentByAll;
    if (!this.hasCompany(user, nowMs)) return inBatch;
    return Math.min(inBatch, TURN_MS * this.fuelPerMs - (this.spent.get(user) ?? 0));
  }

  charge(user: string, fuel: number): void {
    this.spent.set(user, (this.spent.get(user) ?? 0) + fuel);
    this.spentByAll += fuel;
  }

  /** Returns the users who had a turn. `nowMs` is when the batch began. */
  endBatch(nowMs: number): string[] {
    const served = [...this.spent.keys()];
    for (const [user, fuel] of this.spent) if (this.hasCompany(user, nowMs)) this.rest(user, fuel, nowMs);
    this.spent.clear();
    this.spentByAll = 0;
    return served;
  }

  private hasCompany(user: string, nowMs: number): boolean {
    return this.seen.some((each) => each.user !== user && nowMs - each.atMs < PRESENCE_MS);
  }

  private rest(user: string, fuel: number, nowMs: number): void {
    const account = this.accounts.get(user) ?? { restsUntilMs: 0, pardonedAtMs: Number.NEGATIVE_INFINITY };
    this.accounts.set(user, account);
    const workMs = fuel / this.fuelPerMs;
    const turns = Math.max(1, workMs / TURN_MS);
    const pardoned = turns > 2 && nowMs - account.pardonedAtMs >= PARDON_EVERY_MS;
    if (pardoned) account.pardonedAtMs = nowMs;
    const longestMs = Math.max(this.terms.longestMs, LEAST_REST_FACTOR * workMs);
    const restMs = pardoned ? workMs : Math.min(longestMs, workMs * Math.max(this.terms.factor, turns ** 2));
    account.restsUntilMs = nowMs + Math.floor(workMs + restMs);
  }
}
