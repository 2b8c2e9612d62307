// An HTTP server to run as a service's replica. Variables and paths choose how it behaves.

import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { WebSocketServer } from "ws";

const { BERTH_PORT, BERTH_NODE, VERSION, NEVER_READY } = process.env;
const me = { version: VERSION, node: BERTH_NODE, pid: process.pid };
let healthy = !NEVER_READY;
let drops = 0;

const PATHS = {
  health: (_request, response) => response.writeHead(healthy ? 200 : 500).end(),
  sicken(_request, response) {
    healthy = false;
    response.end(JSON.stringify(me));
  },
  slow: (request, response) => request.resume().on("end", () => setTimeout(() => response.end(JSON.stringify(me)), 30)),
  /** Answers at once, and sends back each piece of the body as it comes. */
  echo(request, response) {
    response.writeHead(200).flushHeaders();
    request.pipe(response);
  },
  async hash(request, response) {
    const hash = createHash("sha256");
    for await (const piece of request) hash.update(piece);
    response.end(hash.digest("hex"));
  },
  answer: (_request, response, query) =>
    response.writeHead(Number(query.get("status")), JSON.parse(query.get("headers"))).end(),
  raw: (request, _response, query) => request.socket.end(query.get("text")),
  /** Begins an answer that only the end of its connection would end. */
  unending: (request) => request.socket.write(`HTTP/1.0 200 OK\r\n\r\n${process.pid}\n`),
  /** Begins an answer. At SIGUSR2 it writes a little more and, living on, closes a chunked one or resets another. */
  forsaken({ socket, httpVersion }, response, query) {
    const chunked = query.has("chunked") && httpVersion === "1.1";
    if (chunked) response.write(`${process.pid}\n`);
    else socket.write(`HTTP/1.0 200 OK\r\n\r\n${process.pid}\n`);
    process.once("SIGUSR2", () =>
      (chunked ? response : socket).write("more", () => {
        socket.once("close", () => writeFileSync(query.get("done"), ""));
        if (chunked) socket.destroy();
        else socket.resetAndDestroy();
      }),
    );
  },
  /** Ends an answer at SIGUSR2, and resets the connection just after, as closing it with a body unread does. */
  hasty({ socket }, _response, query) {
    socket.write(`HTTP/1.0 200 OK\r\n\r\n${process.pid}\n`);
    socket.once("close", () => writeFileSync(query.get("done"), ""));
    process.once("SIGUSR2", () => socket.end("the end", () => socket.resetAndDestroy()));
  },
  /** Answers as fast as it is read and for ever, in chunks of `bytes`. */
  endless({ socket }, _response, query) {
    const bytes = Number(query.get("bytes"));
    const chunk = `${bytes.toString(16)}\r\n${"x".repeat(bytes)}\r\n`;
    const chunks = Buffer.from(chunk.repeat(Math.ceil(65_536 / chunk.length)));
    const more = (error) => error || socket.write(chunks, (failure) => setImmediate(more, failure));
    socket.write("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n", more);
  },
  /** Reads nothing, and never answers. */
  hang() {},
  /** Gives up its port, and lives on. */
  unlisten(_request, response) {
    response.setHeader("connection", "close").end(BERTH_PORT);
    server.close();
    setInterval(() => {}, 1000);
  },
  drop(request) {
    drops++;
    request.socket.destroy();
  },
};

const server = createServer({ maxHeaderSize: 65_536 }, (request, response) => {
  const { method, url, headers, socket } = request;
  const { pathname, searchParams } = new URL(url, "http://replica");
  const describe = () => response.end(JSON.stringify({ ...me, method, url, headers, drops, peer: socket.remotePort }));
  (PATHS[pathname.slice(1)] ?? describe)(request, response, searchParams);
});

new WebSocketServer({ server, path: "/socket" }).on("connection", (socket, { url, headers }) => {
  socket.send(JSON.stringify({ url, headers }));
  socket.on("message", (data) => socket.send(data)).on("close", () => console.log("a socket closed"));
});

// It has no handler for SIGTERM, so a request that is under way when it is stopped fails.
server.listen(Number(BERTH_PORT), "127.0.0.1", 4096, () => console.log(`version ${VERSION} listens`));
