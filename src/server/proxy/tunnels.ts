import { Agent, type ClientRequestArgs } from "node:http";
import type { Socket } from "node:net";
import type { AttemptId } from "../../model/ids.ts";
import type { SessionRequest } from "../../model/session-spec.ts";
import { ExpectedCalls } from "../agents/expected-calls.ts";
import type { Leadership } from "../decider.ts";
import { HttpRefusal } from "../http/errors.ts";
import { type Exchange, switchToTunnel } from "../http/relay.ts";
import type { Target } from "./loads.ts";

export const TUNNELS_PATH = "/v1/agent/tunnels/";

/**
 * Shorter than any common server keeps an idle connection. One that the replica closed just as a request went out
 * would fail that request, and most requests cannot be sent twice.
 */
const IDLE_MS = 1_500;

type Connected = (error: Error | null, socket?: Socket) => void;

/** Connections to replicas, which their agents dial, in a keep-alive pool for each replica. */
export class Tunnels {
  private readonly calls = new ExpectedCalls<Exchange>();
  private readonly open = new Map<Socket, AttemptId>();
  private readonly agent = Object.assign(new Agent({ keepAlive: true, timeout: IDLE_MS }), {
    createConnection: ({ target }: ClientRequestArgs & { target: Target }, connected: Connected): void => {
      this.dial(target).then((socket) => connected(null, socket), connected);
    },
  });

  constructor(private readonly leadership: Leadership) {}

  /** How to send a request to that replica. The host is only the name of its pool. */
  to(target: Target): { agent: Agent; host: string; target: Target } {
    return { agent: this.agent, host: `attempt-${target.attempt}`, target };
  }

  /** Takes an authenticated agent's call. */
  accept(token: string, node: string, call: Exchange): void {
    if (!this.calls.deliver(token, node, call)) throw new HttpRefusal("not_found", "nobody wants that tunnel");
  }

  /** A machine that has lost its power closes nothing. Without an attempt, all tunnels are cut. */
  cut(attempt?: AttemptId): void {
    for (const [socket, its] of this.open) if (attempt === undefined || its === attempt) socket.destroy();
  }

  /** A new tunnel, which is the caller's to close. Without a `session`, it leads to a replica's port. */
  async call({
    node,
    attempt,
    session,
  }: {
    node: string;
    attempt: AttemptId;
    session?: SessionRequest;
  }): Promise<Socket> {
    const role = this.leadership.current();
    const order = (token: string): boolean =>
      role.role === "leader" && role.decider.requestStream(node, { type: "tunnel", token, attempt, session });
    const call = await this.calls.expect(node, order);
    if (!call || call.request.socket.destroyed) throw new Error(`node ${node} does not answer`);
    const problem = call.request.headers["berth-tunnel-error"];
    if (problem !== undefined) {
      call.response.writeHead(204).end();
      throw new Error(`node ${node} cannot connect to it: ${problem}`);
    }
    return switchToTunnel(call);
  }

  private async dial({ node, attempt }: Target): Promise<Socket> {
    const socket = await this.call({ node, attempt });
    // As a client's would, so that the pool drops one that the replica has closed.
    socket.allowHalfOpen = false;
    this.open.set(socket, attempt);
    return socket.once("close", () => this.open.delete(socket));
  }
}
