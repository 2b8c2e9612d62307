import type { Input } from "../../core/cluster.ts";
import type { CoreOrder, Delivery } from "../../core/outbox.ts";
import type { Cancel, Clock, Link, Log, Peer } from "../../model/host.ts";
import type { ConnectionId, Hash } from "../../model/ids.ts";
import type { Payload } from "../../model/job-spec.ts";
import {
  type AgentMessage,
  type Hello,
  type Order,
  PROTOCOL_VERSION,
  type ServerMessage,
} from "../../model/protocol.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Contents } from "./contents.ts";

/** How many payloads an agent is expected to keep for one connection. */
const MOST_PAYLOADS = 256;

export interface SessionHost {
  clock: Clock;
  log: Log;
  contents: Contents;
  incarnation: string;
  nodeTimeoutMs: number;
  /** Null if this server's key does not open it. */
  openSecret(secret: { user: string; name: string; sealed: string }): string | null;
  nowMs(): number;
  submit(input: Input): void;
  ended(connection: ConnectionId): void;
}

/** One agent's connection. It decides nothing: messages become inputs, and committed orders become messages. */
export class AgentSession implements Peer<AgentMessage> {
  private phase: "welcomed" | "greeted" | "closed" = "welcomed";
  private readonly payloadsSent = new Set<Hash>();
  /** Deliveries go out one after another, so that a stop cannot overtake a start that waits for its payload. */
  private sending: Promise<void> = Promise.resolve();
  private readonly cancelPatience: Cancel;

  constructor(
    private readonly connection: ConnectionId,
    private readonly link: Link<ServerMessage>,
    private readonly host: SessionHost,
  ) {
    const { incarnation, nodeTimeoutMs } = host;
    const heartbeatMs = Math.max(50, Math.min(1000, Math.floor(nodeTimeoutMs / 6)));
    this.cancelPatience = host.clock.after(Math.max(60_000, nodeTimeoutMs), () => this.close());
    link.send({ type: "welcome", connection, incarnation, heartbeatMs, nowMs: host.nowMs() });
  }

  receive(message: AgentMessage): void {
    const { connection, host } = this;
    if (this.phase === "closed") return;
    if (message.type === "ping") {
      this.link.send({ type: "pong", sentAt: message.sentAt, nowMs: host.nowMs() });
      host.submit({ type: "heartbeat", connection });
    } else if (message.type === "report") host.submit({ type: "report", connection, report: message });
    else if (this.phase === "welcomed") this.greet(message);
    else this.close();
  }

  closed(): void {
    if (this.phase === "closed") return;
    this.phase = "closed";
    this.cancelPatience();
    this.host.submit({ type: "disconnected", connection: this.connection });
    this.host.ended(this.connection);
  }

  close(): void {
    if (this.phase !== "closed") this.link.close();
    this.closed();
  }

  deliver(delivery: Delivery): void {
    this.sending = this.sending
      .then(() => this.send(delivery))
      .catch((error: unknown) => {
        this.host.log.warn(
          { err: error },
          "an agent's orders could not be prepared; it will be told when it reconnects",
        );
        this.close();
      });
  }

  /** For an order that changes nothing, and so need not wait for a commit. */
  ask(order: Order): void {
    this.sending = this.sending.then(() => this.link.send({ type: "orders", orders: [order] }));
  }

  private greet({ protocol, secret, ...rest }: Hello): void {
    this.phase = "greeted";
    this.cancelPatience();
    if (protocol === PROTOCOL_VERSION) {
      this.host.submit({ type: "hello", connection: this.connection, greeting: { ...rest, agent: sha256(secret) } });
      return;
    }
    const message = `this agent speaks protocol ${protocol} and the server ${PROTOCOL_VERSION}; upgrade the older one`;
    this.deliver({ accepted: false, orders: [], refusal: { message, final: true } });
  }

  private async send({ accepted, orders, refusal }: Delivery): Promise<void> {
    const complete: Order[] = [];
    for (const order of orders) await this.complete(order, complete);
    if (this.phase === "closed") return;
    if (accepted) this.link.send({ type: "accepted" });
    if (complete.length > 0) this.link.send({ type: "orders", orders: complete });
    if (!refusal) return;
    this.link.send({ type: "refused", ...refusal });
    this.close();
  }

  private async complete(order: CoreOrder, orders: Order[]): Promise<void> {
    if (order.type !== "start") {
      if (order.type !== "bind" && order.type !== "evict") orders.push(order);
      return;
    }
    const { contents } = this.host;
    const { items, user, sealed, ...start } = order;
    const secrets = Object.fromEntries(
      Object.entries(sealed).map(([name, text]) => [
        name,
        text === null ? null : this.host.openSecret({ user, name, sealed: text }),
      ]),
    );
    if (!this.payloadsSent.has(start.payload)) {
      if (this.payloadsSent.size === MOST_PAYLOADS) {
        this.payloadsSent.clear();
        orders.push({ type: "dropPayloads" });
      }
      orders.push({ type: "payload", hash: start.payload, payload: await contents.get<Payload>(start.payload) });
      this.payloadsSent.add(start.payload);
    }
    orders.push({ ...start, secrets, item: items === null ? null : await contents.item(items, start.position) });
  }
}
