import type { Cancel, Clock } from "../model/host.ts";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2_000;

/** One try, which never rejects. Says whether the errand is done. */
type Try = (earlierTries: number) => Promise<boolean>;

/** Requests that are repeated until they are settled, a few at a time. One that pauses leaves its turn to others. */
export class Errands {
  private readonly waiting: { run: Try; tries: number }[] = [];
  private readonly pauses = new Set<Cancel>();
  private active = 0;
  private closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly mostAtOnce: number,
  ) {}

  /** Some have to wait for their turn. */
  get busy(): boolean {
    return this.waiting.length > 0;
  }

  add(run: Try, tries = 0): void {
    if (this.closed) return;
    this.waiting.push({ run, tries });
    if (this.active < this.mostAtOnce) void this.work();
  }

  /** What is dropped here is ordered again on the next connection, if it is still wanted. */
  close(): void {
    this.closed = true;
    this.waiting.length = 0;
    for (const cancel of this.pauses) cancel();
  }

  private async work(): Promise<void> {
    this.active++;
    for (let errand = this.waiting.shift(); errand; errand = this.waiting.shift()) {
      const { run, tries } = errand;
      if ((await run(tries)) || this.closed) continue;
      const cancel = this.clock.after(Math.min(FIRST_PAUSE_MS * 2 ** tries, LONGEST_PAUSE_MS), () => {
        this.pauses.delete(cancel);
        this.add(run, tries + 1);
      });
      this.pauses.add(cancel);
    }
    this.active--;
  }
}
