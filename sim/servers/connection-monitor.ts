import type { Link } from "../../src/model/base/host.ts";
import type { BridgeMessage, ToBridge } from "../../src/model/wire/kube-protocol.ts";
import type { AgentMessage } from "../../src/model/wire/protocol.ts";
import type { Agenda } from "../engine/clock.ts";
import type { Node } from "../nodes/node.ts";

/** Time enough for a node to carry out an order, or for a server to send one that it has committed. */
export const REACTION_MS = 150;

/** Listens in on the connection of an agent or the bridge, to tell from the outside whether it could be reached. */
export class Contact {
  acceptedAtMs = Number.POSITIVE_INFINITY;
  private ping = { sentAt: 0, atMs: 0 };
  private last = { askedAtMs: 0, answeredAtMs: 0 };
  private previous = this.last;

  constructor(private readonly agenda: Agenda) {}

  /** The same link, but with what is sent on it overheard. */
  tap<Message extends AgentMessage | BridgeMessage>(link: Link<Message>): Link<Message> {
    return {
      send: (message) => {
        if (message.type === "ping") this.ping = { sentAt: message.sentAt, atMs: this.agenda.nowMs };
        link.send(message);
      },
      close: () => link.close(),
    };
  }

  received(message: ToBridge): void {
    if (message.type === "accepted") this.acceptedAtMs = this.agenda.nowMs;
    if (message.type !== "pong" || message.sentAt !== this.ping.sentAt) return;
    this.previous = this.last;
    this.last = { askedAtMs: this.ping.atMs, answeredAtMs: this.agenda.nowMs };
  }

  /** Messages come in order, so a node that has had a later pong has had, and carried out, all orders until `atMs`. */
  hasCaughtUpWith(atMs: number): boolean {
    const { askedAtMs } = this.last.answeredAtMs + REACTION_MS <= this.agenda.nowMs ? this.last : this.previous;
    return askedAtMs >= Math.max(atMs, this.acceptedAtMs) + REACTION_MS;
  }
}

/** Whether a node's launcher is in touch with the present leader, and has carried out what was committed by `atMs`. */
export function isReachable({ world, contact, agent, launcher, machine }: Node, atMs: number): boolean {
  if (!contact || !agent?.alive || !launcher?.program.alive || contact.acceptedAtMs < world.database.leasedAtMs)
    return false;
  return contact.hasCaughtUpWith(
    Math.max(atMs, world.disturbedUntilMs, agent.resumesAtMs, launcher.program.resumesAtMs, machine.isolatedUntilMs),
  );
}
