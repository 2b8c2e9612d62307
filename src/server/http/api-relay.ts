import { createServer, type IncomingMessage, type Server } from "node:http";
import type { Socket } from "node:net";
import type { AttemptId } from "../../model/base/ids.ts";
import { HttpRefusal } from "./errors.ts";
import { type Exchange, switchToTunnel } from "./relay.ts";

export const CALLS_PATH = "/v1/agent/calls/";

/** A node's word for who is calling. It is checked against the cluster's state at each request. */
export interface Caller {
  node: string;
  attempt: AttemptId;
}

const tunnels = new WeakMap<Socket, { caller: Caller; upgrade: IncomingMessage }>();

/** Set if the request came through an attempt's own socket. The upgrade that made the tunnel is the node's own request. */
export function callerOf(request: IncomingMessage): Caller | undefined {
  const tunnel = tunnels.get(request.socket);
  return tunnel?.upgrade === request ? undefined : tunnel?.caller;
}

/**
 * Tasks' connections to their attempts' sockets. The agent carries each in a tunnel and reads none of it, so nothing
 * that a task writes can travel with the node's credentials. Here each tunnel becomes a connection like any other.
 */
export class ApiRelay {
  /** It never listens. */
  readonly server: Server = createServer({ keepAliveTimeout: 60_000 });
  private readonly open = new Set<Socket>();

  accept(attempt: string, node: string, call: Exchange): void {
    if (!/^\d{1,15}$/.test(attempt)) throw new HttpRefusal("invalid", "an attempt's id is a whole number");
    const socket = switchToTunnel(call);
    tunnels.set(socket, { caller: { node, attempt: Number(attempt) as AttemptId }, upgrade: call.request });
    this.open.add(socket.once("close", () => this.open.delete(socket)));
    this.server.emit("connection", socket);
  }

  /** Only a leader can tell who calls, so tasks must dial again when another server leads. */
  cut(): void {
    for (const socket of this.open) socket.destroy();
  }
}
