import { FairQueue } from "../collections/fair-queue.ts";
import type { AgendaItem } from "./live/controller.ts";
import { Job } from "./live/job.ts";
import { Throttle } from "./throttle.ts";

export function jobOf(item: AgendaItem): Job {
  return item instanceof Job ? item : item.job;
}

/**
 * The work that the core does for users between their requests: steps that have been woken, jobs whose time has come, and
 * jobs that have yet to follow another's end or suspension. None of it is stored, since loading wakes whatever may have
 * something to do.
 */
export class Agenda {
  readonly throttle: Throttle;
  /** The applications about which the store is to be asked before the next batch, and the items that wait for that. */
  appsToRecall = new Map<string, { user: string; id: string }>();
  readonly awaitingPast = new Set<AgendaItem>();
  private readonly queue = new FairQueue<AgendaItem>();

  constructor(fuelPerMs?: number) {
    this.throttle = new Throttle(fuelPerMs);
  }

  /** When some item can next have its turn. It may be in the past. */
  get readyAtMs(): number {
    return this.appsToRecall.size > 0 ? 0 : this.throttle.readyAtMs(this.queue.users());
  }

  /** Puts an item on the agenda. That is always harmless. */
  wake(item: AgendaItem): void {
    if (!item.woken) this.queue.push(jobOf(item).record.user, item);
    item.woken = true;
  }

  /** The same, but ahead of their owners' other work, which may be slow. */
  wakeFirst(jobs: readonly Job[]): void {
    for (const job of jobs.toReversed()) {
      if (!job.woken) this.queue.unshift(job.record.user, job);
      job.woken = true;
    }
  }

  /** Gives each user a turn. First comes what asked the store something, while the answer holds. */
  *turns(nowMs: number): Generator<AgendaItem> {
    const { queue, throttle } = this;
    const answered = [...this.awaitingPast];
    this.awaitingPast.clear();
    yield* answered;
    for (const user of queue.users()) {
      for (const item of queue.take(user, () => throttle.fuelLeft(user, nowMs) > 0)) {
        item.woken = false;
        yield item;
      }
    }
    queue.rotate(throttle.endBatch(nowMs));
  }
}
