import type { Cancel, Clock, Link } from "../../model/host.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { FromLauncher, LocalExit, LocalStart } from "./messages.ts";

/** An exit says when its attempt started, so a task that ends within this time costs the server one report, not two. */
const START_REPORT_DELAY_MS = 25;

/** Batches what has happened since a snapshot. */
export class Reporter {
  private readonly link: Link<FromLauncher>;
  private readonly clock: Clock;
  private readonly started = new Map<AttemptId, { start: LocalStart; dueAtMs: number }>();
  private exited: LocalExit[] = [];
  private cancelStarts: Cancel | undefined;
  private cancelExits: Cancel | undefined;

  constructor(link: Link<FromLauncher>, clock: Clock) {
    this.link = link;
    this.clock = clock;
  }

  start(start: LocalStart): void {
    this.started.set(start.attempt, { start, dueAtMs: this.clock.monotonicMs() + START_REPORT_DELAY_MS });
    this.cancelStarts ??= this.clock.after(START_REPORT_DELAY_MS, () => this.sendStarts());
  }

  exit(exit: LocalExit): void {
    this.started.delete(exit.attempt);
    this.exited.push(exit);
    this.cancelExits ??= this.clock.after(0, () => this.sendExits());
  }

  close(): void {
    this.cancelStarts?.();
    this.cancelExits?.();
  }

  private sendStarts(): void {
    const nowMs = this.clock.monotonicMs();
    const started: LocalStart[] = [];
    this.cancelStarts = undefined;
    for (const { start, dueAtMs } of this.started.values()) {
      if (dueAtMs > nowMs) {
        this.cancelStarts = this.clock.after(Math.ceil(dueAtMs - nowMs), () => this.sendStarts());
        break;
      }
      started.push(start);
      this.started.delete(start.attempt);
    }
    if (started.length > 0) this.link.send({ type: "report", started, exited: [] });
  }

  private sendExits(): void {
    this.cancelExits = undefined;
    this.link.send({ type: "report", started: [], exited: this.exited });
    this.exited = [];
  }
}
