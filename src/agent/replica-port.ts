import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, type Socket } from "node:net";
import type { Cancel } from "../model/host.ts";
import { formatDuration } from "../model/quantities.ts";
import type { Probe } from "../model/service-spec.ts";
import { describeError } from "../platform/errors.ts";

/** A program that listens on `localhost` may have taken either loopback address. `signal` also ends the socket. */
export function connectReplica(port: number, signal: AbortSignal): Promise<Socket> {
  const dial = async (host: string): Promise<Socket> => {
    const socket = connect({ host, port, signal, allowHalfOpen: true, noDelay: true }).on("error", () => undefined);
    await once(socket, "connect");
    return socket;
  };
  return dial("127.0.0.1").catch((error) => dial("::1").catch(() => Promise.reject(error)));
}

export function probe(
  port: number,
  spec: Probe | null,
  timeoutMs: number,
  done: (failure: string | null) => void,
): Cancel {
  const abort = new AbortController();
  const what = spec ? `${(spec.method ?? "get").toUpperCase()} ${spec.url ?? "/"}` : `port ${port}`;
  const cancel = (): void => {
    clearTimeout(timer);
    abort.abort();
  };
  const finish = (problem: string | null): void => {
    if (abort.signal.aborted) return;
    cancel();
    done(problem && `${what}: ${problem}`);
  };
  const timer = setTimeout(
    () => finish(`no answer within ${formatDuration(timeoutMs)}`),
    Math.min(timeoutMs, 2 ** 31 - 1),
  );
  connectReplica(port, abort.signal)
    .then((socket) => spec && ask(socket, port, spec))
    .then(finish, (error) => finish(describeError(error)));
  return cancel;
}

async function ask(
  socket: Socket,
  port: number,
  { method, url = "/", headers = [], body }: Probe,
): Promise<string | null> {
  const path = url.replace(/[^!-~]+/g, encodeURIComponent);
  const sent = request({ host: "localhost", port, method, path, createConnection: () => socket });
  for (const { name, value } of headers) sent.setHeader(name, value);
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    sent.on("response", resolve).on("error", reject).end(body);
  });
  // Hanging up in mid-answer would fill the replica's log with broken pipes.
  await once(answer.resume(), "end");
  const status = answer.statusCode ?? 0;
  return status >= 200 && status < 300 ? null : `HTTP ${status}`;
}
