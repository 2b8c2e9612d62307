import type { ClientRequest } from "node:http";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import type { Cancel } from "../../model/base/host.ts";
import { TUNNEL_MS } from "../agents/costs.ts";
import { bytesWaitingIn, type Pace, pacedPipe } from "../http/paced-pipe.ts";
import { type Pump, resetConnection } from "../http/pump.ts";
import { type Exchange, whenOver } from "../http/relay.ts";

/** Node reads 1xx answers as fast as they come, and nothing can hold them back. */
const INTERIM_ANSWER = { most: 1_000, ms: 0.01 };

/** A request's head is kept as it came, parsed, and as it is sent on. */
const HEAD_COPIES = 3;

/** What a proxied request needs of its limiter. All of it counts against its caller. */
export interface ProxiedRequestHost extends Pace {
  /** Waits until a connection to that node may be asked for, or throws a refusal. */
  takeDialSlot(node: string): Promise<Cancel>;
  /** The exchange, and all that was opened for it, has ended. */
  over(): void;
}

/** What parsing a request and its answer, and writing both, take, which the pacer cannot time. */
const REQUEST_MS = 0.3;

/** One request to a service. It moves bytes at its caller's pace, and knows how many wait in memory. */
export class ProxiedRequest implements Pump {
  private readonly sources = new Set<Readable>();
  private readonly sinks = new Set<Writable>();
  private readonly headBytes: number;
  private readonly connections: Socket[];
  private holds = 0;
  private dialled: Cancel | undefined;

  constructor(
    exchange: Exchange,
    private readonly host: ProxiedRequestHost,
  ) {
    const { request } = exchange;
    this.sources.add(request).add(request.socket);
    this.connections = [request.socket];
    this.headBytes =
      HEAD_COPIES * request.rawHeaders.reduce((sum, text) => sum + text.length, request.url?.length ?? 0);
    whenOver(exchange, this.hold());
  }

  get heldBytes(): number {
    let bytes = this.headBytes;
    for (const source of this.sources) bytes += bytesWaitingIn(source);
    for (const sink of this.sinks) bytes += sink.writableLength;
    return bytes;
  }

  /** Calls `send` once it has a dial slot, which it keeps until the request has a connection. */
  async sendTo(node: string, send: () => Promise<void>): Promise<void> {
    this.host.charge(REQUEST_MS);
    this.dialled = await this.host.takeDialSlot(node);
    await send().finally(this.dialled);
  }

  /** It counts until `work` is done, even if its caller leaves before. */
  during<T>(work: Promise<T>): Promise<T> {
    return work.finally(this.hold());
  }

  onRequest(outgoing: ClientRequest): void {
    let interim = 0;
    // In advance, or all that wait would dial at once, and the pool would lose its connections while they paid for that.
    if (!outgoing.reusedSocket) this.host.charge(TUNNEL_MS);
    outgoing.once("socket", () => this.dialled?.());
    outgoing.on("information", () => {
      this.host.charge(INTERIM_ANSWER.ms);
      if (++interim > INTERIM_ANSWER.most) outgoing.destroy(new Error("it sent interim answers without end"));
    });
  }

  onResponse(socket: Socket, isUpgraded: boolean): void {
    this.sources.add(socket);
    if (!isUpgraded || socket.destroyed) return;
    this.connections.push(socket.once("close", this.hold()));
  }

  pipe(from: Readable, to: Writable): Cancel {
    this.sources.add(from);
    this.sinks.add(to);
    return pacedPipe(from, to, this.host);
  }

  cut(): void {
    for (const socket of this.connections) resetConnection(socket);
  }

  private hold(): Cancel {
    this.holds++;
    return () => {
      if (--this.holds === 0) this.host.over();
    };
  }
}
