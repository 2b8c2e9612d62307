import { Agent, type ClientRequest, type ClientRequestArgs } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { AttemptId } from "../../model/base/ids.ts";
import type { Closure, Order } from "../../model/wire/protocol.ts";
import { DialBacks } from "../agents/dial-backs.ts";
import { HttpRefusal } from "../http/errors.ts";
import { type Exchange, type Hop, switchToTunnel } from "../http/relay.ts";
import { currentLeader, type Leadership } from "../loop/leader.ts";
import type { Target } from "./loads.ts";

export const TUNNELS_PATH = "/v1/agent/tunnels/";

interface Tunnel {
  target: Target;
  /** Resolves once it has closed. */
  closure: Promise<Closure>;
}

type TunnelOrder = { node: string } & Omit<Extract<Order, { type: "tunnel" }>, "type" | "token">;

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
class Pool extends Agent {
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

/** Connections to replicas, which their agents dial, in a keep-alive pool for each replica. */
export class Tunnels {
  private readonly calls = new DialBacks<Exchange>();
  private readonly open = new Map<Socket, Tunnel>();
  private readonly agent = new Pool((target) => this.dial(target));

  constructor(private readonly leadership: Leadership) {}

  /** How to send a request to that replica. The host is only the name of its pool. */
  to(target: Target): Pick<Hop, "agent" | "host" | "endsWhole"> & { target: Target } {
    return {
      agent: this.agent,
      host: `attempt-${target.attempt}`,
      target,
      endsWhole: (socket) => this.endsWhole(socket),
    };
  }

  /** Takes an authenticated agent's call. */
  accept(token: string, node: string, call: Exchange): void {
    if (!this.calls.deliver(token, node, call)) throw new HttpRefusal("not_found", "nobody wants that tunnel");
  }

  /** A machine that has lost its power closes nothing. Without an attempt, all tunnels are cut. */
  cut(attempt?: AttemptId): void {
    for (const [socket, { target }] of this.open)
      if (attempt === undefined || target.attempt === attempt) socket.destroy();
  }

  /** A new tunnel, which is the caller's to close. Without a `session`, it leads to a replica's port. */
  async call(order: TunnelOrder, unwanted?: AbortSignal): Promise<Socket> {
    return (await this.order(order, unwanted)).socket;
  }

  /** While it is open, it counts against the limits of its attempt's owner. */
  private async order(
    { node, ...wanted }: TunnelOrder,
    unwanted?: AbortSignal,
  ): Promise<{ socket: Socket; token: string }> {
    const leader = currentLeader(this.leadership);
    const limits = leader?.limitsOf(node);
    if (!leader || !limits) throw new Error(`node ${node} does not answer`);
    const user = leader.lookups.attemptOwner(wanted.attempt, node)?.name ?? "";
    const release = (wanted.session ? limits.sessions : limits.serviceConnections).tryTake(user);
    if (!release) {
      const what = wanted.session ? "shells and forwarded connections" : "connections to services";
      throw new Error(`${user} has as many ${what} on node ${node} as one user may`);
    }
    try {
      let token = "";
      const dialled = wanted.session && (await limits.takeDialSlot(user, wanted, unwanted));
      const call = await this.calls.expect(node, (issued) => {
        token = issued;
        return leader.requestStream(node, { type: "tunnel", token, ...wanted });
      });
      dialled?.();
      return { socket: this.opened(node, call).once("close", release), token };
    } catch (error) {
      release();
      throw error;
    }
  }

  private opened(node: string, call: Exchange | undefined): Socket {
    if (!call || call.request.socket.destroyed) throw new Error(`node ${node} does not answer`);
    const problem = call.request.headers["berth-tunnel-error"];
    if (problem !== undefined) {
      call.response.writeHead(204).end();
      throw new Error(`node ${node} cannot connect to it: ${problem}`);
    }
    return switchToTunnel(call);
  }

  /** Has the node kill the process at the end of that session's tunnel. */
  kill({ node, attempt }: { node: string; attempt: AttemptId }, sessionId: string): void {
    currentLeader(this.leadership)?.requestStream(node, { type: "killSession", attempt, sessionId });
  }

  private async dial(target: Target): Promise<Socket> {
    const { socket, token } = await this.order(target);
    // As a client's would, so that the pool drops one that the replica has closed.
    socket.allowHalfOpen = false;
    const headBytes = socket.bytesRead;
    const closure = new Promise<Closure>((resolve) =>
      socket.once("close", () => {
        this.open.delete(socket);
        resolve({ token, bytes: socket.bytesRead - headBytes });
      }),
    );
    this.open.set(socket, { target, closure });
    return socket;
  }

  /** Only the node can tell whether it was the replica that closed a tunnel, and whether it meant to. */
  private async endsWhole(socket: Socket): Promise<boolean> {
    const tunnel = this.open.get(socket);
    if (!tunnel) return false;
    const confirmation = await this.call({ ...tunnel.target, closure: await tunnel.closure }).catch(() => undefined);
    confirmation?.destroy();
    return confirmation !== undefined;
  }
}
