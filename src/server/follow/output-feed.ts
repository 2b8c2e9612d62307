import { setTimeout as sleep } from "node:timers/promises";
import type { AttemptId } from "../../model/base/ids.ts";
import { describeMissing } from "../../model/base/results.ts";
import type { FollowFrame } from "../../model/wire/api.ts";
import { attemptView } from "../../model/wire/record-views.ts";
import type { FrameStream } from "../api/frame-stream.ts";
import type { AttemptSource, FollowedAttempt } from "./attempt-source.ts";
import { type Follower, StreamReader } from "./stream-reader.ts";

const STREAMS = ["stdout", "stderr"] as const;

/** A follower keeps them until its reader has taken them, so a user with many followers gets fewer at a time. */
const ATTEMPTS_PER_READ = { usual: 200, crowded: 2 };

/** A task that ends sooner than this brings its output with its exit, and costs no connection. */
const SHORT_TASK_MS = 100;

/** How many running attempts one follower watches. The output of the others comes as they end. */
const MAX_TAILS = 32;

/** How many running attempts are asked for what they have so far, or told that a reader awaits them. */
const MAX_ASKED = 1_000;

const REDIAL_MS = { first: 250, most: 5_000 };
const AWAITED_EVERY_MS = 3_000;

/** One follower's output. While an attempt runs its bytes come from its node, and afterwards from the store. */
export class OutputFeed {
  /** The attempts being read from their nodes. One leaves only when all its output has been sent. */
  private readonly tails = new Map<AttemptId, AbortController>();
  private readonly frames: FrameStream<FollowFrame>;

  constructor(
    private readonly follower: Follower,
    private readonly source: AttemptSource,
  ) {
    const { frames, paces } = follower;
    this.frames = frames;
    frames.signal.addEventListener("abort", () => {
      for (const tail of this.tails.values()) tail.abort();
    });
    if (paces) void this.keepAwaiting();
  }

  /** The store has the rest of this attempt's output, so its node is no longer waited for. */
  attemptEnded(id: AttemptId): void {
    this.tails.get(id)?.abort();
  }

  async sendEnded(): Promise<void> {
    const { context, user, cursor } = this.follower;
    for (let full = true; full; ) {
      const release = context.followLimits.unsent.tryTake(user, ATTEMPTS_PER_READ.usual);
      const limit = ATTEMPTS_PER_READ[release ? "usual" : "crowded"];
      try {
        const attempts = await this.source.ended(cursor.afterSeq, limit);
        full = attempts.length === limit;
        for (const attempt of attempts) await this.sendEnd(attempt);
      } finally {
        release?.();
      }
    }
  }

  /** Starts to pass on the output of attempts that have lasted. Says whether others are still too young. */
  async tailRunning(): Promise<boolean> {
    const { context, user } = this.follower;
    if (this.tails.size >= MAX_TAILS) return false;
    const untailed = (await this.source.live(MAX_TAILS)).filter(({ id }) => !this.tails.has(id));
    const lasting = untailed.filter(({ placedAtMs }) => this.follower.leader.nowMs() - placedAtMs >= SHORT_TASK_MS);
    for (const attempt of lasting.slice(0, MAX_TAILS - this.tails.size)) {
      if (this.tails.size > 0 && !context.followLimits.watched.canTake(user)) return false;
      const signal = this.addTail(attempt.id);
      signal.addEventListener("abort", context.followLimits.watched.lend(user, 1));
      for (const stream of STREAMS) void this.tail(new StreamReader(this.follower, attempt, stream), signal);
    }
    return lasting.length < untailed.length;
  }

  /** Sends what running attempts have printed so far. */
  async sendRunning(): Promise<void> {
    const live = await this.source.live(MAX_ASKED + 1);
    const silent = new Set<string>();
    for (const attempt of live.slice(0, MAX_ASKED)) {
      const signal = this.addTail(attempt.id);
      for (const stream of STREAMS) {
        if (silent.has(attempt.node)) continue;
        if ((await new StreamReader(this.follower, attempt, stream).sendSoFar(signal)) || signal.aborted) continue;
        silent.add(attempt.node);
        await this.lose(`node ${attempt.node} cannot be reached, so the output of its running tasks is missing`);
      }
    }
    if (live.length > MAX_ASKED) await this.lose(`only the oldest ${MAX_ASKED} running tasks are shown`);
  }

  private async sendEnd(attempt: FollowedAttempt): Promise<void> {
    const { cursor } = this.follower;
    this.attemptEnded(attempt.id);
    this.tails.delete(attempt.id);
    if (!attempt.unaccepted) await this.sendWhole(attempt);
    cursor.complete(attempt.id, attempt.endedSeq as number);
    if (attempt.unaccepted) return;
    const { index, name } = attempt;
    await this.frames.send({ type: "attempt", index, name, attempt: attemptView(attempt), cursor: `${cursor}` });
  }

  private async sendWhole(attempt: FollowedAttempt): Promise<void> {
    for (const stream of STREAMS) {
      if (attempt[stream] || attempt.missing) await new StreamReader(this.follower, attempt, stream).sendRest();
    }
    const unreported = attempt.startedAtMs !== null && attempt.missing?.find(({ part }) => part === "all");
    if (!unreported) return;
    const message = `attempt ${attempt.id} of task ${attempt.name ?? attempt.index}: ${describeMissing(unreported, attempt.node)}`;
    await this.frames.send({ type: "warning", message });
  }

  private addTail(id: AttemptId): AbortSignal {
    this.frames.signal.throwIfAborted();
    const tail = new AbortController();
    this.tails.set(id, tail);
    return tail.signal;
  }

  /** A stream that stops does not show that its attempt has: the agent may have restarted, or not know it yet. */
  private async tail(reader: StreamReader, signal: AbortSignal): Promise<void> {
    for (let pauseMs = REDIAL_MS.first; !signal.aborted; ) {
      const from = reader.offset;
      // An attempt that waits for its uploads has nothing more to say, for as long as those take.
      const isQuiet = (await reader.relay(true, signal)) && reader.offset === from;
      await sleep(isQuiet ? pauseMs : REDIAL_MS.first, undefined, { signal }).catch(() => {});
      pauseMs = isQuiet ? Math.min(2 * pauseMs, REDIAL_MS.most) : REDIAL_MS.first;
    }
  }

  /** Also for attempts that it has yet to come to, and however long the reader keeps it waiting. */
  private async keepAwaiting(): Promise<void> {
    const { signal } = this.frames;
    for (;;) {
      await sleep(AWAITED_EVERY_MS, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      const byNode = new Map<string, AttemptId[]>();
      for (const { id, node } of await this.source.live(MAX_ASKED).catch(() => []))
        byNode.set(node, [...(byNode.get(node) ?? []), id]);
      for (const [node, attempts] of byNode) this.follower.leader.requestStream(node, { type: "awaited", attempts });
    }
  }

  private lose(message: string): Promise<void> {
    return this.frames.send({ type: "warning", message, incomplete: true });
  }
}
