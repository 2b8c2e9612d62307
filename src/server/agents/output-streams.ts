import { randomUUID } from "node:crypto";
import { addAbortSignal, type Readable } from "node:stream";
import type { Order } from "../../model/protocol.ts";
import type { Decider } from "../decider.ts";

export type WantedOutput = Omit<Extract<Order, { type: "stream" }>, "type" | "token">;

/** An order may be lost with its connection, so the wait for the agent's call has an end. */
const DIAL_PATIENCE_MS = 5_000;

/** Each is a connection. Output that finds no room here is sent when its attempt has ended. */
const MOST_STREAMS = 4_096;

/** Pairs the followers that want a running attempt's output with the connections that agents dial to bring it. */
export class OutputStreams {
  private readonly expected = new Map<string, { node: string; arrive(body: Readable): void }>();
  private open = 0;

  /** Hands `take` each piece in turn, and none once `signal` has aborted. Says whether all of them came. */
  async read(
    from: { decider: Decider; node: string },
    wanted: WantedOutput,
    signal: AbortSignal,
    take: (piece: Buffer) => Promise<void>,
  ): Promise<boolean> {
    if (this.open >= MOST_STREAMS || signal.aborted) return false;
    this.open++;
    try {
      const body = await this.order(from.decider, from.node, wanted, signal);
      if (!body) return false;
      for await (const piece of addAbortSignal(signal, body)) if (!signal.aborted) await take(piece);
      return !signal.aborted;
    } catch {
      return false;
    } finally {
      this.open--;
    }
  }

  /** Takes an agent's call. False unless that token was issued to that node, and is still wanted. */
  deliver(token: string, node: string, body: Readable): boolean {
    const expected = this.expected.get(token);
    if (expected?.node !== node) return false;
    expected.arrive(body);
    return true;
  }

  private order(
    decider: Decider,
    node: string,
    wanted: WantedOutput,
    signal: AbortSignal,
  ): Promise<Readable | undefined> {
    return new Promise((resolve) => {
      const token = randomUUID();
      const arrive = (body?: Readable): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", giveUp);
        this.expected.delete(token);
        resolve(body);
      };
      const giveUp = (): void => arrive();
      const timer = setTimeout(giveUp, DIAL_PATIENCE_MS);
      signal.addEventListener("abort", giveUp);
      this.expected.set(token, { node, arrive });
      if (!decider.requestStream(node, { type: "stream", token, ...wanted })) giveUp();
    });
  }
}
