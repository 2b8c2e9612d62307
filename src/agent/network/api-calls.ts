import { createServer, type Socket } from "node:net";
import type { Cancel } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import { listenLocally, readFirstLine } from "../ipc/json-lines.ts";
import type { CallHeader } from "../ipc/messages.ts";

/** Accepts the connections that tasks make to the API relay, as the launcher passes them on. */
export function acceptApiCalls(path: string, relay: (attempt: AttemptId, socket: Socket) => void): Cancel {
  const server = createServer({ allowHalfOpen: true }, (socket) =>
    readFirstLine<CallHeader>(socket, ({ attempt }) => relay(attempt, socket)),
  );
  listenLocally(server, path);
  return () => server.close();
}
