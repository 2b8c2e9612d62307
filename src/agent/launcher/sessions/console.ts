import type { Socket } from "node:net";
import type { Cancel } from "../../../model/host.ts";
import { formatDuration } from "../../../model/quantities.ts";
import type { StdinSpec } from "../../../model/session-spec.ts";
import type { ProcessExit } from "../../../platform/channel.ts";
import { systemClock } from "../../../platform/clock.ts";
import type { Running } from "../host.ts";
import type { Account } from "../processes/accounts.ts";
import type { SpawnWatcher } from "../processes/spawner.ts";
import { Conduit } from "./conduit.ts";
import { Pipes, type Stdio, Terminal } from "./stdio.ts";

/** Long enough for a failover or an upgrade of the agent, and short enough not to be missed by the queue. */
const PATIENCE_MS = 120_000;

export interface Attended extends Running {
  account: Account | null;
  stopGraceMs: number;
  /** Keeps what appears on a terminal. */
  output: SpawnWatcher["output"];
}

/** The input or terminal of a task's own program. It outlasts a broken connection, but not for ever. */
export class Console {
  readonly stdio: Stdio;
  /** Set if it has ended the task. */
  problem: string | undefined;

  private readonly task: Attended;
  private readonly patienceMs: number;
  private readonly conduit: Conduit;
  private cancelWait: Cancel | undefined;
  private cancelKill: Cancel | undefined;

  constructor({ terminal, patienceMs = PATIENCE_MS }: StdinSpec, task: Attended) {
    this.task = task;
    this.patienceMs = patienceMs;
    const show: SpawnWatcher["output"] = (stream, chunk) => {
      task.output(stream, chunk);
      this.conduit.output(stream, chunk);
    };
    this.stdio = terminal ? new Terminal(terminal, task.account, show) : new Pipes(task.account);
    this.conduit = new Conduit(this.stdio, {
      signalled: (signal) => signal === "SIGHUP" && terminal && this.hangUp("its terminal was closed"),
      deserted: () => this.wait(),
    });
    this.wait();
  }

  attach(socket: Socket): void {
    this.cancelWait?.();
    this.conduit.attach(socket);
  }

  finish(exit: ProcessExit): void {
    this.cancelWait?.();
    this.cancelKill?.();
    this.conduit.finish(exit);
  }

  private wait(): void {
    this.stdio.hold(true);
    this.cancelWait = systemClock.after(this.patienceMs, () => this.giveUp());
  }

  private giveUp(): void {
    const { input, isTerminal } = this.stdio;
    const waited = formatDuration(this.patienceMs);
    if (isTerminal) {
      this.hangUp(`nobody was at its terminal for ${waited}`);
    } else if (this.conduit.inputBytes === 0) {
      input.end();
    } else if (!input.writableEnded) {
      // An end of file would let it take part of its input for the whole.
      this.problem = `it was killed because its input was cut short, and the sender did not return within ${waited}`;
      this.task.signal("SIGKILL");
    }
  }

  private hangUp(problem: string): void {
    if (this.problem) return;
    this.problem = problem;
    this.cancelKill = systemClock.after(this.task.stopGraceMs, () => this.task.signal("SIGKILL"));
    this.task.signal("SIGTERM");
    this.stdio.close();
  }
}
