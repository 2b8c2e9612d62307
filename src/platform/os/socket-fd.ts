import type { Socket } from "node:net";

/** Node has no public way to a socket's descriptor. One that is closed gives -1, which every system call refuses. */
export function fdOf(socket: Socket): number {
  return (socket as { _handle?: { fd?: number } })._handle?.fd ?? -1;
}
