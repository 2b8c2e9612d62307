import { once } from "node:events";
import {
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type RequestOptions,
  ServerResponse,
  request as send,
} from "node:http";
import type { Socket } from "node:net";
import type { Cancel } from "../../model/base/host.ts";
import { PROCESSING_PREFERENCE } from "../../model/wire/api-version.ts";
import { KEEP_ALIVE_MS } from "../../platform/network/dial.ts";
import { HttpRefusal } from "./errors.ts";
import { type Pump, resetConnection, splice, UNPACED } from "./pump.ts";

/** One hop of a proxy: from a standby to its leader, or from the leader to a replica. */

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** The protocol to which the caller asks to switch. */
  upgrade?: string;
}

export interface Hop extends RequestOptions {
  headers: IncomingHttpHeaders;
  /** Changes the headers of the answer. */
  amend?(headers: IncomingHttpHeaders): void;
  /** Asked as an answer begins that ends only with this connection. Resolves, after that end, with whether it is whole. */
  endsWhole?(socket: Socket): Promise<boolean>;
  /** What moves the request's body, and what moves the answer that has these headers. */
  onward?: Pump;
  back?(headers: IncomingHttpHeaders): Pump | undefined;
}

/** Nothing has been said to the caller. Unless `sent`, nothing has been read from them either. */
export class Unanswered extends Error {
  constructor(
    message: string,
    readonly sent: boolean,
  ) {
    super(message);
  }
}

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect)$/;

/** Node makes no response for a request to upgrade. With one, it can be refused or redirected like any other. */
export function upgradeExchange(request: IncomingMessage, head: Buffer): Exchange {
  const socket = request.socket.on("error", () => socket.destroy());
  socket.setKeepAlive(true, KEEP_ALIVE_MS).unshift(head);
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  response.once("finish", () => socket.destroySoon());
  socket.on("drain", () => response.emit("drain"));
  return { request, response, upgrade: request.headers.upgrade?.toLowerCase() };
}

/** Grants a request for a tunnel, and hands over its connection. */
export function switchToTunnel({ request: { socket }, response }: Exchange): Socket {
  response.detachSocket(socket);
  socket.write("HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: berth-tunnel\r\n\r\n");
  return socket;
}

/** Tells once of the exchange's end. A response that waits behind another would not hear of its connection's. */
export function whenOver({ request: { socket }, response }: Exchange, listener: () => void): Cancel {
  const cancel = (): void => {
    socket.off("close", over);
    response.off("close", over);
  };
  const over = (): void => {
    cancel();
    listener();
  };
  // A caller may send any number of requests ahead on one connection.
  socket.setMaxListeners(0).on("close", over);
  response.on("close", over);
  return cancel;
}

/** A message's headers without those that are about its connection alone. */
export function endToEnd({ headers }: IncomingMessage): IncomingHttpHeaders {
  const listed = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name) && !listed.includes(name)),
  );
}

export function hasBody({ request: { headers }, upgrade }: Exchange): boolean {
  return !upgrade && ("transfer-encoding" in headers || Number(headers["content-length"]) > 0);
}

