import type { Socket } from "node:net";
import type { StreamOrder } from "../../host.ts";
import { readJsonLines } from "../../json-lines.ts";
import type { Captures } from "./captures.ts";

export type OutputRequest = Pick<StreamOrder, "attempt" | "stream" | "offset" | "follow">;

/** Answers one line of JSON with a stream's raw bytes, no faster than they are read. */
export function serveOutput(socket: Socket, captures: Captures): void {
  socket.on("error", () => undefined);
  readJsonLines<OutputRequest>(socket, ({ attempt, stream, offset, follow }) => {
    const capture = captures.find(attempt);
    if (!capture) {
      socket.end();
      return;
    }
    const spool = capture[stream];
    const end = follow ? Number.POSITIVE_INFINITY : spool.bytes;
    let position = offset;
    let sending = false;
    const send = (): void => {
      if (sending || !socket.writable) return;
      try {
        const chunk = position < end ? spool.read(position) : undefined;
        if (chunk) {
          position = chunk.next;
          sending = true;
          socket.write(chunk.data, () => {
            sending = false;
            setImmediate(send);
          });
        } else if (capture.ended || !follow) {
          socket.end();
        }
      } catch {
        // The attempt was forgotten meanwhile, so the server has the rest.
        socket.end();
      }
    };
    socket.once("close", capture.subscribe(send));
    send();
  });
}
