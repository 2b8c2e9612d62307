import type { ServerResponse } from "node:http";

const MAX_UNREAD_BYTES = 32 * 1024 * 1024;

interface Backlog {
  /** The stream that has waited longest comes first. */
  bytesOf: Map<ServerResponse, number>;
  bytes: number;
}

/**
 * Bounds what each user's streams have written and their readers have not taken. A stream may wait for as long as its
 * reader likes, as behind a pager. Past the bound the one that has waited longest is cut, and its reader can resume it.
 */
export class UnreadFrames {
  private readonly backlogs = new Map<string, Backlog>();

  waits(user: string, response: ServerResponse): void {
    if (response.destroyed) return;
    const backlog = this.backlogs.get(user) ?? { bytesOf: new Map(), bytes: 0 };
    this.backlogs.set(user, backlog);
    backlog.bytes += response.writableLength - (backlog.bytesOf.get(response) ?? 0);
    backlog.bytesOf.set(response, response.writableLength);
    for (const oldest of backlog.bytesOf.keys()) {
      if (backlog.bytes <= MAX_UNREAD_BYTES || backlog.bytesOf.size === 1) return;
      this.taken(user, oldest.destroy());
    }
  }

  taken(user: string, response: ServerResponse): void {
    const backlog = this.backlogs.get(user);
    if (!backlog) return;
    backlog.bytes -= backlog.bytesOf.get(response) ?? 0;
    backlog.bytesOf.delete(response);
    if (backlog.bytesOf.size === 0) this.backlogs.delete(user);
  }
}
