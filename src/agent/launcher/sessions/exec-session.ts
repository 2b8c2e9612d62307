import type { Socket } from "node:net";
import type { Cancel } from "../../../model/base/host.ts";
import type { ExecRequest } from "../../../model/job/session-spec.ts";
import { systemClock } from "../../../platform/clock.ts";
import { describeError } from "../../../platform/errors.ts";
import type { ProcessExit } from "../../../platform/streams/channel.ts";
import type { SessionHeader } from "../../ipc/messages.ts";
import type { Account } from "../../os/accounts.ts";
import { exitCodeOfSignal } from "../../os/proc.ts";
import type { StopSignal } from "../control/host.ts";
import type { OutputSource } from "../output/turns.ts";
import type { StdinReader } from "../processes/activity.ts";
import { describeKilled } from "../processes/leftovers.ts";
import type { SpawnWatcher } from "../processes/spawner.ts";
import type { Tree } from "../processes/trees.ts";
import { Unstartable } from "../processes/unstartable.ts";
import { Attachment } from "./attachment.ts";
import { Pipes, type Stdio, Terminal } from "./stdio.ts";

const CANNOT_RUN = 126;

export type ExecSessionRequest = ExecRequest & Pick<SessionHeader, "sessionId">;

export interface ExecProcess {
  /** Absent in a container. */
  tree?: Tree | undefined;
  /** Signals its whole tree. */
  stop(signal: StopSignal): void;
  /** Absent in a container, all of whose processes are warned together. */
  warn?(signal: string): boolean;
  members(isOtherUser: (uid: number) => boolean): number[];
  /** As `kill` would, with no intent to end it. */
  send(signal: NodeJS.Signals): void;
  /** The exit code, once its whole tree is gone. Rejects if it never started. */
  gone: Promise<number>;
}

/** Where an attempt's exec sessions run: beside its program on the node, or in its container. */
export interface ExecTarget {
  account: Account | null;
  start(request: ExecRequest, stdio: Stdio): ExecProcess;
  /** The attempt's own program, if it runs and can be seen. */
  reader(): Promise<StdinReader | undefined>;
}

/** An extra process in an attempt, as `berth exec` starts. It lasts no longer than its client's connection. */
export class ExecSession {
  readonly gone: Promise<void>;
  readonly sessionId: string | undefined;
  /** Undefined once it is gone, or if it never started. */
  process: ExecProcess | undefined;

  private readonly stdio: Stdio;
  private readonly attachment: Attachment;
  private cancelKill: Cancel | undefined;

  constructor(
    request: ExecSessionRequest,
    socket: Socket,
    target: ExecTarget,
    private readonly graceMs: number,
    noteOutput: (source: OutputSource, bytes: number) => void,
  ) {
    const output: SpawnWatcher["output"] = (stream, chunk) => {
      this.attachment.output(stream, chunk);
      noteOutput(this.attachment, chunk.length);
    };
    const { terminal, stdin } = request;
    this.sessionId = request.sessionId;
    this.stdio = terminal ? new Terminal(terminal, target.account, output) : new Pipes(target.account, output);
    if (!terminal && !stdin) this.stdio.input.end();
    this.attachment = new Attachment(this.stdio, {
      signalled: (signal) => this.process?.send(signal),
      detached: () => this.detach(),
    });
    this.attachment.attach(socket);
    this.gone = this.run(request, target).then((exit) => {
      this.cancelKill?.();
      this.process = undefined;
      this.attachment.finish(exit);
    });
  }

  stop(signal: StopSignal): void {
    this.process?.stop(signal);
  }

  private async run(request: ExecRequest, target: ExecTarget): Promise<ProcessExit> {
    try {
      this.process = target.start(request, this.stdio);
      const exitCode = await this.process.gone;
      if (exitCode === exitCodeOfSignal("SIGKILL")) return { exitCode, message: "it was killed" };
      return { exitCode, message: describeKilled(exitCode, this.process.tree?.leftovers?.killed) };
    } catch (error) {
      if (error instanceof Unstartable) return { exitCode: error.exitCode ?? CANNOT_RUN, message: error.message };
      return { exitCode: CANNOT_RUN, message: `it could not be started: ${describeError(error)}` };
    }
  }

  private detach(): void {
    this.stop("SIGTERM");
    this.cancelKill = systemClock.after(this.graceMs, () => this.stop("SIGKILL"));
    if (this.stdio.isTerminal) this.stdio.close();
    else this.attachment.discardOutput();
  }
}
