import type { Socket } from "node:net";
import type { Cancel } from "../../../model/host.ts";
import { describeError } from "../../../platform/errors.ts";
import type { StopSignal } from "../control/host.ts";
import type { Printer } from "../output/turns.ts";
import { refuseSession } from "./attachment.ts";
import { Guest, type GuestRequest, type Venue } from "./exec-session.ts";

/** Each holds several of the launcher's files open, and those are for every task of the node. */
const MOST_GUESTS = 1_024;

export const ATTEMPT_ENDED = "the task has ended";

const NODE_IS_FULL = "you have as many further processes on this node as one user may; end some first";

/** What an attempt's guests take from their user's share of the node. */
export interface GuestShare {
  /** One of the user's places, if they have any left. */
  takePlace(): Cancel | undefined;
  printed(printer: Printer, bytes: number): void;
}

/** The further processes of one attempt. */
export class Guests {
  private readonly graceMs: number;
  private readonly running = new Set<Guest>();
  private readonly early = new Map<Socket, GuestRequest>();
  private readonly earlyPlaces: Cancel[] = [];
  private venue: Venue | undefined;

  constructor(
    graceMs: number,
    venue: Venue | undefined,
    private readonly share: GuestShare,
  ) {
    this.venue = venue;
    this.graceMs = graceMs;
  }

  /** Those that come while an attempt's files or image are being fetched wait for this. */
  open(venue: Venue): void {
    this.venue = venue;
    for (const [socket, request] of this.takeEarly()) this.admit(request, socket);
  }

  admit(request: GuestRequest, socket: Socket): void {
    const isFull = this.running.size + this.early.size >= MOST_GUESTS;
    const leave = isFull ? undefined : this.share.takePlace();
    if (!leave) refuseSession(socket, isFull ? `the task already has ${MOST_GUESTS} further processes` : NODE_IS_FULL);
    else if (this.venue) this.start(request, socket, this.venue, leave);
    else {
      this.early.set(socket, request);
      this.earlyPlaces.push(leave);
    }
  }

  private start(request: GuestRequest, socket: Socket, venue: Venue, leave: Cancel): void {
    try {
      const guest = new Guest(request, socket, venue, this.graceMs, this.share.printed);
      this.running.add(guest);
      void guest.gone.then(() => this.running.delete(guest)).then(leave);
    } catch (error) {
      leave();
      refuseSession(socket, describeError(error));
    }
  }

  carry(mark: number): boolean {
    return [...this.running].some((guest) => guest.mark === mark);
  }

  all(): Guest[] {
    return [...this.running];
  }

  stop(signal: StopSignal): void {
    for (const guest of this.running) guest.stop(signal);
  }

  kill(sessionId: string): void {
    for (const [socket, request] of this.early) if (request.sessionId === sessionId) socket.destroy();
    for (const guest of this.running) if (guest.sessionId === sessionId) guest.stop("SIGKILL");
  }

  /** Whether any of them listens. */
  warn(signal: string): boolean {
    return [...this.running].filter((guest) => guest.warn(signal)).length > 0;
  }

  /** Resolves when all are gone. */
  async close(): Promise<void> {
    for (const [socket] of this.takeEarly()) refuseSession(socket, ATTEMPT_ENDED);
    await Promise.all([...this.running].map((guest) => guest.gone));
  }

  private takeEarly(): [Socket, GuestRequest][] {
    const early = [...this.early].filter(([socket]) => !socket.destroyed);
    this.early.clear();
    for (const leave of this.earlyPlaces.splice(0)) leave();
    return early;
  }
}
