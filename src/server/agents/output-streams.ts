import { addAbortSignal, type Readable } from "node:stream";
import type { Order } from "../../model/protocol.ts";
import type { Decider } from "../decider.ts";
import { ExpectedCalls } from "./expected-calls.ts";

export type WantedOutput = Omit<Extract<Order, { type: "stream" }>, "type" | "token">;

/** Each is a connection. Output that finds no room here is sent when its attempt has ended. */
const MOST_STREAMS = 4_096;

/** Pairs the followers that want a running attempt's output with the connections that agents dial to bring it. */
export class OutputStreams {
  private readonly calls = new ExpectedCalls<Readable>();
  private open = 0;

  /** Hands `take` each piece in turn, and none once `signal` has aborted. Says whether all of them came. */
  async read(
    { decider, node }: { decider: Decider; node: string },
    wanted: WantedOutput,
    signal: AbortSignal,
    take: (piece: Buffer) => Promise<void>,
  ): Promise<boolean> {
    if (this.open >= MOST_STREAMS || signal.aborted) return false;
    this.open++;
    try {
      const order = (token: string): boolean => decider.requestStream(node, { type: "stream", token, ...wanted });
      const body = await this.calls.expect(node, order, signal);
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
    return this.calls.deliver(token, node, body);
  }
}
