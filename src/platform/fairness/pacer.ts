/** How long one user's work runs before the event loop looks at everything else. */
const SLICE_MS = 1;

/** The same for a user who has lately had no long queue and has not had to wait for credit. */
const LONG_SLICE_MS = 4;

/**
 * The part of the event loop's time that a user's turns may take while others are active. It falls from `most` as the
 * others use more, down to `least`, or to `flooding` for a user with a long queue. Parsing, committing and the store's
 * threads take about twice as much again as the turns, which is why it falls three times as fast as their use grows.
 * What users with long queues use lowers nobody else's share, and they divide what is left. So a user who has merely
 * fallen behind catches up.
 */
const SHARES = { most: 1 / 2, least: 1 / 4, flooding: 1 / 10 };
const YIELDING = 3;
const LONG_QUEUE = 24;

const MOST_CREDIT_MS = 60;
const MOST_DEBT_MS = 500;
const REVIEW_EVERY_MS = 50;

/** Use fades at this pace. */
const FADING_MS = 1_000;

/** Work that cannot be sliced makes everybody wait, so what it takes beyond this counts several times. */
const LONG_TURN_MS = 5;
const LONG_TURN_FACTOR = 4;

/** A user counts as active for this long after their last turn. */
const PRESENCE_MS = 10_000;

const NEVER = Number.NEGATIVE_INFINITY;

interface UserShare {
  user: string;
  creditMs: number;
  /** What it has used lately. */
  usedMs: number;
  creditedAtMs: number;
  askedAtMs: number;
  /** When it last had to wait for credit, and when it last had a long queue. */
  heldAtMs: number;
  floodedAtMs: number;
  share: number;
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
  private readonly accounts = new Map<string, UserShare>();
  /** Those that have run or asked to in this round. */
  private readonly inRound = new Set<UserShare>();
  private running: { account: UserShare; takenMs(): number } | undefined;
  /** How many users are active. */
  private present = 0;
  private reviewedAtMs = NEVER;
  /** The processor's time costs a system call to read, so short turns share one reading. */
  private reading = { atMs: NEVER, cpuMs: 0 };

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
    account.askedAtMs = account.creditedAtMs;
    if (account.waiting.length >= LONG_QUEUE) account.floodedAtMs = account.askedAtMs;
    this.review(account.askedAtMs);
    return new Promise((resolve) => {
      account.waiting.push(resolve);
      this.serve(account);
    });
  }

  /** Charges for work that cannot be timed, and then waits for a turn. */
  spend(user: string, ms: number): Promise<void> {
    this.charge(user, ms);
    return this.turn(user);
  }

  /** The user sends more than is taken from them, which counts as a long queue. */
  noteFlood(user: string): void {
    this.accountOf(user).floodedAtMs = this.nowMs();
  }

  /** For work that was done outside a turn. */
  charge(user: string, ms: number): void {
    this.chargeAside(user, ms + (LONG_TURN_FACTOR - 1) * Math.max(0, ms - LONG_TURN_MS));
  }

  /** For work on another thread, which takes a processor but does not hold up the event loop. */
  chargeAside(user: string, costMs: number): void {
    const account = this.accountOf(user);
    account.usedMs += costMs;
    account.creditMs = Math.max(account.creditMs - costMs, this.present > 1 ? -MOST_DEBT_MS : 0);
  }

  private accountOf(user: string): UserShare {
    const nowMs = this.nowMs();
    let account = this.accounts.get(user);
    if (!account) {
      const times = { creditedAtMs: nowMs, askedAtMs: NEVER, heldAtMs: NEVER, floodedAtMs: NEVER };
      account = {
        user,
        creditMs: MOST_CREDIT_MS,
        usedMs: 0,
        share: SHARES.most,
        ...times,
        sliceMs: 0,
        waiting: [],
        timer: undefined,
      };
      this.accounts.set(user, account);
    }
    account.creditMs = Math.min(MOST_CREDIT_MS, account.creditMs + (nowMs - account.creditedAtMs) * account.share);
    account.usedMs *= Math.exp((account.creditedAtMs - nowMs) / FADING_MS);
    account.creditedAtMs = nowMs;
    return account;
  }

  private review(nowMs: number): void {
    if (nowMs - this.reviewedAtMs < REVIEW_EVERY_MS) return;
    this.reviewedAtMs = nowMs;
    const active = [...this.accounts.values()].filter(({ askedAtMs }) => nowMs - askedAtMs <= PRESENCE_MS);
    this.present = active.length;
    const floods = ({ floodedAtMs }: UserShare): boolean => nowMs - floodedAtMs < FADING_MS;
    const [flooding, calm] = [active.filter(floods), active.filter((account) => !floods(account))];
    const usedMs = calm.reduce((total, { user }) => total + this.accountOf(user).usedMs, 0);
    const leftBy = (othersMs: number): number => SHARES.most - (YIELDING * othersMs) / FADING_MS;
    for (const account of calm) account.share = Math.max(SHARES.least, leftBy(usedMs - account.usedMs));
    for (const account of flooding) account.share = Math.max(SHARES.flooding, leftBy(usedMs) / flooding.length);
  }

  private serve(account: UserShare): void {
    if (account.waiting.length === 0 || account.timer) return;
    const { creditMs } = this.accountOf(account.user);
    if (creditMs < 0) {
      account.heldAtMs = account.creditedAtMs;
      account.timer = setTimeout(() => {
        account.timer = undefined;
        this.serve(account);
      }, -creditMs / account.share);
      return;
    }
    if (this.inRound.size === 0) setImmediate(() => this.endRound());
    this.inRound.add(account);
    const sliceMs =
      account.creditedAtMs - Math.max(account.heldAtMs, account.floodedAtMs) < FADING_MS ? SLICE_MS : LONG_SLICE_MS;
    if (this.running || account.sliceMs >= sliceMs) return;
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
