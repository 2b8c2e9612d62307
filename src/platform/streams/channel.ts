import type { Socket } from "node:net";
import type { TerminalSize } from "../../model/job/session-spec.ts";
import { parseMessage } from "./json.ts";

/**
 * How a client talks to a process on a node, end to end: servers and agents pass the bytes on unread. A frame is a
 * byte for its kind, four for the length of the rest, and then the bytes of a stream or a message in JSON.
 */

const KINDS = ["message", "stdin", "stdout", "stderr"] as const;
const HEADER_BYTES = 5;
export const LONGEST_FRAME_BYTES = 256 * 1024;

/** Input beyond this waits at the client until more is `taken`, so that a signal never queues behind unread input. */
export const INPUT_WINDOW_BYTES = 1024 * 1024;

/**
 * Without a window, a process whose client does not read would first fill megabytes of buffers at every hop. It starts
 * small, and grows by what the client takes, as a distant one needs.
 */
export const OUTPUT_WINDOW_BYTES = { first: 128 * 1024, most: 8 * 1024 * 1024 };

export type StreamName = Exclude<(typeof KINDS)[number], "message">;

export type ToProcess =
  /** The client has taken so much more output. Once it has said this, it is sent only a window beyond what it took. */
  | { type: "taken"; bytes: number }
  | { type: "end" }
  | ({ type: "resize" } & TerminalSize)
  | { type: "signal"; signal: string };

export interface ProcessExit {
  /** 128 plus the signal's number for a program that a signal ended. */
  exitCode: number;
  /** Why it could not start, or why Berth ended it. */
  message: string | null;
}

export type FromProcess =
  /** One of these two comes first. `inputBytes` counts what earlier clients have sent. */
  | { type: "ready"; inputBytes: number }
  | { type: "refused"; message: string }
  | { type: "taken"; bytes: number }
  /** The last. The client closes the connection, since a close at the other end could cut off unread output. */
  | ({ type: "exit" } & ProcessExit);

export interface ChannelListener<Incoming> {
  /** It is an object, but nothing else about it has been checked. */
  message(message: Incoming): void;
  data(stream: StreamName, bytes: Buffer): void;
  drained(): void;
  closed(): void;
}

export class Channel<Outgoing, Incoming> {
  private unread: Buffer = Buffer.alloc(0);

  constructor(
    readonly socket: Socket,
    private readonly listener: Partial<ChannelListener<Incoming>>,
  ) {
    socket.on("data", (chunk: Buffer) => this.receive(chunk)).on("drain", () => listener.drained?.());
    socket.on("error", () => undefined).once("end", () => socket.destroy());
    socket.once("close", () => listener.closed?.()).resume();
  }

  send(message: Outgoing): void {
    this.frame("message", Buffer.from(JSON.stringify(message)));
  }

  /** Copies the bytes. False if more should wait for `drained`. */
  write(stream: StreamName, bytes: Buffer): boolean {
    for (let at = 0; at < bytes.length; at += LONGEST_FRAME_BYTES) {
      this.frame(stream, bytes.subarray(at, at + LONGEST_FRAME_BYTES));
    }
    return !this.socket.writableNeedDrain;
  }

  private frame(kind: (typeof KINDS)[number], body: Buffer): void {
    const header = Buffer.alloc(HEADER_BYTES, KINDS.indexOf(kind));
    header.writeUInt32BE(body.length, 1);
    if (this.socket.writable) this.socket.write(Buffer.concat([header, body]));
  }

  private receive(chunk: Buffer): void {
    this.unread = this.unread.length === 0 ? chunk : Buffer.concat([this.unread, chunk]);
    while (this.unread.length >= HEADER_BYTES && !this.socket.destroyed) {
      const kind = KINDS[this.unread.readUInt8(0)];
      const length = this.unread.readUInt32BE(1);
      if (!kind || length > LONGEST_FRAME_BYTES) return void this.socket.destroy();
      if (this.unread.length < HEADER_BYTES + length) return;
      const body = this.unread.subarray(HEADER_BYTES, HEADER_BYTES + length);
      this.unread = this.unread.subarray(HEADER_BYTES + length);
      if (kind === "message") this.deliver(body);
      else this.listener.data?.(kind, body);
    }
  }

  private deliver(body: Buffer): void {
    const message = parseMessage<Incoming>(body.toString());
    if (message) this.listener.message?.(message);
    else this.socket.destroy();
  }
}
