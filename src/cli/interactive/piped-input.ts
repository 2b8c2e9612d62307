import type { Readable } from "node:stream";
import type { RemoteProcess } from "../../client/sessions/remote-process.ts";

/** More than can be on its way when a connection breaks. Input no longer than this also serves a retry. */
const KEPT_BYTES = 8 * 1024 * 1024;

/** This process's input, with the latest of it kept so that it can go on where a new connection needs it. */
export class PipedInput {
  /** Resolves at its first byte. */
  readonly started: Promise<unknown>;

  private readonly kept: Buffer[] = [];
  private keptFrom = 0;
  private readBytes = 0;
  private ended = false;
  private remote: RemoteProcess | undefined;

  constructor(
    private readonly source: Readable,
    failed: (error: Error) => void,
  ) {
    source.on("error", failed).on("data", (chunk: Buffer) => this.take(chunk));
    this.started = new Promise((resolve) => source.once("data", resolve));
    source.once("end", () => {
      this.ended = true;
      this.remote?.stdin.end();
    });
  }

  /** True once the input has ended without a byte. The task can then run with no input attached. */
  get isEmpty(): boolean {
    return this.ended && this.readBytes === 0;
  }

  /** Whether the task would miss some of it if this process left. */
  get isUnderWay(): boolean {
    return this.readBytes > 0 && !this.remote?.stdin.writableFinished;
  }

  /** Returns false if the bytes that the process needs next are no longer kept. */
  sendTo(remote: RemoteProcess): boolean {
    const skipped = remote.earlierInputBytes - this.keptFrom;
    if (skipped < 0) return false;
    this.remote = remote;
    remote.stdin.on("drain", () => this.source.resume());
    const wantsMore = remote.stdin.write(Buffer.concat(this.kept).subarray(skipped));
    if (this.ended) remote.stdin.end();
    else if (wantsMore) this.source.resume();
    return true;
  }

  private take(chunk: Buffer): void {
    this.kept.push(chunk);
    this.readBytes += chunk.length;
    while (this.readBytes - this.keptFrom > KEPT_BYTES) this.keptFrom += this.kept.shift()?.length ?? 0;
    if (!this.remote?.stdin.writable || !this.remote.stdin.write(chunk)) this.source.pause();
  }
}
