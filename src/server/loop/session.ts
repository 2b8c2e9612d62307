import type { Input } from "../../core/cluster.ts";
import type { Delivery, Start } from "../../core/outbox.ts";
import type { Reader } from "../../core/reader.ts";
import type { Cancel, Clock, Link, Log } from "../../model/host.ts";
import type { ConnectionId, Hash } from "../../model/ids.ts";
import type { Payload } from "../../model/job-spec.ts";
import type { BridgeOrder, ToBridge } from "../../model/kube-protocol.ts";
import { type Order, PROTOCOL_VERSION } from "../../model/protocol.ts";
import type { Result } from "../../model/refusal.ts";
import type { Contents } from "./contents.ts";

/** How many payloads the other end is expected to keep for one connection. */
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
  read<T>(query: (reader: Reader) => T): Promise<Result<T>>;
  ended(connection: ConnectionId): void;
}

/** The connection of an agent or of the bridge. It decides nothing: messages become inputs, committed orders messages. */
export abstract class Session {
  protected phase: "welcomed" | "greeted" | "closed" = "welcomed";
  private readonly payloadsSent = new Set<Hash>();
  /** Deliveries go out one after another, so that a stop cannot overtake a start that waits for its payload. */
  private sending: Promise<void> = Promise.resolve();
  private readonly cancelPatience: Cancel;

  constructor(
    protected readonly connection: ConnectionId,
    protected readonly link: Link<ToBridge>,
    protected readonly host: SessionHost,
  ) {
    const { incarnation, nodeTimeoutMs } = host;
    const heartbeatMs = Math.max(50, Math.min(1000, Math.floor(nodeTimeoutMs / 6)));
    this.cancelPatience = host.clock.after(Math.max(60_000, nodeTimeoutMs), () => this.close());
    link.send({ type: "welcome", connection, incarnation, heartbeatMs, nowMs: host.nowMs() });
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
        this.host.log.warn({ err: error }, "a node's orders could not be prepared; it will be told when it reconnects");
        this.close();
      });
  }

  /** For an order that changes nothing, and so need not wait for a commit. */
  ask(order: Order): void {
    this.sending = this.sending.then(() => this.link.send({ type: "orders", orders: [order] }));
  }

  protected pinged(sentAt: number): void {
    this.link.send({ type: "pong", sentAt, nowMs: this.host.nowMs() });
    this.host.submit({ type: "heartbeat", connection: this.connection });
  }

  /** Takes the message in which the other end tells all that it has. A connection has only one. */
  protected greet(who: "agent" | "bridge", protocol: number, input: Input): void {
    if (this.phase !== "welcomed") {
      this.close();
      return;
    }
    this.phase = "greeted";
    this.cancelPatience();
    const message = `this ${who} speaks protocol ${protocol} and the server ${PROTOCOL_VERSION}; upgrade the older one`;
    if (protocol === PROTOCOL_VERSION) this.host.submit(input);
    else this.deliver({ accepted: false, orders: [], refusal: { message, final: true } });
  }

  private async send({ accepted, orders, refusal }: Delivery): Promise<void> {
    const complete: BridgeOrder[] = [];
    for (const order of orders) {
      if (order.type === "start") await this.complete(order, complete);
      else complete.push(order);
    }
    if (this.phase === "closed") return;
    if (accepted) this.link.send({ type: "accepted" });
    if (complete.length > 0) this.link.send({ type: "orders", orders: complete });
    if (!refusal) return;
    this.link.send({ type: "refused", ...refusal });
    this.close();
  }

  private async complete(start: Start, orders: BridgeOrder[]): Promise<void> {
    const { contents } = this.host;
    const { items, user, sealed } = start;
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
    const point = items === null ? { item: null } : await contents.point(items, start.position);
    // Changed in place, as nothing else holds it: a copy of so wide an object costs more than its placement did.
    orders.push(Object.assign(start, point, { secrets, items: undefined, user: undefined, sealed: undefined }));
  }
}
