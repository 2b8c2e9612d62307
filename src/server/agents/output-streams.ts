import { addAbortSignal, type Readable } from "node:stream";
import type { Order, StreamOutline } from "../../model/protocol.ts";
import type { Decider } from "../decider.ts";
import { ExpectedCalls } from "./expected-calls.ts";

export type WantedOutput = Omit<Extract<Order, { type: "stream" }>, "type" | "token">;

export interface StreamCall {
  body: Readable;
  outline?: StreamOutline;
}

export interface StreamTaker {
  /** Comes before the pieces, if the node gives one. */
  outlined(outline: StreamOutline): Promise<void>;
  take(piece: Buffer): Promise<void>;
}

/** Each is a connection. Output that finds no room here is sent when its attempt has ended. */
const MOST_STREAMS = 4_096;

/** Pairs the followers that want a running attempt's output with the connections that agents dial to bring it. */
export class OutputStreams {
  private readonly calls = new ExpectedCalls<StreamCall>();
  private open = 0;

  /** Hands `taker` each piece in turn, and none once `signal` has aborted. Says whether all of them came. */
  async read(
    { decider, node }: { decider: Decider; node: string },
    wanted: WantedOutput,
    signal: AbortSignal,
    taker: StreamTaker,
  ): Promise<boolean> {
    if (this.open >= MOST_STREAMS || signal.aborted) return false;
    this.open++;
    try {
      const order = (token: string): boolean => decider.requestStream(node, { type: "stream", token, ...wanted });
      const call = await this.calls.expect(node, order, signal);
      if (!call) return false;
      const body = addAbortSignal(signal, call.body);
      if (call.outline && !signal.aborted) await taker.outlined(call.outline);
      for await (const piece of body) if (!signal.aborted) await taker.take(piece);
      return !signal.aborted;
    } catch {
      return false;
    } finally {
      this.open--;
    }
  }

  /** Takes an agent's call. False unless that token was issued to that node, and is still wanted. */
  deliver(token: string, node: string, call: StreamCall): boolean {
    return this.calls.deliver(token, node, call);
  }
}
