import { addAbortSignal, type Readable } from "node:stream";
import type { Cancel } from "../../model/base/host.ts";
import type { Order, StreamOutline } from "../../model/wire/protocol.ts";
import { FairLimiter, limiterWithReserve } from "../../platform/fairness/fair-limiter.ts";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import type { Leader } from "../loop/leader.ts";
import type { NodeLimits } from "../loop/node-limits.ts";
import { DIAL_MS, pieceMs } from "./costs.ts";
import { DialBacks } from "./dial-backs.ts";

export type WantedOutput = Omit<Extract<Order, { type: "stream" }>, "type" | "token">;

export interface StreamCall {
  body: Readable;
  outline?: StreamOutline;
}

export interface StreamSink {
  /** Comes before the pieces, if the node gives one. */
  outlined(outline: StreamOutline): Promise<void>;
  take(piece: Buffer): Promise<void>;
}

/** On all nodes together. Each is a connection, with its buffers. */
const TAILS = { total: 4_096, perUser: 512 };
const READS = { total: 512, perUser: 64 };

/** The streams that a user cannot follow for lack of connections are polled one after another, this far apart. */
const POLL_MS = 50;

/** Polls leave the rest of their user's reads to those who wait for an answer. */
const MAX_READS_BESIDE_A_POLL = 4;

/** Pairs the followers that want a running attempt's output with the connections that agents dial to bring it. */
export class OutputStreams {
  private readonly calls = new DialBacks<StreamCall>();
  private readonly polls = new FairLimiter({ perUser: 1 });
  private readonly tails: FairLimiter;
  private readonly reads: FairLimiter;

  /** `openFiles` is the server's own limit. */
  constructor(
    openFiles: number,
    private readonly pacer: Pacer,
  ) {
    this.tails = limiterWithReserve(Math.min(TAILS.total, Math.ceil(openFiles / 8)), TAILS.perUser);
    this.reads = limiterWithReserve(Math.min(READS.total, Math.ceil(openFiles / 32)), READS.perUser);
  }

  /**
   * Hands `sink` each piece in order, and none once `signal` has aborted. Says whether all of them came. If `user`
   * may open no more streams that follow, it brings only what the task has written so far.
   */
  async read(
    { leader, node, user }: { leader: Leader; node: string; user: string },
    wanted: WantedOutput,
    signal: AbortSignal,
    sink: StreamSink,
  ): Promise<boolean> {
    const limits = leader.limitsOf(node);
    if (!limits || signal.aborted) return false;
    const held: Cancel[] = [];
    try {
      const follow = wanted.follow && this.tails.canTake(user) && limits.tails.canTake(user);
      if (follow) held.push(this.tails.lend(user, 1), limits.tails.lend(user, 1));
      else {
        if (wanted.follow && !(await this.mayPoll(user, limits, signal))) return true;
        held.push(await limits.reads.take(user, 1, signal));
        held.push(await this.reads.take(user, 1, signal));
      }
      const order = (token: string): boolean =>
        leader.requestStream(node, { type: "stream", token, ...wanted, follow });
      const dialled = await limits.takeDialSlot(user, wanted, signal);
      await this.pacer.spend(user, DIAL_MS);
      const call = await this.calls.expect(node, order, signal).finally(dialled);
      if (!call) return false;
      const body = addAbortSignal(signal, call.body);
      if (call.outline && !signal.aborted) await sink.outlined(call.outline);
      for await (const piece of body) {
        await this.pacer.spend(user, pieceMs(piece.length));
        if (!signal.aborted) await sink.take(piece);
      }
      return !signal.aborted;
    } catch {
      return false;
    } finally {
      for (const release of held) release();
    }
  }

  /** Takes an agent's call. False unless that token was issued to that node, and is still wanted. */
  deliver(token: string, node: string, call: StreamCall): boolean {
    return this.calls.deliver(token, node, call);
  }

  private async mayPoll(user: string, { reads }: NodeLimits, signal: AbortSignal): Promise<boolean> {
    setTimeout(await this.polls.take(user, 1, signal), POLL_MS).unref();
    return reads.canTake(user) && this.reads.heldBy(user) < MAX_READS_BESIDE_A_POLL;
  }
}
