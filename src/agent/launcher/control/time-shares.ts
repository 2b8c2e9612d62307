import type { Clock } from "../../../model/base/host.ts";

/** The part of the time that a heavy user's work may take. The agent and the user's own processes take as much again. */
const SHARE = 1 / 5;

/** What a user who has been quiet may spend at once, and the most that one has to make up for. */
const MOST_CREDIT_MS = 30;
const MOST_DEBT_MS = 100;

/** A user counts as active for this long after a request, and as heavy for this long after running out of credit. */
const MEMORY_MS = 2_000;

interface Credit {
  creditMs: number;
  creditedAtMs: number;
  drainedAtMs: number;
}

/**
 * Keeps most of the launcher's time free while a light user is active. Taking turns is not enough for that user: one
 * `logs` needs a dozen rounds of the event loop, and would wait out a heavy user's turn in each. A user who is alone,
 * or among other heavy ones, never has to wait.
 */
export class TimeShares {
  private readonly credits = new Map<string, Credit>();
  private readonly askedAtMs = new Map<string, number>();

  constructor(private readonly clock: Pick<Clock, "monotonicMs">) {}

  /** That user has asked for a start, a session or a task's output. */
  noteRequest(user: string): void {
    this.askedAtMs.set(user, this.clock.monotonicMs());
  }

  charge(user: string, ms: number): void {
    const credit = this.creditOf(user);
    credit.creditMs -= ms;
    if (credit.creditMs >= 0) return;
    credit.drainedAtMs = credit.creditedAtMs;
    credit.creditMs = Math.max(credit.creditMs, this.hasLightCompetitor(user) ? -MOST_DEBT_MS : 0);
  }

  /** How long that user's next work has to wait. */
  restMs(user: string): number {
    return Math.ceil(Math.max(0, -this.creditOf(user).creditMs) / SHARE);
  }

  hasLightCompetitor(user: string): boolean {
    const sinceMs = this.clock.monotonicMs() - MEMORY_MS;
    for (const [other, atMs] of this.askedAtMs) {
      if (atMs < sinceMs) this.askedAtMs.delete(other);
      else if (other !== user && this.creditOf(other).drainedAtMs < sinceMs) return true;
    }
    return false;
  }

  private creditOf(user: string): Credit {
    const nowMs = this.clock.monotonicMs();
    const fresh = { creditMs: MOST_CREDIT_MS, creditedAtMs: nowMs, drainedAtMs: Number.NEGATIVE_INFINITY };
    const credit = this.credits.get(user) ?? fresh;
    this.credits.set(user, credit);
    credit.creditMs = Math.min(MOST_CREDIT_MS, credit.creditMs + (nowMs - credit.creditedAtMs) * SHARE);
    credit.creditedAtMs = nowMs;
    return credit;
  }
}
