import { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cancel } from "../../model/base/host.ts";

/** What Node spends on each chunk of a body, apart from its bytes. A sender can make a chunk of every byte. */
const CHUNK = { bytes: 256, ms: 0.002 };

/** Beyond this many at once, chunks cost far more than their bytes do. Their sender then waits for each. */
const TINY_CHUNKS = { count: 512, restMs: 0.05 };

/** One user's account with the pacer. */
export interface Pace {
  turn: () => Promise<void>;
  charge: (ms: number) => void;
  /** What a piece of that size costs beyond the time that moving it takes here. */
  pieceMs?: (bytes: number) => number;
}

/** The memory that a stream takes for what has not been read from it. */
export function bytesWaitingIn(stream: Readable): number {
  return stream.readableLength + CHUNK.bytes * chunksIn(stream);
}

function chunksIn(stream: Readable): number {
  return (stream as { readableBuffer?: { length: number } }).readableBuffer?.length ?? 0;
}

/** Like `pipe`, but it does not end `to`. Whenever the pacer allows, it moves all that has arrived as one piece. */
export function pacedPipe(from: Readable, to: Writable, pace: Pace): Cancel {
  let state: "idle" | "due" | "full" | "stopped" = "idle";
  let rest: { socket: Socket; ms: number } | undefined;
  const endRest = (): void => {
    rest?.socket.resume();
    rest = undefined;
  };
  const move = (): void => {
    endRest();
    if (state === "stopped" || to.writableEnded || to.destroyed) return;
    const chunks = chunksIn(from);
    pace.charge(CHUNK.ms * chunks);
    const piece = from.read();
    if (piece && pace.pieceMs) pace.charge(pace.pieceMs(piece.length));
    state = piece === null || to.write(piece) ? "idle" : "full";
    if (chunks <= TINY_CHUNKS.count || !(from instanceof IncomingMessage) || from.complete) return;
    // Tiny chunks that waited in memory would outlive the cheap collections of garbage, so they wait unparsed.
    rest = { socket: from.socket.pause(), ms: TINY_CHUNKS.restMs * chunks };
    ask();
  };
  const ask = (): void => {
    if (state !== "idle") return;
    state = "due";
    if (rest) void sleep(rest.ms).then(pace.turn).then(move);
    else if (chunksIn(from) > TINY_CHUNKS.count) move();
    else void pace.turn().then(move);
  };
  from.on("readable", ask);
  to.on("drain", () => {
    if (state === "full") state = "idle";
    ask();
  });
  return () => {
    state = "stopped";
    from.off("readable", ask);
    endRest();
  };
}
