import type { Cancel, Clock } from "../../model/base/host.ts";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2_000;

/** One try, which never rejects. Says whether the work is done. */
type Try = (earlierTries: number) => Promise<boolean>;

interface WorkItem {
  run: Try;
  user: string;
  tries: number;
}

/** Requests that are repeated until they are settled, a few at a time. Users take turns, and one that pauses leaves its turn to others. */
export class WorkQueue {
  /** A queue for each user. One that has had its turn goes to the back. */
  private readonly waiting = new Map<string, Set<WorkItem>>();
  private readonly pauses = new Set<Cancel>();
  private active = 0;
  private closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly mostAtOnce: number,
  ) {}

  /** Some have to wait for their turn. */
  get busy(): boolean {
    return this.waiting.size > 0;
  }

  /** Work that belongs to no user shares one queue. */
  add(run: Try, user = "", tries = 0): void {
    if (this.closed) return;
    this.waiting.set(user, (this.waiting.get(user) ?? new Set<WorkItem>()).add({ run, user, tries }));
    if (this.active < this.mostAtOnce) void this.work();
  }

  /** What is dropped here is ordered again on the next connection, if it is still wanted. */
  close(): void {
    this.closed = true;
    this.waiting.clear();
    for (const cancel of this.pauses) cancel();
  }

  private next(): WorkItem | undefined {
    for (const [user, queue] of this.waiting) {
      const [item] = queue;
      queue.delete(item as WorkItem);
      this.waiting.delete(user);
      if (queue.size > 0) this.waiting.set(user, queue);
      return item;
    }
    return undefined;
  }

  private async work(): Promise<void> {
    this.active++;
    for (let item = this.next(); item; item = this.next()) {
      const { run, user, tries } = item;
      if ((await run(tries)) || this.closed) continue;
      const cancel = this.clock.after(Math.min(FIRST_PAUSE_MS * 2 ** tries, LONGEST_PAUSE_MS), () => {
        this.pauses.delete(cancel);
        this.add(run, user, tries + 1);
      });
      this.pauses.add(cancel);
    }
    this.active--;
  }
}
