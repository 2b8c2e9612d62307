/** How long one user's work runs before the event loop looks at everything else. */
const SLICE_MS = 1;

/** The part of the event loop's time that one user has while others are about, and how much they may save up. */
const SHARE = 1 / 2;
const MOST_CREDIT_MS = 200;
const MOST_DEBT_MS = 500;

/** Work that cannot be sliced makes everybody wait, so what it takes beyond this counts several times. */
const LONG_TURN_MS = 5;
const LONG_TURN_FACTOR = 4;

/** A user is about for this long after their last turn. */
const PRESENCE_MS = 10_000;

interface Account {
  user: string;
  creditMs: number;
  creditedAtMs: number;
  /** What it has run in this round of the event loop. */
  sliceMs: number;
  waiting: (() => void)[];
  timer: NodeJS.Timeout | undefined;
}

function processCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * Shares the event loop among users by the time that their work takes. Work awaits `turn` before each of its steps, and
 * all that then runs until the loop goes on is charged to that user. A user who is alone only yields, and never waits.
 */
export class Pacer {
  private readonly accounts = new Map<string, Account>();
  /** Those that have run or asked to in this round. */
  private readonly inRound = new Set<Account>();
  private running: { account: Account; takenMs(): number } | undefined;
  private latest = { user: "", atMs: Number.NEGATIVE_INFINITY };
  /** When anybody but the latest user last asked. */
  private otherAtMs = Number.NEGATIVE_INFINITY;
  /** The processor's time costs a system call to read, so short turns share one reading. */
  private reading = { atMs: Number.NEGATIVE_INFINITY, cpuMs: 0 };

  constructor(
    private readonly nowMs: () => number = () => performance.now(),
    private readonly cpuMs: () => number = processCpuMs,
  ) {}

  /** Returns what says how long the work since has taken. Time for which a busy machine ran others is nobody's work. */
  stopwatch(): () => number {
    const sinceMs = this.nowMs();
    if (sinceMs - this.reading.atMs >= SLICE_MS) this.reading = { atMs: sinceMs, cpuMs: this.cpuMs() };
    const { cpuMs } = this.reading;
    return () => {
      const ms = this.nowMs() - sinceMs;
      return ms < SLICE_MS ? ms : Math.min(ms, this.cpuMs() - cpuMs);
    };
  }

  turn(user: string): Promise<void> {
    const account = this.accountOf(user);
    if (user !== this.latest.user) this.otherAtMs = this.latest.atMs;
    this.latest = { user, atMs: account.creditedAtMs };
    return new Promise((resolve) => {
      account.waiting.push(resolve);
      this.serve(account);
    });
  }

  /** For work that was done outside a turn. */
  charge(user: string, ms: number): void {
    const account = this.accountOf(user);
    const costMs = ms + (LONG_TURN_FACTOR - 1) * Math.max(0, ms - LONG_TURN_MS);
    account.creditMs = Math.max(account.creditMs - costMs, this.isAlone(user) ? 0 : -MOST_DEBT_MS);
  }

  private accountOf(user: string): Account {
    const nowMs = this.nowMs();
    let account = this.accounts.get(user);
    if (!account) {
      account = { user, creditMs: MOST_CREDIT_MS, creditedAtMs: nowMs, sliceMs: 0, waiting: [], timer: undefined };
      this.accounts.set(user, account);
    }
    account.creditMs = Math.min(MOST_CREDIT_MS, account.creditMs + (nowMs - account.creditedAtMs) * SHARE);
    account.creditedAtMs = nowMs;
    return account;
  }

  private isAlone(user: string): boolean {
    return this.nowMs() - (user === this.latest.user ? this.otherAtMs : this.latest.atMs) > PRESENCE_MS;
  }

  private serve(account: Account): void {
    if (account.waiting.length === 0 || account.timer) return;
    const { creditMs } = this.accountOf(account.user);
    if (creditMs < 0) {
      account.timer = setTimeout(() => {
        account.timer = undefined;
        this.serve(account);
      }, -creditMs / SHARE);
      return;
    }
    if (this.inRound.size === 0) setImmediate(() => this.endRound());
    this.inRound.add(account);
    if (this.running || account.sliceMs >= SLICE_MS) return;
    this.running = { account, takenMs: this.stopwatch() };
    account.waiting.shift()?.();
    // A tick that a microtask asks for comes once no microtask is left, which is when the work waits for something.
    queueMicrotask(() => process.nextTick(() => this.endTurn()));
  }

  private endTurn(): void {
    if (!this.running) return;
    const { account } = this.running;
    const ms = this.running.takenMs();
    this.running = undefined;
    account.sliceMs += ms;
    this.charge(account.user, ms);
    for (const each of this.inRound) if (!this.running) this.serve(each);
  }

  private endRound(): void {
    const accounts = [...this.inRound];
    this.inRound.clear();
    for (const account of accounts) account.sliceMs = 0;
    for (const account of accounts) this.serve(account);
  }
}
