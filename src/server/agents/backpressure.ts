import { setTimeout as sleep } from "node:timers/promises";
import type { WebSocket } from "ws";
import type { Leader } from "../loop/leader.ts";

/** How far a connection may be ahead of the commits. */
const WINDOW_BYTES = 1024 * 1024;

/** What even the shortest message takes while it waits. */
const MESSAGE_BYTES = 512;

const OVERLOAD_PAUSE_MS = 100;

/** Reads a socket no faster than its messages are committed. The rest waits with its sender, and nothing is lost. */
export function applyBackpressure(socket: WebSocket, leader: Leader): void {
  let aheadBytes = 0;
  const catchUp = async (): Promise<void> => {
    socket.pause();
    // A read is answered after all that came before it.
    while (!(await leader.read(() => null)).ok && socket.readyState === socket.OPEN) await sleep(OVERLOAD_PAUSE_MS);
    aheadBytes = 0;
    socket.resume();
  };
  socket.on("message", (data: Buffer) => {
    aheadBytes += MESSAGE_BYTES + data.length;
    if (aheadBytes > WINDOW_BYTES && !socket.isPaused && socket.readyState === socket.OPEN) void catchUp();
  });
}
