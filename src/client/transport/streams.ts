import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Refusal } from "../../model/base/refusal.ts";
import { parseMessage } from "../../platform/streams/json.ts";
import type { Connection, Query } from "./connection.ts";
import { RefusedError, UnreachableError } from "./errors.ts";

export interface StreamOptions {
  /** Ends the following, which throws the signal's reason. */
  signal?: AbortSignal;
  /** Told once in each outage that has lasted a few seconds. The follower goes on trying. */
  onOutage?(error: Error): void;
  /** Waits out an outage from the start: for a caller that has just heard from the cluster. */
  patient?: boolean;
}

/** The frames that say something to the caller. */
export type Content<Frame> = Exclude<Frame, { type: "keepalive" | "error" }>;

export type Endpoint = { path: string; query: Query };

const RESUME_PAUSE_MS = 100;
const NOTICEABLE_OUTAGE_MS = 2_000;

/**
 * The frames of a stream that outlives its connections. The caller keeps `endpoint` up to date with where to resume.
 * The stream never ends by itself: the caller leaves at its last frame.
 */
export async function* resumingFrames<Frame>(
  connection: Connection,
  endpoint: Endpoint,
  { signal, onOutage, patient = false }: StreamOptions,
): AsyncGenerator<Content<Frame>> {
  const { streamSilenceMs, outageMs } = connection.followPatience;
  let reached = patient;
  let outage: { sinceMs: number; told: boolean } | undefined;
  for (;;) {
    try {
      const response = await connection.open(endpoint.path, endpoint.query, { signal });
      reached = true;
      for await (const line of lines(response, streamSilenceMs, signal)) {
        const frame = parseFrame(line);
        outage = undefined;
        if (frame.type !== "keepalive") yield frame as Content<Frame>;
      }
    } catch (error) {
      signal?.throwIfAborted();
      if (!reached || !isTransient(error)) throw error;
      outage ??= { sinceMs: performance.now(), told: false };
      const lastedMs = performance.now() - outage.sinceMs;
      if (lastedMs > outageMs) throw error;
      if (lastedMs > NOTICEABLE_OUTAGE_MS && !outage.told) {
        outage.told = true;
        onOutage?.(error);
      }
    }
    await sleep(RESUME_PAUSE_MS);
    await connection.prepareResume();
  }
}

function parseFrame(line: string): { type: string } {
  const frame = parseMessage<{ type?: string; error: Refusal }>(line);
  if (frame?.type === undefined) throw new Error("the reply is not from a Berth server; check the URL");
  if (frame.type === "error") throw new RefusedError(frame.error);
  return frame as { type: string };
}

function isTransient(error: unknown): error is Error {
  if (error instanceof RefusedError) return error.code === "unavailable" || error.code === "storage_full";
  return error instanceof UnreachableError;
}

/** Whole lines only: one that was cut short is dropped, and comes again after the resume. */
async function* lines(response: IncomingMessage, silenceMs: number, signal?: AbortSignal): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of chunks<string>(response.setEncoding("utf8"), silenceMs, signal)) {
    // Splitting the chunk alone keeps a long line from being searched again with each of its pieces.
    const pieces = chunk.split("\n");
    pieces[0] = rest + pieces[0];
    rest = pieces.pop() as string;
    yield* pieces.filter(Boolean);
  }
  throw new UnreachableError("the server closed the connection");
}

/** A response's body. Silence counts only while the reader is waiting, so a slow reader is not taken for a dead link. */
export async function* chunks<Chunk>(
  response: IncomingMessage,
  silenceMs: number,
  signal?: AbortSignal,
): AsyncGenerator<Chunk> {
  const cut = (): void => void response.destroy(new Error("cut"));
  const iterator = response[Symbol.asyncIterator]();
  signal?.addEventListener("abort", cut);
  try {
    for (;;) {
      signal?.throwIfAborted();
      const timer = setTimeout(cut, silenceMs);
      const next = await iterator
        .next()
        .catch(() => Promise.reject(new UnreachableError("the connection to the server was lost")))
        .finally(() => clearTimeout(timer));
      if (next.done) return;
      yield next.value;
    }
  } finally {
    signal?.removeEventListener("abort", cut);
    // If all of it has come, reading on to its end leaves the connection for the next request.
    if (response.complete) while (!(await iterator.next().catch(() => ({ done: true }))).done);
    response.destroy();
  }
}
