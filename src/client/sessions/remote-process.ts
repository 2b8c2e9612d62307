import type { Socket } from "node:net";
import { Readable, Writable } from "node:stream";
import type { SessionTicket, TerminalSize } from "../../model/job/session-spec.ts";
import {
  Channel,
  type FromProcess,
  INPUT_WINDOW_BYTES,
  LONGEST_FRAME_BYTES,
  OUTPUT_WINDOW_BYTES,
  type ProcessExit,
  type StreamName,
  type ToProcess,
} from "../../platform/streams/channel.ts";
import { BrokenSessionError, RefusedError } from "../transport/errors.ts";

export type Place = SessionTicket["place"];

/** A process on a node. As with a child process, one whose output is not read comes to wait. */
export class RemoteProcess {
  readonly stdin = new Writable({
    write: (bytes: Buffer, _, done) => this.feed(bytes, done),
    final: (done) => {
      this.channel.send({ type: "end" });
      done();
    },
  });
  readonly stdout = this.newOutput();
  readonly stderr = this.newOutput();
  /** Rejects if the connection breaks first. Either way the outputs then end, after what they still hold. */
  readonly exited: Promise<ProcessExit>;
  /** How much input it had from clients before this one. */
  earlierInputBytes = 0;

  private readonly channel: Channel<ToProcess, FromProcess>;
  private readonly ready = deferred<void>();
  private readonly exit = deferred<ProcessExit>();
  private unacknowledgedInputBytes = 0;
  private unacknowledgedOutputBytes = 0;
  private resumeInput: (() => void) | undefined;

  /** Resolves once the node has accepted it. */
  static async over(socket: Socket, place: Place): Promise<RemoteProcess> {
    const process = new RemoteProcess(socket, place);
    await process.ready.promise;
    return process;
  }

  private constructor(
    socket: Socket,
    readonly place: Place,
  ) {
    this.exited = this.exit.promise;
    this.channel = new Channel(socket, {
      message: (message) => this.receive(message),
      data: (stream, bytes) => this.take(stream, bytes),
      closed: () => this.closed(),
    });
    this.channel.send({ type: "taken", bytes: 0 });
  }

  /** Goes to its process group. A task's own program takes only SIGHUP, which hangs up its terminal. */
  signal(signal: NodeJS.Signals): void {
    this.channel.send({ type: "signal", signal });
  }

  resize(size: TerminalSize): void {
    this.channel.send({ type: "resize", ...size });
  }

  /** Leaves. A further process gets SIGTERM, and SIGKILL after its job's grace. */
  close(): void {
    this.channel.socket.destroy();
  }

  private newOutput(): Readable {
    const resume = (): void => void this.channel.socket.resume();
    return new Readable({ read: resume }).once("close", resume);
  }

  private take(stream: StreamName, bytes: Buffer): void {
    if (stream === "stdin") return;
    if (!this[stream].destroyed && !this[stream].push(bytes)) this.channel.socket.pause();
    this.unacknowledgedOutputBytes += bytes.length;
    if (this.unacknowledgedOutputBytes < OUTPUT_WINDOW_BYTES.first) return;
    this.channel.send({ type: "taken", bytes: this.unacknowledgedOutputBytes });
    this.unacknowledgedOutputBytes = 0;
  }

  private feed(bytes: Buffer, done: () => void): void {
    let rest = bytes;
    while (rest.length > 0 && !this.channel.socket.destroyed) {
      const piece = rest.subarray(0, LONGEST_FRAME_BYTES);
      if (this.unacknowledgedInputBytes + piece.length > INPUT_WINDOW_BYTES) {
        this.resumeInput = () => this.feed(rest, done);
        return;
      }
      this.unacknowledgedInputBytes += piece.length;
      this.channel.write("stdin", piece);
      rest = rest.subarray(piece.length);
    }
    if (rest.length === 0) done();
  }

  private receive(message: FromProcess): void {
    switch (message.type) {
      case "ready":
        this.earlierInputBytes = message.inputBytes;
        this.ready.resolve();
        break;
      case "refused":
        this.ready.reject(new RefusedError({ code: "conflict", message: message.message }));
        this.close();
        break;
      case "taken": {
        const resume = this.resumeInput;
        this.resumeInput = undefined;
        this.unacknowledgedInputBytes -= message.bytes;
        resume?.();
        break;
      }
      case "exit":
        this.exit.resolve({ exitCode: message.exitCode, message: message.message });
        this.close();
    }
  }

  private closed(): void {
    const broken = new BrokenSessionError(`the connection to job ${this.place.job} on node ${this.place.node} broke`);
    this.ready.reject(broken);
    this.exit.reject(broken);
    this.stdin.destroy();
    this.stdout.push(null);
    this.stderr.push(null);
  }
}

/** Nobody need be waiting when it rejects. */
function deferred<T>(): { promise: Promise<T>; resolve(value: T): void; reject(error: Error): void } {
  let settlers!: { resolve(value: T): void; reject(error: Error): void };
  const promise = new Promise<T>((resolve, reject) => {
    settlers = { resolve, reject };
  });
  promise.catch(() => undefined);
  return { promise, ...settlers };
}
