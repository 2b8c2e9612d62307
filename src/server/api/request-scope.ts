import { setMaxListeners } from "node:events";
import type { FastifyReply } from "fastify";
import type { Reader } from "../../core/reader.ts";
import type { Cancel } from "../../model/base/host.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { PROCESSING_PREFERENCE } from "../../model/wire/api-version.ts";
import type { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import type { Requester, Store } from "../../store/store.ts";
import { HttpRefusal, unwrap } from "../http/errors.ts";

/** What the framework and Node spend on a request that the pacer cannot time. */
const REQUEST_MS = 0.1;

/** What the commit loop and the store spend on a change, and on each mebibyte of it. */
const CHANGE_MS = 0.1;
const MS_PER_MIB = 10;

/** The socket and the disk take about a millisecond for each mebibyte. */
const transferMs = (bytes: number): number => bytes / 2 ** 20;

/** Once a user's questions to the core have taken this long in one batch, the rest wait for the next. */
const MAX_MS_IN_BATCH = 2;

const PROCESSING_EVERY_MS = 1_000;

const LEFT = new HttpRefusal("unavailable", "the caller has left");

/** By user, in the batch that is running. */
const msInBatch = new Map<string, number>();

/** How one request uses the event loop, the store and the core. All that it uses is charged to its user. */
export class RequestScope implements Requester {
  readonly user: string;
  /** Set while the request counts against its user's memory. */
  releaseMemory: Cancel | undefined;
  private ownStore: Store | undefined;
  private leaving: AbortController | undefined;
  private hasLeft = false;
  private waits = 0;
  private readonly processing: NodeJS.Timeout | undefined;

  constructor(
    private readonly reply: FastifyReply,
    private readonly context: { store: Store; pacer: Pacer },
  ) {
    const { user, headers } = reply.request;
    this.user = user.name;
    this.charge(REQUEST_MS);
    // The SDK gives up on a silent server. Some other clients would take an interim response for the answer.
    if (headers.prefer === PROCESSING_PREFERENCE)
      this.processing = setInterval(() => this.sayProcessing(), PROCESSING_EVERY_MS).unref();
    if (reply.raw.on("close", () => this.end()).destroyed) this.end();
  }

  get caller(): UserRecord {
    return this.reply.request.user;
  }

  get store(): Store {
    this.ownStore ??= this.context.store.for(this);
    return this.ownStore;
  }

  /** Aborts once the reply has been sent or the caller has left. */
  get signal(): AbortSignal {
    if (!this.leaving) {
      this.leaving = new AbortController();
      setMaxListeners(0, this.leaving.signal);
      if (this.hasLeft) this.leaving.abort(LEFT);
    }
    return this.leaving.signal;
  }

  /** Await it before each step of work. It ends a read whose caller has left. */
  async pace(): Promise<void> {
    this.waits++;
    await this.context.pacer.turn(this.user);
    this.waits--;
    if (this.hasLeft && this.reply.request.method === "GET") throw LEFT;
  }

  /** For bytes that are to be committed, which is work that the pacer cannot time. */
  chargeChange(bytes: number): void {
    this.charge(CHANGE_MS + (bytes / 2 ** 20) * MS_PER_MIB);
  }

  chargeTransfer(bytes: number): void {
    this.charge(transferMs(bytes));
  }

  chargeThread(ms: number): void {
    this.context.pacer.chargeAside(this.user, ms);
  }

  /** Passes on the pieces of an upload or a download, at the pace that the user is allowed. */
  async *paced(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const piece of pieces) {
      this.chargeTransfer(piece.length);
      await this.pace();
      yield piece;
    }
  }

  /** The rest of a refused body has to be read, so that its sender sees the refusal. */
  async dropBody(): Promise<void> {
    const { raw } = this.reply.request;
    if (raw.complete) return;
    const { pacer } = this.context;
    for await (const piece of raw.iterator({ destroyOnReturn: false })) {
      pacer.noteFlood(this.user);
      await pacer.spend(this.user, transferMs(piece.length));
    }
  }

  async take(limiter: FairLimiter): Promise<Cancel> {
    return limiter.tryTake(this.user) ?? this.waitFor(limiter.take(this.user, 1, this.signal));
  }

  /** Holds one of the limiter's places for as long as `work` takes. */
  async holding<T>(limiter: FairLimiter, work: () => Promise<T>): Promise<T> {
    const release = await this.take(limiter);
    try {
      return await work();
    } finally {
      release();
    }
  }

  /** Asks the core a question, and paces the work on its answer. */
  async read<T>(query: (reader: Reader) => T): Promise<T> {
    const answer = await this.ask(query);
    await this.pace();
    return answer;
  }

  /** The same without pacing, for a caller that holds something for which other users wait. */
  async ask<T>(query: (reader: Reader) => T): Promise<T> {
    for (;;) {
      const answer = unwrap(await this.reply.request.leader.read((reader) => this.answer(query, reader)));
      if (answer) return answer.value;
      if (this.hasLeft) throw LEFT;
    }
  }

  /** For a wait that is sure to end. Meanwhile the caller hears that the server is alive. */
  async waitFor<T>(outcome: Promise<T>): Promise<T> {
    this.waits++;
    try {
      return await outcome;
    } finally {
      this.waits--;
    }
  }

  private answer<T>(query: (reader: Reader) => T, reader: Reader): { value: T } | undefined {
    const usedMs = msInBatch.get(this.user) ?? 0;
    if (usedMs > MAX_MS_IN_BATCH) return undefined;
    if (msInBatch.size === 0) queueMicrotask(() => msInBatch.clear());
    const takenMs = this.context.pacer.stopwatch();
    const value = query(reader);
    const ms = takenMs();
    msInBatch.set(this.user, usedMs + ms);
    this.charge(ms);
    return { value };
  }

  private charge(ms: number): void {
    this.context.pacer.charge(this.user, ms);
  }

  private sayProcessing(): void {
    const response = this.reply.raw;
    if (response.headersSent) clearInterval(this.processing);
    else if (this.waits > 0) response.writeProcessing();
  }

  private end(): void {
    this.hasLeft = true;
    clearInterval(this.processing);
    this.leaving?.abort(LEFT);
  }
}
