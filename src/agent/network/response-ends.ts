import { readSync } from "node:fs";
import type { Socket } from "node:net";
import type { Closure } from "../../model/wire/protocol.ts";
import { errorCode } from "../../platform/errors.ts";
import { fdOf } from "../../platform/os/libc.ts";
import type { PortConnection } from "./attempt-ports.ts";

/** How long the server has to ask about a tunnel that has closed. */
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
 * Distinguishes a response that its replica ended from one that was cut off because the replica died or a link broke.
 * To the server, all three look like a tunnel that closes.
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

  /** Why the response may be incomplete. Undefined if the replica itself ended it. */
  async whyIncomplete({ token, bytes }: Closure): Promise<string | undefined> {
    const ended = this.ended.get(token);
    if (ended?.bytes !== bytes) return "the tunnel broke";
    return (await ended.isStillServed().catch(() => false)) ? undefined : "the replica has stopped";
  }
}
