import { readSync } from "node:fs";
import type { Socket } from "node:net";
import type { Closure } from "../../model/wire/protocol.ts";
import { fdOf } from "../../platform/os/socket-fd.ts";
import type { PortConnection } from "./attempt-ports.ts";
import { errorCode } from "../../platform/errors.ts";

/** How long the server has to ask. */
const REMEMBER_MS = 30_000;

/**
 * Node takes a reset that comes together with the last bytes for an end, and leaves its error for the next read. A reset
 * after a proper end leaves none: that is only a replica that has not read all of the request.
 */
function wasReset(socket: Socket): boolean {
  try {
    return readSync(fdOf(socket), Buffer.alloc(1)) > 0;
  } catch (error) {
    return errorCode(error) === "ECONNRESET";
  }
}

/**
 * Tells the end that a replica gave to an answer from that of a replica that died, or of a link that broke. To the
 * server all three are a tunnel that closes.
 */
export class ResponseEnds {
  private readonly ended = new Map<string, { bytes: number; isStillServed(): Promise<boolean> }>();

  watch(token: string, { socket, isStillServed }: PortConnection): void {
    socket.once("end", () => {
      if (!wasReset(socket)) this.ended.set(token, { bytes: socket.bytesRead, isStillServed });
    });
    socket.once("close", () => {
      if (this.ended.has(token)) setTimeout(() => this.ended.delete(token), REMEMBER_MS).unref();
    });
  }

  /** Why that was not the replica's own end, if it was not. */
  async whyIncomplete({ token, bytes }: Closure): Promise<string | undefined> {
    const ended = this.ended.get(token);
    if (ended?.bytes !== bytes) return "the tunnel broke";
    return (await ended.isStillServed().catch(() => false)) ? undefined : "the replica has stopped";
  }
}
