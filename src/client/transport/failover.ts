import type { Cancel, Clock } from "../../model/base/host.ts";
import type { Refusal, Result } from "../../model/base/refusal.ts";
import { RefusedError, UnreachableError } from "./errors.ts";

/** When and where a request is repeated. It uses neither I/O nor promises, so that the simulator runs it as it is. */

/** How one try is going. Nothing counts after `answered` or `failed`. */
export interface Exchange<Reply> {
  /** The request has begun to leave, or the reply to arrive. From the first call on, the server may have seen it. */
  progressed(): void;
  answered(result: Result<Reply>): void;
  failed(reason: string): void;
}

export interface Transport<Request, Reply> {
  /** Makes one try, and reports on it later, never from within this call. `key` is null for a read. */
  send(server: string, request: Request, key: string | null, exchange: Exchange<Reply>): Cancel;
}

export interface Patience {
  /** How long to try while no server takes a connection. */
  unreachedMs: number;
  /** How long to try while servers say that they cannot serve. A failover takes up to two leases. */
  unavailableMs: number;
  /** How long to try once a reply has been lost: only an answer tells whether the request took effect. */
  lostReplyMs: number;
  /** How long a server may be silent before the next is tried. It doubles each time that the same server is. */
  silenceMs: number;
}

const DEFAULT_PATIENCE: Patience = {
  unreachedMs: 3_000,
  unavailableMs: 7_000,
  lostReplyMs: 15_000,
  silenceMs: 3_000,
};

const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 400;

export interface FailoverOptions<Request, Reply> {
  servers: readonly string[];
  transport: Transport<Request, Reply>;
  clock: Clock;
  newKey(): string;
  patience?: Partial<Patience>;
}

export interface CallOptions {
  /** A changing call has one key for all its tries, so that it takes effect once. */
  changing: boolean;
  /** Time that the server needs to work on this request, on top of the silence that is always allowed. */
  workMs?: number;
}

export type Outcome<Reply> = { ok: true; value: Reply } | { ok: false; error: RefusedError | UnreachableError };

export class Failover<Request, Reply> {
  private readonly patience: Patience;
  /** Calls start at the server that answered last. */
  private preferred = 0;

  constructor(private readonly options: FailoverOptions<Request, Reply>) {
    this.patience = { ...DEFAULT_PATIENCE, ...options.patience };
  }

  /** Calls `done` once, unless cancelled first. */
  call(request: Request, { changing, workMs = 0 }: CallOptions, done: (outcome: Outcome<Reply>) => void): Cancel {
    const { servers, clock } = this.options;
    const key = changing ? this.options.newKey() : null;
    const failures = new FailedTries(this.patience, clock.monotonicMs(), changing);
    const first = this.preferred;
    let cancel: Cancel;

    const attempt = (tries: number): void => {
      const position = (first + tries) % servers.length;
      const server = servers[position] as string;
      cancel = this.tryOnce(server, request, key, failures.silenceMs(server) + workMs, (end) => {
        if ("result" in end && (end.result.ok || end.result.refusal.code !== "unavailable")) {
          this.preferred = position;
          done(end.result.ok ? end.result : { ok: false, error: failures.refused(end.result.refusal) });
          return;
        }
        failures.note(server, end, clock.monotonicMs());
        const rounds = (tries + 1) / servers.length;
        if (rounds >= 1 && failures.shouldGiveUp(clock.monotonicMs())) done({ ok: false, error: failures.error() });
        else if (!Number.isInteger(rounds)) attempt(tries + 1);
        else cancel = clock.after(Math.min(FIRST_PAUSE_MS * 2 ** rounds, LONGEST_PAUSE_MS), () => attempt(tries + 1));
      });
    };
    attempt(0);
    return () => cancel();
  }

  /** Makes the next call start elsewhere: for when a reply that was being streamed has stalled. */
  moveOn(): void {
    this.preferred = (this.preferred + 1) % this.options.servers.length;
  }

  private tryOnce(
    server: string,
    request: Request,
    key: string | null,
    silenceMs: number,
    ended: (end: TryEnd<Reply>) => void,
  ): Cancel {
    const { clock, transport } = this.options;
    let over = false;
    let sent = false;
    const end = (how: TryEnd<Reply>): void => {
      if (over) return;
      over = true;
      stopTimer();
      ended(how);
    };
    const giveUp = (): void => {
      abort();
      end({ reason: `no answer in ${Math.round(silenceMs / 1000)}s`, sent, silent: true });
    };
    let stopTimer = clock.after(silenceMs, giveUp);
    const abort = transport.send(server, request, key, {
      progressed: () => {
        if (over) return;
        sent = true;
        stopTimer();
        stopTimer = clock.after(silenceMs, giveUp);
      },
      answered: (result) => end({ result }),
      failed: (reason) => end({ reason, sent, silent: false }),
    });
    return () => {
      if (over) return;
      over = true;
      stopTimer();
      abort();
    };
  }
}

type TryEnd<Reply> = { result: Result<Reply> } | { reason: string; sent: boolean; silent: boolean };

/** What has gone wrong in one call so far, and what follows from it. */
class FailedTries {
  private readonly reasons = new Map<string, string>();
  private readonly silences = new Map<string, number>();
  private unavailable: { refusal: Refusal; sinceMs: number } | undefined;
  private replyLost = false;

  constructor(
    private readonly patience: Patience,
    private readonly startedMs: number,
    private readonly changing: boolean,
  ) {}

  note(server: string, end: TryEnd<unknown>, nowMs: number): void {
    if ("reason" in end) {
      this.reasons.set(server, end.reason);
      this.replyLost ||= end.sent;
      if (end.silent) this.silences.set(server, (this.silences.get(server) ?? 0) + 1);
    } else if (!end.result.ok) {
      this.unavailable = { refusal: end.result.refusal, sinceMs: this.unavailable?.sinceMs ?? nowMs };
    }
  }

  silenceMs(server: string): number {
    return this.patience.silenceMs * 2 ** (this.silences.get(server) ?? 0);
  }

  shouldGiveUp(nowMs: number): boolean {
    const { unreachedMs, unavailableMs, lostReplyMs } = this.patience;
    const spentMs = nowMs - this.startedMs;
    // A server that comes back late in the call is still loading, and gets a moment for that.
    if (this.unavailable) return spentMs >= unavailableMs && nowMs - this.unavailable.sinceMs >= unreachedMs;
    if (!this.replyLost) return spentMs >= unreachedMs;
    return spentMs >= (this.changing ? lostReplyMs : unavailableMs);
  }

  /**
   * A refusal applies only to its own try. A server does not keep it, so an earlier try that is still on its way, in
   * the network or in a paused standby, is decided afresh when it arrives.
   */
  refused(refusal: Refusal): RefusedError {
    return new RefusedError(refusal, this.changing && (this.replyLost || this.unavailable !== undefined));
  }

  error(): RefusedError | UnreachableError {
    if (this.unavailable) return new RefusedError(this.unavailable.refusal, this.changing);
    const reasons = [...this.reasons].map(([server, reason]) => `${server} (${reason})`);
    return new UnreachableError(`no server reached: ${reasons.join(", ")}`, this.changing && this.replyLost);
  }
}
