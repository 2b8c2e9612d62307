import type { Cancel, Clock, Link } from "../../../model/base/host.ts";
import type { AttemptId } from "../../../model/base/ids.ts";
import { roughLength } from "../../../model/base/rough-length.ts";
import type { FromLauncher, LocalExit, LocalReport, LocalStart } from "../../ipc/messages.ts";

/** An exit says when its attempt started, so a task that ends within this time costs the server one report, not two. */
const START_REPORT_DELAY_MS = 25;

/** A message is closed once it holds this many bytes of exits. */
const MESSAGE_BYTES = 1024 * 1024;

/** Batches what has happened since a snapshot. */
export class Reporter {
  private readonly started = new Map<AttemptId, { start: LocalStart; dueAtMs: number }>();
  private exited: LocalExit[] = [];
  private cancelStarts: Cancel | undefined;
  private cancelExits: Cancel | undefined;

  constructor(
    private readonly link: Link<FromLauncher>,
    private readonly clock: Clock,
  ) {}

  snapshot(serial: number, { started, exited }: LocalReport, nowMs: number): void {
    this.exited = exited;
    const first = this.takeExits();
    const later = this.exited.map(({ attempt, startedAtMs }) => ({ attempt, startedAtMs: startedAtMs ?? nowMs }));
    this.link.send({ type: "snapshot", serial, started: [...started, ...later], exited: first });
    if (later.length > 0) this.sendExits();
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
    while (this.exited.length > 0) this.link.send({ type: "report", started: [], exited: this.takeExits() });
  }

  private takeExits(): LocalExit[] {
    let count = 0;
    for (let bytes = 0; count < this.exited.length && bytes < MESSAGE_BYTES; )
      bytes += roughLength(this.exited[count++]);
    return this.exited.splice(0, count);
  }
}
