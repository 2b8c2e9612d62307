import type { Cancel } from "../../model/base/host.ts";

export interface Shares {
  /** What all users together may hold. Default: any amount. */
  total?: number;
  /** What one user may hold. One who holds nothing may take more than this in one piece. */
  perUser: number;
  /**
   * For what may be held for hours, such as a connection. Nobody may then hold more than twice what is still free: one
   * user gets two thirds of the total, and several still leave some for the next.
   */
  keepsReserve?: boolean;
}

interface Waiter {
  amount: number;
  grant(release: Cancel): void;
}

/**
 * Lends something that is limited, such as bytes, threads or streams, to users. Each user's requests are served in
 * order. Among users, the one who holds least goes first, and equals take turns.
 */
export class FairLimiter {
  private readonly held = new Map<string, number>();
  /** The user who was served longest ago comes first. */
  private readonly waiting = new Map<string, Set<Waiter>>();
  private heldByAll = 0;

  constructor(private readonly shares: Shares) {}

  heldBy(user: string): number {
    return this.held.get(user) ?? 0;
  }

  /** Whether that user could have the amount without waiting. */
  canTake(user: string, amount = 1): boolean {
    if (this.waiting.has(user) || !this.fitsShare(user, amount) || !this.fitsTotal(amount)) return false;
    const next = this.next();
    return !next || this.heldBy(next.user) > this.heldBy(user);
  }

  /** Returns what gives the amount back, which may be called more than once, or undefined if it would have to wait. */
  tryTake(user: string, amount = 1): Cancel | undefined {
    return this.canTake(user, amount) ? this.lend(user, amount) : undefined;
  }

  /** Waits for the amount. If `signal` aborts first, it rejects with the reason. The caller bounds how many wait. */
  async take(user: string, amount = 1, signal?: AbortSignal): Promise<Cancel> {
    signal?.throwIfAborted();
    return this.tryTake(user, amount) ?? this.wait(user, amount, signal);
  }

  /** Holds one unit for as long as `work` takes. */
  async run<T>(user: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const release = await this.take(user, 1, signal);
    try {
      return await work();
    } finally {
      release();
    }
  }

  private wait(user: string, amount: number, signal: AbortSignal | undefined): Promise<Cancel> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.remove(user, waiter);
        reject(signal?.reason);
        this.serve();
      };
      const grant = (release: Cancel): void => {
        signal?.removeEventListener("abort", leave);
        resolve(release);
      };
      const waiter: Waiter = { amount, grant };
      signal?.addEventListener("abort", leave, { once: true });
      this.waiting.set(user, (this.waiting.get(user) ?? new Set<Waiter>()).add(waiter));
    });
  }

  private fitsShare(user: string, amount: number): boolean {
    const own = this.heldBy(user);
    const { total = Number.POSITIVE_INFINITY, perUser, keepsReserve } = this.shares;
    const most = keepsReserve ? Math.min(perUser, 2 * (total - this.heldByAll - amount)) : perUser;
    return own === 0 || own + amount <= most;
  }

  private fitsTotal(amount: number): boolean {
    return this.heldByAll === 0 || this.heldByAll + amount <= (this.shares.total ?? Number.POSITIVE_INFINITY);
  }

  /** Lends the amount even if that exceeds a limit. */
  lend(user: string, amount: number): Cancel {
    this.charge(user, amount);
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      this.charge(user, -amount);
      this.serve();
    };
  }

  private charge(user: string, amount: number): void {
    const own = this.heldBy(user) + amount;
    if (own > 0) this.held.set(user, own);
    else this.held.delete(user);
    this.heldByAll += amount;
  }

  /** Who is next among those whom only the total keeps waiting. */
  private next(): { user: string; waiter: Waiter } | undefined {
    let best: { user: string; waiter: Waiter } | undefined;
    for (const [user, [waiter]] of this.waiting) {
      if (!waiter || !this.fitsShare(user, waiter.amount)) continue;
      if (!best || this.heldBy(user) < this.heldBy(best.user)) best = { user, waiter };
    }
    return best;
  }

  private serve(): void {
    for (let next = this.next(); next && this.fitsTotal(next.waiter.amount); next = this.next()) {
      const { user, waiter } = next;
      this.remove(user, waiter);
      const rest = this.waiting.get(user);
      if (rest && this.waiting.delete(user)) this.waiting.set(user, rest);
      waiter.grant(this.lend(user, waiter.amount));
    }
  }

  private remove(user: string, waiter: Waiter): void {
    const own = this.waiting.get(user);
    if (own?.delete(waiter) && own.size === 0) this.waiting.delete(user);
  }
}

/** A limiter for connections and their like, of which no user ever gets all. */
export function limiterWithReserve(total: number, perUser = total): FairLimiter {
  return new FairLimiter({ total, perUser, keepsReserve: true });
}
