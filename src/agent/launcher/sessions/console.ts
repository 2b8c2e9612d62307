import type { Socket } from "node:net";
import type { Cancel } from "../../../model/base/host.ts";
import { formatDuration } from "../../../model/base/quantities.ts";
import type { StdinSpec } from "../../../model/job/session-spec.ts";
import { systemClock } from "../../../platform/clock.ts";
import type { ProcessExit } from "../../../platform/streams/channel.ts";
import type { Account } from "../../os/accounts.ts";
import type { Running } from "../control/host.ts";
import { InputWait, type StdinReader } from "../processes/activity.ts";
import type { SpawnWatcher } from "../processes/spawner.ts";
import { Attachment } from "./attachment.ts";
import { Pipes, type Stdio, Terminal } from "./stdio.ts";

/**
 * How long a console waits for its client to return: enough for a failover or an upgrade of the agent, yet short enough
 * not to hold up the queue.
 */
const REATTACH_MS = 120_000;

/**
 * A task whose sender is gone is checked this many times within that, and is killed if it waits for input each time.
 */
const WAITING_CHECKS = 8;
const SHORTEST_CHECK_MS = 100;

export interface InteractiveTask extends Running {
  account: Account | null;
  stopGraceMs: number;
  /** Keeps what appears on a terminal. */
  output: SpawnWatcher["output"];
}

/** The input or terminal of a task's own program. It outlasts a broken connection. */
export class Console {
  readonly stdio: Stdio;
  /** Set if it has ended the task. */
  problem: string | undefined;

  private readonly reattachMs: number;
  private readonly attachment: Attachment;
  private sessionId: string | undefined;
  private cancelWait: Cancel | undefined;
  private cancelKill: Cancel | undefined;

  constructor(
    { terminal, patienceMs = REATTACH_MS }: StdinSpec,
    private readonly task: InteractiveTask,
    private readonly findReader: () => Promise<StdinReader | undefined>,
  ) {
    this.reattachMs = patienceMs;
    const show: SpawnWatcher["output"] = (stream, chunk) => {
      task.output(stream, chunk);
      this.attachment.output(stream, chunk);
    };
    this.stdio = terminal ? new Terminal(terminal, task.account, show) : new Pipes(task.account);
    this.attachment = new Attachment(this.stdio, {
      signalled: (signal) => signal === "SIGHUP" && terminal && this.hangUp("its terminal was closed"),
      detached: () => this.wait(),
    });
    this.wait();
  }

  attach(socket: Socket, sessionId?: string): void {
    this.cancelWait?.();
    this.sessionId = sessionId;
    this.attachment.attach(socket);
  }

  /** A task on a terminal is that session's shell. One that only reads its input is a job like any other, and runs on. */
  kill(sessionId: string): void {
    if (sessionId !== this.sessionId || !this.stdio.isTerminal) return;
    this.problem ??= "it was killed because the token with which its terminal was opened has ended";
    this.task.signal("SIGKILL");
  }

  finish(exit: ProcessExit): void {
    this.cancelWait?.();
    this.cancelKill?.();
    this.attachment.finish(exit);
  }

  private wait(): void {
    this.stdio.setPaused(true);
    const problem = `nobody was at its terminal for ${formatDuration(this.reattachMs)}`;
    this.cancelWait = this.stdio.isTerminal
      ? systemClock.after(this.reattachMs, () => this.hangUp(problem))
      : this.watchForInputWait();
  }

  /**
   * Only the sender ever ends the input, since an end of file would let the task take a part, or nothing, for the whole.
   * So a task that does not read runs on, and one that has done nothing but wait for input is killed.
   */
  private watchForInputWait(): Cancel {
    const inputWait = new InputWait();
    let waitingChecks = 0;
    let cancelled = false;
    const check = async (): Promise<void> => {
      if (this.stdio.input.writableEnded) return;
      const reader = await this.findReader();
      if (cancelled) return;
      waitingChecks = reader && inputWait.check(reader, this.attachment.inputBytes > 0) ? waitingChecks + 1 : 0;
      if (waitingChecks < WAITING_CHECKS) cancelCheck = checkLater();
      else this.killForLackOfInput();
    };
    const intervalMs = Math.max(this.reattachMs / WAITING_CHECKS, SHORTEST_CHECK_MS);
    const checkLater = (): Cancel => systemClock.after(intervalMs, () => void check());
    let cancelCheck = checkLater();
    return () => {
      cancelled = true;
      cancelCheck();
    };
  }

  private killForLackOfInput(): void {
    const cause = this.attachment.inputBytes > 0 ? "its input was cut short" : "it waited for input that never came";
    this.problem = `it was killed because ${cause}, and the sender did not return within ${formatDuration(this.reattachMs)}`;
    this.task.signal("SIGKILL");
  }

  private hangUp(problem: string): void {
    if (this.problem) return;
    this.problem = problem;
    this.cancelKill = systemClock.after(this.task.stopGraceMs, () => this.task.signal("SIGKILL"));
    this.task.signal("SIGTERM");
    this.stdio.close();
  }
}
