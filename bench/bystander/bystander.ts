import { setMaxListeners } from "node:events";
import type { Berth, FollowOptions, JobView } from "../../src/client/index.ts";
import { until } from "../../test/support/until.ts";
import { verify } from "../benchmark.ts";

export const ACTS = ["submit", "follow", "read", "logs"] as const;
export type Act = (typeof ACTS)[number];

/** In milliseconds. */
export type Delays = Record<Act, number[]>;

export const ROUND_EVERY_MS = 60;
export const BYSTANDER = "bystander";

const TIME_LIMIT_MS = 600_000;
const GREETING = "still here\n";

export function noDelays(): Delays {
  return { submit: [], follow: [], read: [], logs: [] };
}

/** An ordinary user with one long task, who runs short jobs and looks at them. */
export class Bystander {
  /** Whatever went wrong for them, once for each time. */
  readonly losses: string[] = [];
  private readonly leaving = new AbortController();
  private readonly underWay = new Set<Promise<void>>();
  private longJob = 0;
  private rounds = 0;

  constructor(private readonly berth: Berth) {
    setMaxListeners(0, this.leaving.signal);
  }

  /** Starts the long task, and warms the daemons up with so many rounds. */
  async arrive(rounds: number): Promise<void> {
    const command = ["sh", "-c", `printf '${GREETING}'; exec sleep 600`];
    this.longJob = (await this.berth.submit({ command, timeLimitMs: TIME_LIMIT_MS })).job.id;
    await until(async () => (await this.output(this.longJob, { follow: false })).printed === GREETING);
    const inTurn = async (): Promise<void> => {
      while (this.rounds < rounds) await this.round(noDelays());
    };
    await Promise.all([inTurn(), inTurn(), inTurn(), inTurn()]);
  }

  /**
   * Begins rounds at a fixed pace while `work` lasts, and waits for the last. None waits for the one before: a server
   * that stalls would otherwise spoil a single sample, however long the stall.
   */
  async timeDuring(work: Promise<unknown>, delays: Delays): Promise<void> {
    const pace = setInterval(() => {
      const round: Promise<void> = this.round(delays)
        .catch((error: Error) => void (this.leaving.signal.aborted || this.losses.push(error.message)))
        .finally(() => this.underWay.delete(round));
      this.underWay.add(round);
    }, ROUND_EVERY_MS);
    const stop = (): void => clearInterval(pace);
    this.leaving.signal.addEventListener("abort", stop);
    await work.finally(stop);
    await Promise.all(this.underWay);
  }

  async checkLongTask(): Promise<void> {
    const [task] = await this.berth.tasks(this.longJob);
    if (task?.state !== "running" || task.attempts.length !== 1) this.losses.push("the long task was interrupted");
  }

  /** Rounds that are still under way count as lost. */
  leave(): void {
    if (this.leaving.signal.aborted) return;
    for (const _ of this.underWay) this.losses.push("a round did not end");
    this.leaving.abort();
  }

  private async round(delays: Delays): Promise<void> {
    // An act that fails counts with the time that it took, or a frozen server would leave only quick samples.
    const timed = <T>(act: Act, work: () => Promise<T>): Promise<T> => {
      const beganMs = performance.now();
      return work().finally(() => delays[act].push(performance.now() - beganMs));
    };
    const word = `round-${this.rounds++}`;
    const { job } = await timed("submit", () => this.berth.submit({ command: ["echo", word], timeLimitMs: 60_000 }));
    const { printed, ended } = await timed("follow", () => this.output(job.id, {}));
    verify(ended?.state === "succeeded", `a job ended as ${ended?.state}`);
    verify(printed === `${word}\n`, "a job's output was wrong");
    const [shown, listed] = await timed("read", () =>
      Promise.all([this.berth.job(job.id), this.berth.jobs({ user: BYSTANDER, before: job.id + 1, limit: 10 })]),
    );
    verify(shown.tasks[0]?.attempts.length === 1, "a job ran more than once");
    verify(listed[0]?.id === job.id, "a job was not listed");
    const logs = await timed("logs", () => this.output(this.longJob, { follow: false }));
    verify(logs.printed === GREETING, "the long task's output was wrong");
  }

  private async output(id: number, options: FollowOptions): Promise<{ printed: string; ended?: JobView }> {
    let printed = "";
    for await (const frame of this.berth.follow(id, { ...options, output: true, signal: this.leaving.signal })) {
      if (frame.type === "warning") throw new Error(frame.message);
      if (frame.type === "output") printed += Buffer.from(frame.data, "base64");
      if (frame.type === "end") return { printed, ended: frame.job };
    }
    return { printed };
  }
}
