import type { Socket } from "node:net";
import { constants } from "node:os";
import type { OutputStream } from "../../../model/wire/protocol.ts";
import {
  Channel,
  type FromProcess,
  INPUT_WINDOW_BYTES,
  OUTPUT_WINDOW_BYTES,
  type ProcessExit,
  type ToProcess,
} from "../../../platform/streams/channel.ts";
import type { OutputSource } from "../output/turns.ts";
import type { Stdio } from "./stdio.ts";

/** What an attachment tells the session that owns it. */
export interface AttachmentOwner {
  signalled(signal: NodeJS.Signals): void;
  /** The client has gone, and none has taken its place. */
  detached(): void;
}

export function refuseSession(socket: Socket, message: string): void {
  new Channel<FromProcess, never>(socket, {}).send({ type: "refused", message });
}

const isSize = (cells: number): boolean => Number.isInteger(cells) && cells > 0 && cells < 2 ** 16;

/** Attaches one client at a time to a program's streams. No server has checked what a client sends. */
export class Attachment implements OutputSource {
  /** The input received from all clients together. */
  inputBytes = 0;

  private client: Channel<FromProcess, ToProcess> | undefined;
  private readonly paused = { byClient: false, forTurn: false };
  /** Flow control for the present client. One that does not acknowledge output is held back by its connection alone. */
  private flow: { sentBytes: number; takenBytes?: number } = { sentBytes: 0 };
  private finished = false;

  constructor(
    private readonly stdio: Stdio,
    private readonly owner: AttachmentOwner,
  ) {}

  /** Replaces the client before, whose connection may be dead without anyone knowing yet. */
  attach(socket: Socket): void {
    this.client?.socket.destroy();
    const client: Channel<FromProcess, ToProcess> = new Channel(socket, {
      message: (message) => this.finished || this.handle(message),
      data: (_, bytes) => this.feed(bytes, client),
      drained: () => this.keepPace(),
      closed: () => {
        if (this.client !== client) return;
        this.client = undefined;
        if (!this.finished) this.owner.detached();
      },
    });
    this.client = client;
    this.flow = { sentBytes: 0 };
    client.send({ type: "ready", inputBytes: this.inputBytes });
    this.pauseFor("byClient", false);
  }

  output(stream: OutputStream, chunk: Buffer): void {
    this.client?.write(stream, chunk);
    this.flow.sentBytes += chunk.length;
    this.keepPace();
  }

  /** Lets the program go on printing, to nobody. */
  discardOutput(): void {
    this.pauseFor("byClient", false);
  }

  pauseForTurn(paused: boolean): void {
    this.pauseFor("forTurn", paused);
  }

  finish(exit: ProcessExit): void {
    this.finished = true;
    this.stdio.close();
    this.client?.send({ type: "exit", ...exit });
  }

  private keepPace(): void {
    if (!this.client) return;
    const { sentBytes, takenBytes = Number.POSITIVE_INFINITY } = this.flow;
    const windowBytes = Math.min(OUTPUT_WINDOW_BYTES.first + takenBytes, OUTPUT_WINDOW_BYTES.most);
    this.pauseFor("byClient", this.client.socket.writableNeedDrain || sentBytes - takenBytes >= windowBytes);
  }

  private pauseFor(reason: keyof Attachment["paused"], paused: boolean): void {
    this.paused[reason] = paused;
    this.stdio.setPaused(this.paused.byClient || this.paused.forTurn);
  }

  private feed(bytes: Buffer, client: Channel<FromProcess, ToProcess>): void {
    const { input } = this.stdio;
    // An earlier client may have left a window's worth.
    if (input.writableLength > 2 * INPUT_WINDOW_BYTES) return void client.socket.destroy();
    const taken = (): void => client.send({ type: "taken", bytes: bytes.length });
    this.inputBytes += bytes.length;
    if (input.writable) input.write(bytes, taken);
    else taken();
  }

  private handle(message: ToProcess): void {
    const { stdio } = this;
    if (message.type === "taken" && Number.isSafeInteger(message.bytes)) {
      this.flow.takenBytes = (this.flow.takenBytes ?? 0) + message.bytes;
      this.keepPace();
    }
    if (message.type === "end" && stdio.input.writable) stdio.input.end();
    if (message.type === "resize" && isSize(message.rows) && isSize(message.columns)) stdio.resize(message);
    if (message.type !== "signal") return;
    const signal = Object.keys(constants.signals).find((name) => name === message.signal);
    if (signal) this.owner.signalled(signal as NodeJS.Signals);
  }
}
