import { setTimeout as sleep } from "node:timers/promises";
import type { FollowFrame } from "../../model/api.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { OutputStream } from "../../model/protocol.ts";
import { attemptView } from "../../model/record-views.ts";
import type { AttemptRecord } from "../../model/records.ts";
import type { Decider } from "../decider.ts";
import type { Services } from "../services.ts";
import type { AttemptSource, FollowedAttempt } from "./attempt-source.ts";
import type { Cursor } from "./cursor.ts";
import type { FrameStream } from "./frame-stream.ts";

const STREAMS = ["stdout", "stderr"] as const;
const ATTEMPTS_PER_READ = 200;

/** A task that ends sooner than this brings its output with its exit, and costs no connection. */
const MOMENT_MS = 100;

/** How many running attempts one follower watches. The output of the others comes as they end. */
const MOST_TAILS = 32;

/** How many running attempts are asked for what they have so far. */
const MOST_SNAPSHOTS = 1_000;

const REDIAL_MS = 250;

/**
 * One follower's output. While an attempt runs its bytes come from its node, and afterwards from the store. Both go
 * through `send`, from wherever the cursor stands, so that each byte is sent once whichever way it came.
 */
export class OutputFeed {
  /** The attempts being read from their nodes. One leaves only when all its output has been sent. */
  private readonly tails = new Map<AttemptId, AbortController>();

  constructor(
    private readonly services: Services,
    private readonly decider: Decider,
    private readonly source: AttemptSource,
    private readonly cursor: Cursor,
    private readonly frames: FrameStream<FollowFrame>,
  ) {
    frames.signal.addEventListener("abort", () => {
      for (const tail of this.tails.values()) tail.abort();
    });
  }

  /** The store has the rest of this attempt's output, so its node is no longer waited for. */
  attemptEnded(id: AttemptId): void {
    this.tails.get(id)?.abort();
  }

  async sendEnded(): Promise<void> {
    for (let full = true; full; ) {
      const attempts = await this.source.ended(this.cursor.afterSeq, ATTEMPTS_PER_READ);
      full = attempts.length === ATTEMPTS_PER_READ;
      for (const attempt of attempts) {
        this.attemptEnded(attempt.id);
        this.tails.delete(attempt.id);
        for (const stream of attempt.unaccepted ? [] : STREAMS) await this.sendKept(attempt, stream);
        this.cursor.complete(attempt.id, attempt.endedSeq as number);
        if (attempt.unaccepted) continue;
        const { index, name } = attempt;
        await this.frames.send({
          type: "attempt",
          index,
          name,
          attempt: attemptView(attempt),
          cursor: `${this.cursor}`,
        });
      }
    }
  }

  /** Starts to pass on the output of attempts that have lasted. Says whether others are still too young. */
  async tailRunning(): Promise<boolean> {
    if (this.tails.size >= MOST_TAILS) return false;
    const untailed = (await this.source.live(MOST_TAILS)).filter(({ id }) => !this.tails.has(id));
    const lasting = untailed.filter(({ placedAtMs }) => this.decider.nowMs() - placedAtMs >= MOMENT_MS);
    for (const attempt of lasting.slice(0, MOST_TAILS - this.tails.size)) {
      const signal = this.addTail(attempt.id);
      for (const stream of STREAMS) void this.tail(attempt, stream, signal);
    }
    return lasting.length < untailed.length;
  }

  /** Sends what running attempts have printed so far. */
  async sendRunning(): Promise<void> {
    const live = await this.source.live(MOST_SNAPSHOTS + 1);
    const silent = new Set<string>();
    for (const attempt of live.slice(0, MOST_SNAPSHOTS)) {
      const signal = this.addTail(attempt.id);
      for (const stream of STREAMS) {
        if (silent.has(attempt.node) || (await this.relay(attempt, stream, false, signal)) || signal.aborted) continue;
        silent.add(attempt.node);
        await this.warn(`node ${attempt.node} cannot be reached, so the output of its running tasks is missing`);
      }
    }
    if (live.length > MOST_SNAPSHOTS) await this.warn(`only the oldest ${MOST_SNAPSHOTS} running tasks are shown`);
  }

  private addTail(id: AttemptId): AbortSignal {
    this.frames.signal.throwIfAborted();
    const tail = new AbortController();
    this.tails.set(id, tail);
    return tail.signal;
  }

  /** A stream that stops does not show that its attempt has: the agent may have restarted, or not know it yet. */
  private async tail(attempt: AttemptRecord, stream: OutputStream, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.relay(attempt, stream, true, signal);
      await sleep(REDIAL_MS, undefined, { signal }).catch(() => {});
    }
  }

  private relay(attempt: AttemptRecord, stream: OutputStream, follow: boolean, signal: AbortSignal): Promise<boolean> {
    const from = { decider: this.decider, node: attempt.node };
    const wanted = { attempt: attempt.id, stream, offset: this.cursor.offset(attempt.id, stream), follow };
    return this.services.streams.read(from, wanted, signal, (piece) => this.send(attempt, stream, piece));
  }

  private async sendKept(attempt: AttemptRecord, stream: OutputStream): Promise<void> {
    const kept = attempt[stream];
    const start = this.cursor.offset(attempt.id, stream);
    if (kept === null || start >= kept.bytes) return;
    if ("inline" in kept) return this.send(attempt, stream, Buffer.from(kept.inline, "base64").subarray(start));
    const blob = await this.services.blobs.read(kept.blob, { start });
    if (!blob) {
      return this.warn(
        `the ${stream} of task ${attempt.index} is not in the blob store; all servers need the same --blobs`,
      );
    }
    for await (const piece of blob) await this.send(attempt, stream, piece);
  }

  private send({ id, index, name }: FollowedAttempt, stream: OutputStream, piece: Buffer): Promise<void> {
    const offset = this.cursor.offset(id, stream);
    this.cursor.advance(id, stream, piece.length);
    const data = piece.toString("base64");
    return this.frames.send({
      type: "output",
      attempt: id,
      index,
      name,
      stream,
      offset,
      data,
      cursor: `${this.cursor}`,
    });
  }

  private warn(message: string): Promise<void> {
    return this.frames.send({ type: "warning", message });
  }
}
