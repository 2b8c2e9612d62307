import type { Cancel } from "../../../model/base/host.ts";
import type { AttemptId } from "../../../model/base/ids.ts";
import { INLINE_OUTPUT_BYTES } from "../../../model/base/limits.ts";
import { roughLength } from "../../../model/base/rough-length.ts";
import type { Payload } from "../../../model/job/spec.ts";
import { launchLength } from "../../../model/submission/launch-size.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import { describeError } from "../../../platform/errors.ts";
import { FairLimiter, limiterWithReserve } from "../../../platform/fairness/fair-limiter.ts";
import type { LauncherHost } from "./host.ts";

/** What the launcher keeps for one user's running tasks: their commands, variables, scripts and short output. */
const BYTES_PER_USER = 96 * 1024 * 1024;

/** Each task's probes and downloads are written out for the journal and for the agent, which keeps them too. */
const COPIES = 4;

/** Once a user's starts have taken this long, the launcher does its other work before that user's next start. */
const TURN_MS = { usual: 5, besideLightUser: 1 };

/** A start cannot be interrupted. After a large one, its user rests this many times as long as it took. */
const LARGE_START_BYTES = 256 * 1024;
const REST_FACTOR = 3;

export interface Starter {
  /** Calls `release` when the attempt has ended. */
  start(launch: Launch, release: Cancel): void;
  unstartable(attempt: AttemptId, message: string): void;
  /** The users whose starts wait for their share have changed. */
  heldBack(users: string[]): void;
}

interface Waiting {
  launch: Launch;
  /** Measured in its user's turn, since that is work too. */
  bytes?: number;
}

/** Two pipes and two files for its output, and what its job asks for besides. */
function descriptorsOf({ output, batch, stdin, container }: Payload): number {
  return 4 + (output === null ? 0 : 1) + (batch ? 1 : 0) + (stdin ? 4 : 0) + (container ? 4 : 0);
}

/** Throws if the task cannot be started. */
function memoryOf(launch: Launch): number {
  const { probes, downloads } = launch.payload;
  return launchLength(launch) + 2 * INLINE_OUTPUT_BYTES + COPIES * roughLength([probes, downloads]);
}

/**
 * Starts wait here while their user has had a turn, or holds a full share of the launcher's descriptors or memory.
 * The journal does not know them, so the server orders them again on its next connection.
 */
export class StartQueue {
  private readonly queues = new Map<string, Set<Waiting>>();
  private readonly waiting = new Map<AttemptId, Waiting>();
  private readonly descriptors: FairLimiter;
  private readonly memory = new FairLimiter({ perUser: BYTES_PER_USER });
  /** The tasks of an array share their payload, so it is charged once. */
  private readonly payloads = new Map<Payload, { tasks: number; release: Cancel }>();
  private readonly spentMs = new Map<string, number>();
  private readonly resting = new Set<string>();
  private readonly heldBack = new Set<string>();
  private cancelTurn: Cancel | undefined;

  constructor(
    private readonly host: Pick<LauncherHost, "clock" | "log" | "time" | "taskDescriptors">,
    private readonly starter: Starter,
  ) {
    this.descriptors = limiterWithReserve(host.taskDescriptors);
  }

  add(launch: Launch): void {
    const { user, attempt } = launch.order;
    const waiting = { launch };
    this.host.time.noteRequest(user);
    this.waiting.set(attempt, waiting);
    this.queues.set(user, (this.queues.get(user) ?? new Set()).add(waiting));
    this.advance(user);
  }

  find(attempt: AttemptId): Launch | undefined {
    return this.waiting.get(attempt)?.launch;
  }

  all(): Launch[] {
    return [...this.waiting.values()].map(({ launch }) => launch);
  }

  remove(attempt: AttemptId): boolean {
    const waiting = this.waiting.get(attempt);
    if (!waiting) return false;
    const { user } = waiting.launch.order;
    const queue = this.queues.get(user);
    if (queue?.delete(waiting) && queue.size === 0) {
      this.queues.delete(user);
      if (this.heldBack.delete(user)) this.starter.heldBack([...this.heldBack]);
    }
    return this.waiting.delete(attempt);
  }

  clear(): void {
    this.waiting.clear();
    this.queues.clear();
    this.heldBack.clear();
  }

  /** One start follows each rest, or the user's own output could use up all their time. */
  private advance(user: string, hasRested = false): void {
    const { clock, time } = this.host;
    const turnMs = TURN_MS[time.hasLightCompetitor(user) ? "besideLightUser" : "usual"];
    for (const waiting of this.queues.get(user) ?? []) {
      const spentMs = this.spentMs.get(user) ?? 0;
      if (spentMs >= turnMs || this.resting.has(user)) return;
      const restMs = hasRested && spentMs === 0 ? 0 : time.restMs(user);
      if (restMs > 0) return void this.rest(user, restMs);
      const beganMs = clock.monotonicMs();
      if (!this.tryStart(waiting)) return void this.holdBack(user);
      const tookMs = clock.monotonicMs() - beganMs;
      this.spentMs.set(user, spentMs + tookMs);
      time.charge(user, tookMs);
      if (
        tookMs > TURN_MS.usual &&
        roughLength(waiting.launch.payload) + (waiting.bytes ?? Infinity) > LARGE_START_BYTES
      )
        this.rest(user, REST_FACTOR * tookMs);
      this.nextTurn();
    }
  }

  /** False if it has to go on waiting. */
  private tryStart(waiting: Waiting): boolean {
    const { launch } = waiting;
    const { user, attempt } = launch.order;
    const { payload } = launch;
    try {
      waiting.bytes ??= memoryOf(launch);
    } catch (error) {
      this.remove(attempt);
      this.starter.unstartable(attempt, describeError(error));
      return true;
    }
    if (!this.descriptors.canTake(user, descriptorsOf(payload)) || !this.memory.canTake(user, waiting.bytes))
      return false;
    this.remove(attempt);
    this.starter.start(launch, this.charge(launch, waiting.bytes));
    return true;
  }

  private holdBack(user: string): void {
    if (this.heldBack.has(user)) return;
    this.host.log.warn({ user }, "starts wait: their user's tasks hold a full share of this node");
    this.starter.heldBack([...this.heldBack.add(user)]);
  }

  private charge({ order: { user }, payload }: Launch, bytes: number): Cancel {
    const own = [this.descriptors.lend(user, descriptorsOf(payload)), this.memory.lend(user, bytes)];
    const shared = this.payloads.get(payload) ?? { tasks: 0, release: this.memory.lend(user, roughLength(payload)) };
    this.payloads.set(payload, shared);
    shared.tasks++;
    return () => {
      for (const release of own) release();
      if (--shared.tasks === 0 && this.payloads.delete(payload)) shared.release();
      if (this.queues.size > 0) this.nextTurn();
    };
  }

  private rest(user: string, forMs: number): void {
    this.resting.add(user);
    this.host.clock.after(forMs, () => {
      this.resting.delete(user);
      this.advance(user, true);
    });
  }

  private nextTurn(): void {
    this.cancelTurn ??= this.host.clock.after(0, () => {
      this.cancelTurn = undefined;
      this.spentMs.clear();
      const users = [...this.queues.keys()].sort((a, b) => this.descriptors.heldBy(a) - this.descriptors.heldBy(b));
      for (const user of users) this.advance(user);
    });
  }
}
