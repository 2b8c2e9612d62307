import { roughLength } from "../../model/base/rough-length.ts";
import type { ExitReport } from "../../model/wire/protocol.ts";

/** A message is closed once it holds this many bytes of exits. */
const MESSAGE_BYTES = 512 * 1024;

/** How far exits may be ahead of the server's reading. Pings and other users' exits wait behind no more than that. */
const WINDOW_BYTES = 2 * MESSAGE_BYTES;

/** The exits that one connection has yet to send. Users take turns. */
export class ExitQueue {
  private readonly queues = new Map<string, Set<ExitReport>>();
  /** For each unanswered ping, the bytes that were sent between the previous ping and it. */
  private readonly beforePings: number[] = [];
  private sincePingBytes = 0;
  private aheadBytes = 0;

  get canSend(): boolean {
    return this.queues.size > 0 && this.aheadBytes < WINDOW_BYTES;
  }

  /** Only the answer to a ping shows how far the server has read. */
  get needsPing(): boolean {
    return this.sincePingBytes >= MESSAGE_BYTES;
  }

  add(user: string, exit: ExitReport): void {
    this.queues.set(user, (this.queues.get(user) ?? new Set()).add(exit));
  }

  all(): ExitReport[] {
    return [...this.queues.values()].flatMap((queue) => [...queue]);
  }

  /** The exits for one message. */
  take(): ExitReport[] {
    const exits: ExitReport[] = [];
    let bytes = 0;
    // A queue that is put back is reached again, after the others.
    for (const [user, queue] of this.canSend ? this.queues : []) {
      if (bytes >= MESSAGE_BYTES) break;
      const exit = queue.values().next().value as ExitReport;
      queue.delete(exit);
      exits.push(exit);
      bytes += roughLength(exit);
      this.queues.delete(user);
      if (queue.size > 0) this.queues.set(user, queue);
    }
    this.sincePingBytes += bytes;
    this.aheadBytes += bytes;
    return exits;
  }

  pinged(): void {
    this.beforePings.push(this.sincePingBytes);
    this.sincePingBytes = 0;
  }

  ponged(): void {
    this.aheadBytes -= this.beforePings.shift() ?? 0;
  }
}
