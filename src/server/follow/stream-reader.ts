import { describeMissing, type Gap, gapsOf, isOnNode, type Missing } from "../../model/base/results.ts";
import type { OutputRef } from "../../model/records/attempt.ts";
import type { FollowFrame } from "../../model/wire/api.ts";
import type { OutputStream, StreamOutline } from "../../model/wire/protocol.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Pacer } from "../../platform/fairness/pacer.ts";
import { BlobDamaged } from "../../store/blobs/blobs.ts";
import { StoreError } from "../../store/store.ts";
import type { OutputStreams } from "../agents/output-streams.ts";
import type { FrameStream } from "../api/frame-stream.ts";
import type { BlobContext } from "../blobs/monitored-blobs.ts";
import type { Leader } from "../loop/leader.ts";
import type { FollowedAttempt } from "./attempt-source.ts";
import type { Cursor } from "./cursor.ts";

/** What all of one user's followers together may keep in memory, counted in attempts. */
export class FollowLimits {
  /** Running attempts that are watched. Past this, each follower still watches one. */
  readonly watched = new FairLimiter({ perUser: 1_024 });
  /** Ended attempts that have been read, with their short output, and are not yet sent. */
  readonly unsent = new FairLimiter({ perUser: 1_000 });
}

export interface FollowContext extends BlobContext {
  streams: OutputStreams;
  followLimits: FollowLimits;
  pacer: Pacer;
}

export interface Follower {
  /** Reads of its store are charged to the follower. */
  context: FollowContext;
  leader: Leader;
  /** Against whose limits it counts. */
  user: string;
  cursor: Cursor;
  frames: FrameStream<FollowFrame>;
  /** Tasks are to wait for it rather than drop what it has not read. */
  paces: boolean;
}

/**
 * Sends one stream of one attempt from wherever the cursor stands. The cursor counts in all that the task wrote, so
 * each byte is either sent once or told of as missing, whether it comes from the node or from the store.
 */
export class StreamReader {
  constructor(
    private readonly follower: Follower,
    private readonly attempt: FollowedAttempt,
    private readonly stream: OutputStream,
  ) {}

  get offset(): number {
    return this.follower.cursor.offset(this.attempt.id, this.stream);
  }

  /** Passes on one answer of the node's. Undefined if it broke; otherwise how much the task had written, if it says. */
  async relay(follow: boolean, signal: AbortSignal): Promise<{ bytes: number } | undefined> {
    const { context, leader, user, paces } = this.follower;
    const { id: attempt, node } = this.attempt;
    let bytes = 0;
    const outlined = async ({ bytes: written, gap }: StreamOutline): Promise<void> => {
      bytes = written;
      if (gap) await this.skip(gap);
    };
    const wanted = { attempt, stream: this.stream, offset: this.offset, follow, paces };
    const whole = await context.streams.read({ leader, node, user }, wanted, signal, {
      outlined,
      take: (piece) => this.send(piece),
    });
    return whole ? { bytes } : undefined;
  }

  /** Sends what the node has now. Says whether it could. */
  async sendSoFar(signal: AbortSignal): Promise<boolean> {
    // An answer ends at the next gap, and one that makes no headway has met a gap that was new.
    for (let end: number | undefined, stalls = 0; stalls < 2; ) {
      const from = this.offset;
      const answer = await this.relay(false, signal);
      if (!answer) return false;
      end ??= answer.bytes;
      if (this.offset >= end) return true;
      stalls = this.offset > from ? 0 : stalls + 1;
    }
    return false;
  }

  /** For an attempt that has ended. */
  async sendRest(): Promise<void> {
    const { context, frames, paces } = this.follower;
    const gaps = gapsOf(this.attempt.missing, this.stream);
    const unstored = ({ missing }: FollowedAttempt): Missing | undefined =>
      missing?.find(({ part, state }) => part === this.stream && state !== "dropped");
    let record = this.attempt;
    const absent = unstored(record);
    if (absent) {
      if (isOnNode(absent)) await this.sendSoFar(frames.signal);
      const written = gaps.reduce((total, { bytes }) => total + (bytes || Infinity), absent.bytes ?? 0);
      if (this.offset >= written) return;
      // The node forgets it as soon as it is stored.
      record = (await context.store.attempt(record.id)) ?? record;
    }
    const stillAbsent = unstored(record);
    if (stillAbsent) return this.lose(describeMissing(stillAbsent, record.node));
    try {
      await this.sendStored(record[this.stream], gaps);
    } catch (error) {
      // A reader that wants every byte waits out a failing blob store, as it does any outage.
      if (!(error instanceof BlobDamaged || (error instanceof StoreError && !paces))) throw error;
      await this.lose(`${this.stream} cannot be read whole: ${error.message}`);
    }
  }

  private async sendStored(kept: OutputRef | null, gaps: Gap[]): Promise<void> {
    const ahead = gaps.filter(({ at, bytes }) => bytes === 0 || at + bytes > this.offset);
    const skipGaps = async (): Promise<void> => {
      while (ahead[0] && ahead[0].at <= this.offset) await this.skip(ahead.shift() as Gap);
    };
    await skipGaps();
    const start = gaps.reduce((left, gap) => (ahead.includes(gap) ? left : left - gap.bytes), this.offset);
    // Where a stream lacks a beginning of unknown length, no place in it can be found again.
    const lacksOffsets = start > 0 && gaps.some(({ at, bytes }) => at === 0 && bytes === 0);
    if (kept === null || start >= kept.bytes || lacksOffsets) return;
    const pieces =
      "inline" in kept
        ? [Buffer.from(kept.inline, "base64").subarray(start)]
        : await this.follower.context.blobs.read(kept.blob, start);
    if (!pieces) return this.lose(`${this.stream} is not in the blob store; all servers need the same --blobs`);
    for await (const piece of pieces) {
      if (!("inline" in kept)) await this.follower.context.pacer.turn(this.follower.user);
      for (let rest: Buffer = piece; rest.length > 0; await skipGaps()) {
        const next = rest.subarray(0, (ahead[0]?.at ?? Number.POSITIVE_INFINITY) - this.offset);
        rest = rest.subarray(next.length);
        await this.send(next);
      }
    }
  }

  /** The follower may have had the beginning of a gap before it was dropped. */
  private skip({ at, bytes, cause }: Gap): Promise<void> {
    const unread = { at: bytes === 0 ? at : this.offset, bytes: Math.max(0, at + bytes - this.offset), cause };
    this.follower.cursor.advance(this.attempt.id, this.stream, unread.bytes);
    return this.lose(describeMissing({ part: this.stream, state: "dropped", ...unread }, this.attempt.node));
  }

  private send(piece: Buffer): Promise<void> {
    const { cursor, frames } = this.follower;
    const { stream, offset } = this;
    const { id: attempt, index, name } = this.attempt;
    cursor.advance(attempt, stream, piece.length);
    const data = piece.toString("base64");
    return frames.send({ type: "output", attempt, index, name, stream, offset, data, cursor: `${cursor}` });
  }

  /** Nobody takes the output of a lost attempt for a whole result. */
  private lose(what: string): Promise<void> {
    const { name, index, state } = this.attempt;
    const message = `task ${name ?? index}: ${what}`;
    return this.follower.frames.send({ type: "warning", message, incomplete: state !== "lost" });
  }
}
