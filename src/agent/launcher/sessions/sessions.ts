import type { Socket } from "node:net";
import type { Cancel } from "../../../model/base/host.ts";
import type { SessionRequest, StdinSpec } from "../../../model/job/session-spec.ts";
import { describeError } from "../../../platform/errors.ts";
import type { ProcessExit } from "../../../platform/streams/channel.ts";
import type { StopSignal } from "../control/host.ts";
import type { OutputSource } from "../output/turns.ts";
import { refuseSession } from "./attachment.ts";
import { Console, type InteractiveTask } from "./console.ts";
import { ExecSession, type ExecSessionRequest, type ExecTarget } from "./exec-session.ts";

/** Each session holds several of the launcher's descriptors, which all tasks of the node share. */
const MOST_EXEC_SESSIONS = 1_024;

export const ATTEMPT_ENDED = "the task has ended";

const TASK_IS_FULL = `the task already has ${MOST_EXEC_SESSIONS} further processes`;
const NODE_IS_FULL = "you have as many further processes on this node as one user may; end some first";

/** What an attempt's exec sessions take from their user's share of the node. */
interface ExecShare {
  /** Takes one of the user's slots for sessions, if they have any left. */
  takeSlot(): Cancel | undefined;
  noteOutput(source: OutputSource, bytes: number): void;
}

/** One attempt's console and exec sessions. */
export class Sessions {
  readonly execs = new Set<ExecSession>();
  console: Console | undefined;

  /** Exec sessions that arrive while an attempt's files or image are being fetched wait for `open`. */
  private readonly pending: { request: ExecSessionRequest; socket: Socket; release: Cancel }[] = [];
  private target: ExecTarget | undefined;
  private stopping = false;
  private closed = false;

  constructor(
    private readonly graceMs: number,
    private readonly share: ExecShare,
  ) {}

  openConsole(spec: StdinSpec, task: InteractiveTask): void {
    this.console = new Console(spec, task, async () => this.target?.reader());
  }

  open(target: ExecTarget): void {
    this.target = target;
    for (const { request, socket } of this.takePending()) this.admit(request, socket);
  }

  connect(request: Exclude<SessionRequest, { type: "port" }>, socket: Socket, sessionId?: string): void {
    if (this.closed) refuseSession(socket, ATTEMPT_ENDED);
    else if (request.type === "exec") this.admit({ ...request, sessionId }, socket);
    else if (this.console) this.console.attach(socket, sessionId);
    else refuseSession(socket, "the task takes no input; `berth exec -it` starts a process in it that does");
  }

  kill(sessionId: string): void {
    for (const { request, socket } of this.pending) if (request.sessionId === sessionId) socket.destroy();
    for (const session of this.execs) if (session.sessionId === sessionId) session.stop("SIGKILL");
    this.console?.kill(sessionId);
  }

  stop(signal: StopSignal): void {
    this.stopping = true;
    for (const session of this.execs) session.stop(signal);
  }

  /** Whether any exec session listens. */
  warn(signal: string): boolean {
    return [...this.execs].filter((session) => session.process?.warn?.(signal)).length > 0;
  }

  /** Call this when the attempt's own program is gone. Exec sessions that were told to stop with it keep their grace. */
  close(exit: ProcessExit, empty: () => void): void {
    this.closed = true;
    if (!this.stopping) this.stop("SIGKILL");
    for (const { socket } of this.takePending()) refuseSession(socket, ATTEMPT_ENDED);
    const finish = (): void => {
      this.console?.finish(exit);
      empty();
    };
    if (this.execs.size === 0) finish();
    else void Promise.all([...this.execs].map((session) => session.gone)).then(finish);
  }

  private admit(request: ExecSessionRequest, socket: Socket): void {
    const isFull = this.execs.size + this.pending.length >= MOST_EXEC_SESSIONS;
    const release = isFull ? undefined : this.share.takeSlot();
    if (!release) refuseSession(socket, isFull ? TASK_IS_FULL : NODE_IS_FULL);
    else if (this.target) this.start(request, socket, this.target, release);
    else this.pending.push({ request, socket, release });
  }

  private start(request: ExecSessionRequest, socket: Socket, target: ExecTarget, release: Cancel): void {
    try {
      const session = new ExecSession(request, socket, target, this.graceMs, this.share.noteOutput);
      this.execs.add(session);
      void session.gone.then(() => this.execs.delete(session)).then(release);
    } catch (error) {
      release();
      refuseSession(socket, describeError(error));
    }
  }

  private takePending(): Sessions["pending"] {
    for (const { release } of this.pending) release();
    return this.pending.splice(0).filter(({ socket }) => !socket.destroyed);
  }
}
