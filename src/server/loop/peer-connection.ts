import type { Input } from "../../core/cluster.ts";
import type { Reader } from "../../core/reader.ts";
import type { CoreOrder, Delivery, Start } from "../../core/state/outbox.ts";
import { USUAL_OPEN_FILES } from "../../model/base/descriptors.ts";
import type { Cancel, Link, Log } from "../../model/base/host.ts";
import type { ConnectionId } from "../../model/base/ids.ts";
import type { Result } from "../../model/base/refusal.ts";
import type { BridgeOrder, ToBridge } from "../../model/wire/kube-protocol.ts";
import type { ExitReport, Order } from "../../model/wire/protocol.ts";
import { NodeLimits } from "./node-limits.ts";
import { StartQueue } from "./start-queue.ts";
import type { StartHost } from "./start-writer.ts";

/** A frame has this much of starts, and at most one start more. */
const FRAME_BYTES = 256 * 1024;

export interface PeerHost extends StartHost {
  log: Log;
  incarnation: string;
  nodeTimeoutMs: number;
  nowMs(): number;
  submit(input: Input): void;
  read<T>(query: (reader: Reader) => T): Promise<Result<T>>;
  ended(connection: ConnectionId): void;
}

/** The connection of an agent or of the bridge. It decides nothing: messages become inputs, committed orders messages. */
export abstract class PeerConnection {
  limits = new NodeLimits(USUAL_OPEN_FILES);
  protected phase: "welcomed" | "greeted" | "closed" = "welcomed";
  protected readonly starts: StartQueue;
  private gathered: BridgeOrder[] = [];
  private gatheredBytes = 0;
  private cancelFlush: Cancel | undefined;
  private readonly cancelGreetingTimeout: Cancel;

  constructor(
    protected readonly connection: ConnectionId,
    protected readonly link: Link<ToBridge>,
    protected readonly host: PeerHost,
  ) {
    const { incarnation, nodeTimeoutMs } = host;
    this.starts = new StartQueue(host, {
      gather: (orders, bytes) => this.gather(orders, bytes),
      flush: () => this.flush(),
      backlogBytes: () => link.backlogBytes?.() ?? 0,
      ended: (exit) => host.submit(this.reportOf(exit)),
      failed: (err) => {
        host.log.warn({ err }, "a node's orders could not be prepared; it will be told when it reconnects");
        this.close();
      },
    });
    const heartbeatMs = Math.max(50, Math.min(1000, Math.floor(nodeTimeoutMs / 6)));
    this.cancelGreetingTimeout = host.clock.after(Math.max(60_000, nodeTimeoutMs), () => this.close());
    link.send({ type: "welcome", connection, incarnation, heartbeatMs, nowMs: host.nowMs() });
  }

  closed(): void {
    if (this.phase === "closed") return;
    this.phase = "closed";
    this.cancelGreetingTimeout();
    this.cancelFlush?.();
    this.starts.close();
    this.host.submit({ type: "disconnected", connection: this.connection });
    this.host.ended(this.connection);
  }

  close(): void {
    if (this.phase !== "closed") this.link.close();
    this.closed();
  }

  deliver({ accepted, orders, refusal }: Delivery): void {
    if (this.phase === "closed") return;
    if (accepted) this.link.send({ type: "accepted" });
    const others = orders.filter((order): order is Exclude<CoreOrder, Start> => !this.starts.take(order));
    this.gather(others, 0);
    // Starts that need not wait join the others in one frame.
    if (others.length === orders.length || refusal) this.flush();
    if (!refusal) return;
    this.link.send({ type: "refused", ...refusal });
    this.close();
  }

  /** For an order that changes nothing, and so need not wait for a commit. */
  ask(order: Order): void {
    this.gathered.push(order);
    this.flush();
  }

  /** The input with which the other end would report this exit. */
  protected abstract reportOf(exit: ExitReport): Input;

  protected pinged(sentAt: number): void {
    this.link.send({ type: "pong", sentAt, nowMs: this.host.nowMs() });
    this.host.submit({ type: "heartbeat", connection: this.connection });
    this.starts.clear(this.host.nowMs());
  }

  /** Takes the message in which the other end tells all that it has. A connection has only one. */
  protected greet(input: Input): void {
    if (this.phase !== "welcomed") {
      this.close();
      return;
    }
    this.phase = "greeted";
    this.cancelGreetingTimeout();
    this.host.submit(input);
  }

  private gather(orders: BridgeOrder[], bytes: number): void {
    for (const order of orders) this.gathered.push(order);
    this.gatheredBytes += bytes;
    if (this.gatheredBytes >= FRAME_BYTES) this.flush();
    else if (orders.length > 0) this.cancelFlush ??= this.host.clock.after(0, () => this.flush());
  }

  private flush(): void {
    const orders = this.gathered;
    this.cancelFlush?.();
    this.cancelFlush = undefined;
    this.gathered = [];
    this.gatheredBytes = 0;
    if (orders.length > 0 && this.phase !== "closed") this.link.send({ type: "orders", orders });
  }
}
