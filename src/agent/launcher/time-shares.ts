import type { Clock } from "../../model/host.ts";

/** The part of the time that a heavy user's work may take. The agent and the user's own processes take as much again. */
const SHARE = 1 / 5;

/** What a user who has been quiet may spend at once, and the most that one has to make up for. */
const MOST_CREDIT_MS = 30;
const MOST_DEBT_MS = 100;

/** A user is about for this long after any work, and heavy for this long after running out of credit. */
const MEMORY_MS = 2_000;

interface Account {
  creditMs: number;
  chargedAtMs: number;
  drainedAtMs: number;
}

/**
 * Keeps most of the launcher's time free while a light user is about. Taking turns is not enough for that user: one
 * `logs` needs a dozen rounds of the event loop, and would wait out a heavy user's turn in each. A user who is alone, or
 * among other heavy ones, never rests.
 */
export class TimeShares {
  /** Those who are about. The one who was charged longest ago comes first. */
  private readonly accounts = new Map<string, Account>();

  constructor(private readonly clock: Pick<Clock, "monotonicMs">) {}

  charge(user: string, ms: number): void {
    const nowMs = this.clock.monotonicMs();
    const leftMs = this.creditOf(user, nowMs) - ms;
    const creditMs = Math.max(leftMs, this.hasLightCompany(user) ? -MOST_DEBT_MS : 0);
    const drainedAtMs = leftMs < 0 ? nowMs : (this.accounts.get(user)?.drainedAtMs ?? Number.NEGATIVE_INFINITY);
    this.accounts.delete(user);
    this.accounts.set(user, { creditMs, chargedAtMs: nowMs, drainedAtMs });
  }

  /** For work that is too little to count, but for which that user waits. */
  notice(user: string): void {
    this.charge(user, 0);
  }

  /** How long that user's next work has to wait. */
  restMs(user: string): number {
    return Math.ceil(Math.max(0, -this.creditOf(user, this.clock.monotonicMs())) / SHARE);
  }

  hasLightCompany(user: string): boolean {
    const sinceMs = this.clock.monotonicMs() - MEMORY_MS;
    for (const [other, { chargedAtMs, drainedAtMs }] of this.accounts) {
      if (chargedAtMs < sinceMs) this.accounts.delete(other);
      else if (other !== user && drainedAtMs < sinceMs) return true;
    }
    return false;
  }

  private creditOf(user: string, nowMs: number): number {
    const account = this.accounts.get(user);
    if (!account) return MOST_CREDIT_MS;
    return Math.min(MOST_CREDIT_MS, account.creditMs + (nowMs - account.chargedAtMs) * SHARE);
  }
}
