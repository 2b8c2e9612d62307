import type { Socket } from "node:net";
import type { Cancel } from "../../../model/base/host.ts";
import { describeError } from "../../../platform/errors.ts";
import type { StopSignal } from "../control/host.ts";
import type { OutputSource } from "../output/turns.ts";
import { refuseSession } from "./attachment.ts";
import { ExecSession, type ExecSessionRequest, type ExecTarget } from "./exec-session.ts";

/** Each session holds several of the launcher's descriptors, which all tasks of the node share. */
const MOST_EXEC_SESSIONS = 1_024;

export const ATTEMPT_ENDED = "the task has ended";

const NODE_IS_FULL = "you have as many further processes on this node as one user may; end some first";

/** What an attempt's exec sessions take from their user's share of the node. */
export interface ExecShare {
  /** Takes one of the user's slots for sessions, if they have any left. */
  takeSlot(): Cancel | undefined;
  noteOutput(source: OutputSource, bytes: number): void;
}

/** The exec sessions of one attempt. */
export class ExecSessions {
  private readonly running = new Set<ExecSession>();
  private readonly pending = new Map<Socket, ExecSessionRequest>();
  private readonly pendingSlots: Cancel[] = [];

  constructor(
    private readonly graceMs: number,
    private target: ExecTarget | undefined,
    private readonly share: ExecShare,
  ) {}

  /** Sessions that arrive while an attempt's files or image are being fetched wait for this. */
  open(target: ExecTarget): void {
    this.target = target;
    for (const [socket, request] of this.takePending()) this.admit(request, socket);
  }

  admit(request: ExecSessionRequest, socket: Socket): void {
    const isFull = this.running.size + this.pending.size >= MOST_EXEC_SESSIONS;
    const release = isFull ? undefined : this.share.takeSlot();
    if (!release)
      refuseSession(socket, isFull ? `the task already has ${MOST_EXEC_SESSIONS} further processes` : NODE_IS_FULL);
    else if (this.target) this.start(request, socket, this.target, release);
    else {
      this.pending.set(socket, request);
      this.pendingSlots.push(release);
    }
  }

  private start(request: ExecSessionRequest, socket: Socket, target: ExecTarget, release: Cancel): void {
    try {
      const session = new ExecSession(request, socket, target, this.graceMs, this.share.noteOutput);
      this.running.add(session);
      void session.gone.then(() => this.running.delete(session)).then(release);
    } catch (error) {
      release();
      refuseSession(socket, describeError(error));
    }
  }

  hasMark(mark: number): boolean {
    return [...this.running].some((session) => session.mark === mark);
  }

  all(): ExecSession[] {
    return [...this.running];
  }

  stop(signal: StopSignal): void {
    for (const session of this.running) session.stop(signal);
  }

  kill(sessionId: string): void {
    for (const [socket, request] of this.pending) if (request.sessionId === sessionId) socket.destroy();
    for (const session of this.running) if (session.sessionId === sessionId) session.stop("SIGKILL");
  }

  /** Whether any of them listens. */
  warn(signal: string): boolean {
    return [...this.running].filter((session) => session.warn(signal)).length > 0;
  }

  /** Resolves when all are gone. */
  async close(): Promise<void> {
    for (const [socket] of this.takePending()) refuseSession(socket, ATTEMPT_ENDED);
    await Promise.all([...this.running].map((session) => session.gone));
  }

  private takePending(): [Socket, ExecSessionRequest][] {
    const pending = [...this.pending].filter(([socket]) => !socket.destroyed);
    this.pending.clear();
    for (const release of this.pendingSlots.splice(0)) release();
    return pending;
  }
}
