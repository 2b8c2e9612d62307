import { rmSync } from "node:fs";
import { connect, createServer, type Server, type ServerOpts, type Socket } from "node:net";
import type { Link } from "../../model/base/host.ts";
import { parseMessage } from "../../platform/streams/json.ts";

/** Messages between an agent and its launcher, which trust each other: one line of JSON each. */

/**
 * A connection that cannot be accepted, as when descriptors run out, fails for its caller and must not end this
 * process.
 */
export function listenLocally(path: string, serve: (socket: Socket) => void, options: ServerOpts = {}): Server {
  const server = createServer(options, (socket) => serve(socket.on("error", () => undefined)));
  rmSync(path, { force: true });
  return server.listen(path, () => server.on("error", () => undefined));
}

export function jsonLink<Message>(socket: Socket): Link<Message> {
  return {
    send(message: Message): void {
      if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
    },
    close: () => socket.destroy(),
  };
}

/** A line that the end of the connection cuts short is never delivered. */
export function readJsonLines<Message>(socket: Socket, receive: (message: Message) => void): void {
  let partial = "";
  socket.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() as string;
    for (const line of lines) {
      const message = parseMessage<Message>(line);
      if (message === undefined) socket.destroy();
      if (socket.destroyed) return;
      receive(message as Message);
    }
  });
}

/** Leaves the socket paused, with all that follows the line still to be read from it. */
export function readFirstLine<Message>(socket: Socket, receive: (message: Message) => void): void {
  const chunks: Buffer[] = [];
  const take = (chunk: Buffer): void => {
    const end = chunk.indexOf("\n");
    chunks.push(end === -1 ? chunk : chunk.subarray(0, end));
    if (end === -1) return;
    socket.off("data", take).pause();
    socket.unshift(chunk.subarray(end + 1));
    const message = parseMessage<Message>(Buffer.concat(chunks).toString());
    if (message === undefined) socket.destroy();
    else receive(message);
  };
  socket.on("data", take);
}

/** Sends one request on a connection of its own. Rejects unless an answer comes. */
export function askOnce<Request, Reply>(path: string, request: Request, signal?: AbortSignal): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const socket = connect({ path, signal });
    socket.on("error", reject).on("close", () => reject(new Error("it did not answer")));
    readJsonLines(socket, resolve);
    jsonLink<Request>(socket).send(request);
  });
}