/** Streams the request on and its answer back. Resolves once the answer has begun, or the caller has left. */
export async function relay(exchange: Exchange, { amend, endsWhole, onward, back, ...hop }: Hop): Promise<void> {
  const { request, response } = exchange;
  if (request.socket.destroyed) return;
  const { method, url: path } = request;
  const outgoing = send({ method, path, ...hop, headers: framed(hop.headers, exchange) });
  onward?.onRequest?.(outgoing);
  let stopSending: Cancel | undefined;
  const cancelCleanUp = whenOver(exchange, () => {
    // The rest of a body that was answered early is read and dropped, so that its sender sees the answer.
    stopSending?.();
    if (!response.writableFinished || !outgoing.writableEnded) outgoing.destroy();
  });
  if (request.headers.prefer === PROCESSING_PREFERENCE)
    outgoing.on("information", () => response.writableNeedDrain || response.writeProcessing());
  let answer: IncomingMessage | undefined;
  try {
    const answered = answerTo(outgoing, exchange);
    await Promise.race([once(outgoing, "socket"), answered]);
    stopSending = sendBody(exchange, outgoing, onward ?? UNPACED);
    answer = await answered;
    const headers = endToEnd(answer);
    amend?.(headers);
    const pump = back?.(headers) ?? UNPACED;
    pump.onResponse?.(answer.socket, answer.statusCode === 101);
    if (answer.statusCode === 101) return switchProtocols(exchange, headers, answer.socket, pump);
    beginAnswer(exchange, answer, headers, endsByClosing(answer, method) ? endsWhole?.(answer.socket) : undefined);
    pump.pipe(answer, response);
  } catch (error) {
    cancelCleanUp();
    outgoing.destroy();
    if (answer?.statusCode === 101) answer.socket.destroy();
    stopSending?.();
    if (error instanceof HttpRefusal) throw error;
    if (!request.socket.destroyed) throw new Unanswered((error as Error).message, stopSending !== undefined);
  }
}

/** Returns what stops it, and has the rest of the body dropped. */
function sendBody(exchange: Exchange, outgoing: ClientRequest, pump: Pump): Cancel {
  const { request } = exchange;
  const end = (): unknown => outgoing.end();
  const stop = hasBody(exchange) ? pump.pipe(request, outgoing) : undefined;
  if (stop && !request.readableEnded) {
    request.once("end", end);
    outgoing.flushHeaders();
  } else end();
  return () => {
    stop?.();
    request.off("end", end).resume();
  };
}

/** A body's length is stated as Node understood it, so that the next hop cannot take a body for a request. */
function framed(given: IncomingHttpHeaders, { request, upgrade }: Exchange): IncomingHttpHeaders {
  const { "content-length": _, ...headers } = given;
  if (upgrade) return { ...headers, connection: "upgrade", upgrade };
  const name = "transfer-encoding" in request.headers ? "transfer-encoding" : "content-length";
  return name in request.headers ? { ...headers, [name]: request.headers[name] } : headers;
}

function answerTo(outgoing: ClientRequest, { upgrade }: Exchange): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(new Error("it switched protocols unasked"));
    outgoing.on("error", reject).once("close", () => reject(new Error("the connection closed")));
    outgoing.once("response", (answer) => (answer.statusCode === 101 ? refuse() : resolve(answer)));
    if (!upgrade) return;
    outgoing.once("upgrade", (answer, socket, head) => {
      socket.on("error", () => socket.destroy()).unshift(head);
      resolve(answer);
    });
  });
}

function endsByClosing({ statusCode, headers }: IncomingMessage, method: string | undefined): boolean {
  if (method === "HEAD" || statusCode === 204 || statusCode === 304) return false;
  return !("content-length" in headers || /chunked\s*$/i.test(headers["transfer-encoding"] ?? ""));
}

function beginAnswer(
  { request, response }: Exchange,
  answer: IncomingMessage,
  headers: IncomingHttpHeaders,
  isWhole: Promise<boolean> | undefined,
): void {
  response.writeHead(answer.statusCode as number, headers);
  // A stream is announced although its first piece may be long in coming.
  if (!("content-length" in headers)) response.flushHeaders();
  // An answer that was cut short must not pass for a whole one. HTTP/1.0 has no chunks by whose lack to tell.
  const abort = (): unknown => (request.httpVersion === "1.0" ? resetConnection(request.socket) : response.destroy());
  answer.on("error", abort).once("end", async () => ((await isWhole) === false ? abort() : response.end()));
}

function switchProtocols({ request, upgrade }: Exchange, headers: IncomingHttpHeaders, far: Socket, pump: Pump): void {
  const lines = Object.entries({ ...headers, connection: "upgrade", upgrade }).flatMap(([name, values]) =>
    [values].flat().map((value) => `${name}: ${value}\r\n`),
  );
  request.socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1");
  splice(request.socket, far, { halfOpen: upgrade === "berth-tunnel" }, pump);
}
