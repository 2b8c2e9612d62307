import type { Socket } from "node:net";
import type { SessionRequest, StdinSpec } from "../../../model/job/session-spec.ts";
import type { ProcessExit } from "../../../platform/streams/channel.ts";
import type { StopSignal } from "../control/host.ts";
import { refuseSession } from "./attachment.ts";
import { Console, type InteractiveTask } from "./console.ts";
import type { ExecTarget } from "./exec-session.ts";
import { ATTEMPT_ENDED, ExecSessions, type ExecShare } from "./exec-sessions.ts";
import type { Stdio } from "./stdio.ts";

/** One attempt's console and exec sessions. Nothing is allocated until a client asks for one. */
export class Sessions {
  /** Undefined until the first exec session. */
  execs: ExecSessions | undefined;

  private target: ExecTarget | undefined;
  private console: Console | undefined;
  private stopping = false;
  private closed = false;

  constructor(
    private readonly graceMs: number,
    private readonly share: ExecShare,
  ) {}

  /** The streams of the attempt's own program, if a client can attach to it. */
  get stdio(): Stdio | undefined {
    return this.console?.stdio;
  }

  get problem(): string | undefined {
    return this.console?.problem;
  }

  openConsole(spec: StdinSpec, task: InteractiveTask): void {
    this.console = new Console(spec, task, async () => this.target?.reader());
  }

  open(target: ExecTarget): void {
    this.target = target;
    this.execs?.open(target);
  }

  connect(request: Exclude<SessionRequest, { type: "port" }>, socket: Socket, sessionId?: string): void {
    if (this.closed) refuseSession(socket, ATTEMPT_ENDED);
    else if (request.type === "exec") this.ensureExecs().admit({ ...request, sessionId }, socket);
    else if (this.console) this.console.attach(socket, sessionId);
    else refuseSession(socket, "the task takes no input; `berth exec -it` starts a process in it that does");
  }

  kill(sessionId: string): void {
    this.execs?.kill(sessionId);
    this.console?.kill(sessionId);
  }

  stop(signal: StopSignal): void {
    this.stopping = true;
    this.execs?.stop(signal);
  }

  /**
   * Call this when the attempt's own program is gone. Exec sessions that were told to stop with it keep their grace.
   */
  close(exit: ProcessExit, empty: () => void): void {
    this.closed = true;
    if (!this.stopping) this.execs?.stop("SIGKILL");
    const finish = (): void => {
      this.console?.finish(exit);
      empty();
    };
    if (this.execs) void this.execs.close().then(finish);
    else finish();
  }

  private ensureExecs(): ExecSessions {
    this.execs ??= new ExecSessions(this.graceMs, this.target, this.share);
    return this.execs;
  }
}
