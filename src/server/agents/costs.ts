/** Estimates of the time that traffic with a node takes, which the pacer cannot measure. The agent spends no less. */

export const DIAL_MS = 1;

/** A tunnel takes a new connection each time, and the node looks for a listener or starts a process. */
export const TUNNEL_MS = 4;

const PIECE_MS = 0.05;
const BYTES_PER_MS = 256 * 1024;

export function pieceMs(bytes: number): number {
  return PIECE_MS + bytes / BYTES_PER_MS;
}
