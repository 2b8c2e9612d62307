import { setMaxListeners } from "node:events";
import type { CoreOrder, Start } from "../../core/state/outbox.ts";
import type { Cancel } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { BridgeOrder } from "../../model/wire/kube-protocol.ts";
import { bareExit, CLEARED, type ExitReport, isCleared } from "../../model/wire/protocol.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { type Loaded, type StartHost, StartWriter } from "./start-writer.ts";

const MIB = 1024 * 1024;

/** How much of one user's starts may be on the way over one connection, which is until their node reports them. */
const WINDOW_BYTES = MIB;

/** Starts beyond this size also count against the user on all connections together. */
const LARGE_BYTES = 64 * 1024;
export const LARGE_STARTS_BYTES_PER_USER = 16 * MIB;

/** However many users have large starts, none is added to a backlog beyond this. */
const BACKLOG_BYTES = 4 * MIB;
const LOOK_AGAIN_MS = 10;

export interface StartQueueOwner {
  /** Orders are gathered until `flush`, or until pending I/O has been seen to. */
  gather(orders: BridgeOrder[], bytes: number): void;
  flush(): void;
  backlogBytes(): number;
  /** The attempt has ended without its node hearing of it. */
  ended(exit: ExitReport): void;
  failed(error: unknown): void;
}

/**
 * The starts of one connection, in a queue for each user, so that large ones hold up only their own user's. Other
 * orders overtake them all: one that concerns a waiting start changes or ends that start here.
 */
export class StartQueue {
  private readonly queues = new Map<string, Set<Start>>();
  private readonly waiting = new Map<AttemptId, Start>();
  private readonly unreported = new Map<AttemptId, Cancel>();
  private readonly window = new FairLimiter({ perUser: WINDOW_BYTES });
  private readonly closed = new AbortController();
  private readonly writer: StartWriter;

  constructor(
    private readonly host: StartHost,
    private readonly owner: StartQueueOwner,
  ) {
    this.writer = new StartWriter(host);
    setMaxListeners(0, this.closed.signal);
  }

  /** Says whether the order was a start, or was for one that waits. */
  take(order: CoreOrder): boolean {
    if (order.type === "start") {
      this.add(order);
      return true;
    }
    const start = "attempt" in order ? this.waiting.get(order.attempt) : undefined;
    if (!start) return false;
    if (order.type === "stop") this.end(start, "stopped", null);
    else if (order.type === "limit") start.timeLimitMs = order.timeLimitMs;
    else if (order.type === "stopBy") start.stopBy = order.stopBy;
    else return false;
    return true;
  }

  /** Its node has shown that it has taken the start. */
  reported(attempt: AttemptId): void {
    this.unreported.get(attempt)?.();
    this.unreported.delete(attempt);
  }

  /** A start that waits must not keep its allocation from a reservation. */
  clear(nowMs: number): void {
    for (const start of this.waiting.values()) if (isCleared(start, nowMs)) this.end(start, "cleared", CLEARED);
  }

  close(): void {
    this.closed.abort();
    this.waiting.clear();
    for (const attempt of this.unreported.keys()) this.reported(attempt);
  }

  private add(start: Start): void {
    const queue = this.queues.get(start.user);
    this.waiting.set(start.attempt, start);
    if (queue) queue.add(start);
    else this.sendAll(start.user, new Set([start])).catch((error) => this.owner.failed(error));
  }

  private end(start: Start, ending: ExitReport["ending"], message: string | null): void {
    this.queues.get(start.user)?.delete(start);
    if (this.waiting.delete(start.attempt)) this.owner.ended(bareExit(start.attempt, ending, message));
  }

  private async sendAll(user: string, queue: Set<Start>): Promise<void> {
    this.queues.set(user, queue);
    for (const start of queue) {
      if (this.closed.signal.aborted) return;
      try {
        await this.send(start);
      } catch (error) {
        if (this.closed.signal.aborted) return;
        if (!(error instanceof InputError)) throw error;
        this.end(start, "unstartable", error.message);
      }
      queue.delete(start);
    }
    this.queues.delete(user);
    this.owner.flush();
  }

  private async send(start: Start): Promise<void> {
    const { user, attempt } = start;
    let loaded: Loaded | undefined = await this.writer.load(start);
    const { bytes } = loaded;
    let release = bytes <= LARGE_BYTES ? this.window.tryTake(user, bytes) : undefined;
    try {
      if (!release) {
        // What it needs is left to the cache meanwhile, or each of a thousand connections would hold its own.
        loaded = undefined;
        release = await this.takeWindow(user, bytes);
        if (this.waiting.has(attempt)) loaded = await this.writer.load(start);
        while (bytes > LARGE_BYTES && this.waiting.has(attempt) && this.owner.backlogBytes() > BACKLOG_BYTES)
          await new Promise<void>((resume) => this.host.clock.after(LOOK_AGAIN_MS, resume));
      }
      if (!loaded || !this.waiting.delete(attempt)) return;
      this.owner.gather(this.writer.write(start, loaded), bytes);
      this.unreported.set(attempt, release);
      release = undefined;
    } finally {
      release?.();
    }
  }

  private async takeWindow(user: string, bytes: number): Promise<Cancel> {
    const { signal } = this.closed;
    const here = await this.window.take(user, bytes, signal);
    if (bytes <= LARGE_BYTES) return here;
    const anywhere = await this.host.largeStarts.take(user, bytes, signal);
    return () => {
      here();
      anywhere();
    };
  }
}
