import { once, setMaxListeners } from "node:events";
import type { FastifyReply } from "fastify";
import type { Decider, Role } from "../decider.ts";
import { unknownToken } from "../http/access.ts";
import { HttpRefusal, toRefusal } from "../http/errors.ts";
import type { Services } from "../services.ts";

export const NDJSON = "application/x-ndjson";

const KEEP_ALIVE_MS = 4_000;

export interface FrameStream<Frame> {
  /** Aborts when the follower has left, the decider is finished, the token is void, or the stream has ended. */
  signal: AbortSignal;
  /** Writes at once, and resolves when there is room for more. Throws once `signal` has aborted. */
  send(frame: Frame): Promise<void>;
}

/** Answers with one JSON frame a line, for as long as `produce` runs. If it fails, the last frame says why. */
export async function streamFrames<Frame>(
  reply: FastifyReply,
  { leadership, log }: Services,
  decider: Decider,
  produce: (frames: FrameStream<Frame>) => Promise<void>,
): Promise<void> {
  const response = reply.hijack().raw;
  const over = new AbortController();
  const { signal } = over;
  setMaxListeners(0, signal);
  const write = (frame: unknown): boolean => response.write(`${JSON.stringify(frame)}\n`);
  const end = (): void => over.abort(new HttpRefusal("unavailable", "the leader has changed; resume the stream"));
  const checkRole = (role: Role): void => {
    if (role.role !== "leader" || role.decider !== decider) end();
  };
  const stopWatching = leadership.watch(checkRole);
  checkRole(leadership.current());
  if (response.once("close", end).destroyed) end();
  const keepAlive = setInterval(() => {
    // A stream must not outlive its token.
    if (!decider.userByToken(reply.request.user.tokenHash)) over.abort(unknownToken());
    else if (!response.writableNeedDrain) write({ type: "keepalive" });
  }, KEEP_ALIVE_MS);

  let drained: Promise<unknown> | undefined;
  const send = async (frame: Frame): Promise<void> => {
    signal.throwIfAborted();
    if (write(frame)) return;
    drained ??= once(response, "drain", { signal }).finally(() => {
      drained = undefined;
    });
    await drained;
  };

  response.writeHead(200, { "content-type": NDJSON, "cache-control": "no-store" });
  try {
    await produce({ signal, send });
  } catch (error) {
    write({ type: "error", error: toRefusal(signal.aborted ? signal.reason : error, log) });
  } finally {
    clearInterval(keepAlive);
    stopWatching();
    end();
    response.end();
  }
}
