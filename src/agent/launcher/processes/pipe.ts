import { closeSync, readSync } from "node:fs";
import { Socket } from "node:net";

const buffer = Buffer.allocUnsafe(64 * 1024);

/** A pipe holds 1 MiB at most, but a process outside the tree that was handed its other end might never stop. */
const MOST_FINAL_READS = 32;

/** The reading end of an output pipe. A short task's is read once, at its end, and never joins the event loop. */
export class OutputPipe {
  private socket: Socket | undefined;

  constructor(
    private readonly fd: number,
    private readonly output: (chunk: Buffer) => void,
  ) {}

  watch(socket: Socket = new Socket({ fd: this.fd, readable: true, writable: false })): void {
    this.socket = socket;
    this.socket.on("data", this.output).on("error", () => undefined);
  }

  setPaused(paused: boolean): void {
    if (paused) this.socket?.pause();
    else this.socket?.resume();
  }

  drainAndClose(): void {
    // What was read while it was paused comes first. Each of these reads emits `data`.
    while (this.socket?.readableLength) this.socket.read();
    // A socket closes the descriptor at the end of its input, and the number may be another file's by now.
    if (this.socket?.destroyed) return;
    try {
      for (let reads = 0; reads < MOST_FINAL_READS; reads++) {
        const bytes = readSync(this.fd, buffer, 0, buffer.length, null);
        if (bytes === 0) break;
        this.output(buffer.subarray(0, bytes));
      }
    } catch {
      // Empty, though still open elsewhere.
    }
    if (this.socket) this.socket.destroy();
    else closeSync(this.fd);
  }
}
