import { Agent, type ClientRequest, type ClientRequestArgs } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Target } from "./loads.ts";

/**
 * Shorter than any common server keeps an idle connection. One that the replica closed just as a request went out
 * would fail that request, and most requests cannot be sent twice.
 */
const IDLE_MS = 1_500;

/** A replica that spoke unasked could keep an idle connection, and the server's attention, for ever. */
function hangUp(this: Duplex): void {
  this.destroy();
}

/** Keeps connections to replicas for further requests. Each request's options name its `target`. */
export class Pool extends Agent {
  constructor(private readonly dial: (target: Target) => Promise<Socket>) {
    super({ keepAlive: true, timeout: IDLE_MS });
  }

  override createConnection(
    options: ClientRequestArgs,
    connected?: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    const { target } = options as { target: Target };
    this.dial(target).then((socket) => connected?.(null, socket), connected as (error: Error) => void);
  }

  override keepSocketAlive(socket: Duplex): boolean {
    // Node's types leave out the result, which says whether to keep it.
    return Boolean(super.keepSocketAlive(socket.on("data", hangUp)) as unknown);
  }

  override reuseSocket(socket: Duplex, request: ClientRequest): void {
    super.reuseSocket(socket.off("data", hangUp), request);
  }
}
