import { once, setMaxListeners } from "node:events";
import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import { HttpRefusal, toRefusal } from "../http/errors.ts";
import type { BaseContext } from "../loop/context.ts";
import type { Leader, Role } from "../loop/leader.ts";

export const NDJSON = "application/x-ndjson";

const KEEP_ALIVE_MS = 4_000;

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
class UnreadFrames {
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

const unread = new UnreadFrames();

export interface FrameStream<Frame> {
  /** Aborts when the follower has left, the leader is finished, the token is void, or the stream has ended. */
  signal: AbortSignal;
  /** Writes at once, and resolves when more may be written. Throws once `signal` has aborted. */
  send(frame: Frame): Promise<void>;
  /** The two halves of `send`, for a producer that lets go of its data before it waits. False means to wait. */
  write(frame: Frame): boolean;
  writable(): Promise<void>;
}

/** Answers with one JSON frame a line, for as long as `produce` runs. If it fails, the last frame says why. */
export async function streamFrames<Frame>(
  reply: FastifyReply,
  { leadership, log }: BaseContext,
  leader: Leader,
  produce: (frames: FrameStream<Frame>) => Promise<void>,
): Promise<void> {
  const response = reply.hijack().raw;
  const user = reply.request.user.name;
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, reply.request.authorization.revoked]);
  setMaxListeners(0, signal);
  const write = (frame: unknown): boolean => response.write(`${JSON.stringify(frame)}\n`);
  const end = (): void => over.abort(new HttpRefusal("unavailable", "the leader has changed; resume the stream"));
  const checkRole = (role: Role): void => {
    if (role.role !== "leader" || role.leader !== leader) end();
  };
  const stopWatching = leadership.watch(checkRole);
  checkRole(leadership.current());
  if (response.once("close", end).destroyed) end();
  response.once("close", () => unread.taken(user, response));
  const keepAlive = setInterval(() => {
    if (!response.writableNeedDrain) write({ type: "keepalive" });
  }, KEEP_ALIVE_MS);

  let drained: Promise<unknown> | undefined;
  const writable = async (): Promise<void> => {
    signal.throwIfAborted();
    if (!response.writableNeedDrain) return;
    drained ??= once(response, "drain", { signal })
      .then(() => unread.taken(user, response))
      .finally(() => {
        drained = undefined;
      });
    unread.waits(user, response);
    await drained;
  };
  // Not async, since that would keep the frame in memory while it waits.
  const send = (frame: Frame): Promise<void> => {
    if (!signal.aborted) write(frame);
    return writable();
  };

  response.writeHead(200, { "content-type": NDJSON, "cache-control": "no-store" });
  try {
    await produce({ signal, send, write: (frame) => !signal.aborted && write(frame), writable });
  } catch (error) {
    write({ type: "error", error: toRefusal(signal.aborted ? signal.reason : error, log) });
  } finally {
    clearInterval(keepAlive);
    stopWatching();
    end();
    response.end();
  }
}
