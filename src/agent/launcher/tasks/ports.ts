import type { Launch } from "../../../model/wire/launch.ts";
import { readProc } from "../../os/proc.ts";
import { Unstartable } from "../processes/unstartable.ts";

/** A listening socket on the wildcard address, 127.0.0.1 or ::1, as /proc/net/tcp and tcp6 show it. */
const LISTENER = /^\s*\d+: (?:0+|0+1000000|(?:0+FFFF0000)?0100007F):([0-9A-F]{4}) \S+ 0A /gm;

/** Whatever already listens on a replica's port would pass its probes and get its traffic. */
export function checkPortIsFree({ order: { port }, node }: Launch): void {
  if (port === null) return;
  for (const [, hex = ""] of `${readProc("net/tcp")}${readProc("net/tcp6")}`.matchAll(LISTENER)) {
    if (Number.parseInt(hex, 16) !== port) continue;
    throw new Unstartable(`another program listens on port ${port} of node ${node}; stop it, or choose another port`);
  }
}
