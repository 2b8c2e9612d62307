import type { Link, Peer } from "../../src/model/base/host.ts";
import type { BridgeMessage, ToBridge } from "../../src/model/wire/kube-protocol.ts";
import type { AgentMessage } from "../../src/model/wire/protocol.ts";
import type { VirtualClock } from "../engine/clock.ts";
import type { Process } from "../engine/machine.ts";
import type { Socket } from "../engine/network.ts";
import type { Endpoint } from "./endpoints.ts";
import type { Server } from "./server.ts";

/** Time enough for a node to carry out an order, or for a server to send one that it has committed. */
export const REACTION_MS = 150;

/** The connection of an agent or the bridge. It watches the heartbeats, to tell from outside whether orders arrive. */
export class ServerConnection<Up extends AgentMessage | BridgeMessage, Down extends ToBridge> implements Link<Up> {
  readonly socket: Socket<Up, Down>;
  acceptedAtMs = Number.POSITIVE_INFINITY;
  private readonly clock: VirtualClock;
  private ping = { sentAt: 0, atMs: 0 };
  private last = { askedAtMs: 0, answeredAtMs: 0 };
  private previous = this.last;

  constructor(from: Process, to: Server, endpoint: Endpoint<Up, Down>, peer: Peer<Down>) {
    this.clock = from.machine.world.clock;
    this.socket = to.dial(endpoint, from, {
      receive: (message) => {
        this.received(message);
        peer.receive(message);
      },
      closed: () => peer.closed(),
    });
  }

  send(message: Up): void {
    if (message.type === "ping") this.ping = { sentAt: message.sentAt, atMs: this.clock.nowMs };
    this.socket.send(message);
  }

  close(): void {
    this.socket.close();
  }

  /** Messages come in order, so a node that has had a later pong has had, and carried out, all orders until `atMs`. */
  hasCaughtUpWith(atMs: number): boolean {
    const { askedAtMs } = this.last.answeredAtMs + REACTION_MS <= this.clock.nowMs ? this.last : this.previous;
    return askedAtMs >= Math.max(atMs, this.acceptedAtMs) + REACTION_MS;
  }

  private received(message: ToBridge): void {
    if (message.type === "accepted") this.acceptedAtMs = this.clock.nowMs;
    if (message.type !== "pong" || message.sentAt !== this.ping.sentAt) return;
    this.previous = this.last;
    this.last = { askedAtMs: this.ping.atMs, answeredAtMs: this.clock.nowMs };
  }
}
