import type { Socket } from "node:net";
import type { SessionRequest, StdinSpec } from "../../../model/session-spec.ts";
import type { ProcessExit } from "../../../platform/streams/channel.ts";
import type { StopSignal } from "../control/host.ts";
import { refuseSession } from "./attachment.ts";
import { type Attended, Console } from "./console.ts";
import type { Guest, Venue } from "./exec-session.ts";
import { ATTEMPT_ENDED, type GuestShare, Guests } from "./exec-sessions.ts";
import type { Stdio } from "./stdio.ts";

/** The ways into one attempt. Nothing is made for one that nobody enters. */
export class Doors {
  private readonly graceMs: number;
  private venue: Venue | undefined;
  private guests: Guests | undefined;
  private console: Console | undefined;
  private stopping = false;
  private closed = false;

  constructor(
    graceMs: number,
    private readonly share: GuestShare,
  ) {
    this.graceMs = graceMs;
  }

  /** The streams of the attempt's own program, if a client is to attend it. */
  get stdio(): Stdio | undefined {
    return this.console?.stdio;
  }

  get problem(): string | undefined {
    return this.console?.problem;
  }

  attend(spec: StdinSpec, task: Attended): void {
    this.console = new Console(spec, task, async () => this.venue?.reader());
  }

  open(venue: Venue): void {
    this.venue = venue;
    this.guests?.open(venue);
  }

  enter(request: Exclude<SessionRequest, { type: "port" }>, socket: Socket, sessionId?: string): void {
    if (this.closed) refuseSession(socket, ATTEMPT_ENDED);
    else if (request.type === "exec") this.guestList().admit({ ...request, sessionId }, socket);
    else if (this.console) this.console.attach(socket, sessionId);
    else refuseSession(socket, "the task takes no input; `berth exec -it` starts a process in it that does");
  }

  allGuests(): Guest[] {
    return this.guests?.all() ?? [];
  }

  kill(sessionId: string): void {
    this.guests?.kill(sessionId);
    this.console?.kill(sessionId);
  }

  hasGuestWith(mark: number): boolean {
    return this.guests?.carry(mark) === true;
  }

  stop(signal: StopSignal): void {
    this.stopping = true;
    this.guests?.stop(signal);
  }

  warn(signal: string): boolean {
    return this.guests?.warn(signal) === true;
  }

  /** For when the attempt's own program is gone. Guests that were told to stop with it keep their grace. */
  close(exit: ProcessExit, empty: () => void): void {
    this.closed = true;
    if (!this.stopping) this.guests?.stop("SIGKILL");
    const finish = (): void => {
      this.console?.finish(exit);
      empty();
    };
    if (this.guests) void this.guests.close().then(finish);
    else finish();
  }

  private guestList(): Guests {
    this.guests ??= new Guests(this.graceMs, this.venue, this.share);
    return this.guests;
  }
}
