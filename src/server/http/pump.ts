import type { ClientRequest } from "node:http";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import type { Cancel } from "../../model/base/host.ts";

/** Moves bytes from one side of a proxy to the other. */
export interface Pump {
  /** As `pipe` does, but it leaves the ending of `to` to the caller. */
  pipe(from: Readable, to: Writable): Cancel;
  /** Hears of each request that is made for the exchange. */
  onRequest?(outgoing: ClientRequest): void;
  /** Hears of the connection from which an answer is read. */
  onResponse?(socket: Socket, isUpgraded: boolean): void;
}

export const UNPACED: Pump = {
  pipe(from, to): Cancel {
    from.pipe(to, { end: false });
    return () => from.unpipe(to);
  },
};

/** How long one side of an upgraded connection has to take what is left for it when the other has gone. */
const DRAIN_MS = 60_000;

/** Neither side outlives the other. Unless `halfOpen`, nor does either direction. */
export function splice(near: Socket, far: Socket, { halfOpen }: { halfOpen: boolean }, pump = UNPACED): void {
  if (halfOpen) near.allowHalfOpen = far.allowHalfOpen = true;
  pipeOneWay(near, far, halfOpen, pump);
  pipeOneWay(far, near, halfOpen, pump);
}

function pipeOneWay(from: Socket, to: Socket, halfOpen: boolean, pump: Pump): void {
  const finish = (): void => to.setTimeout(DRAIN_MS, () => to.destroy()).destroySoon();
  const end = halfOpen ? (): unknown => to.end() : finish;
  pump.pipe(from, to);
  if (from.destroyed) finish();
  else if (from.readableEnded) end();
  from.once("end", end).once("close", finish);
}

/** Closes a connection so that its peer sees an error: with a reset, or under TLS without the closing alert. */
export function resetConnection(socket: Socket): void {
  if (socket.destroyed || "encrypted" in socket) socket.destroy();
  else socket.resetAndDestroy();
}
