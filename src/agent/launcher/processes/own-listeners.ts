import { type Dir, opendirSync, readlinkSync } from "node:fs";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import type { Launch } from "../../../model/wire/launch.ts";
import { errorCode } from "../../../platform/errors.ts";
import type { OwnListeners } from "../../ipc/messages.ts";
import { type Account, withRightsOf } from "../../os/accounts.ts";
import { isDying, readProc, uidsOf } from "../../os/proc.ts";
import type { Listener } from "../../os/sock-diag.ts";
import { Unstartable } from "./unstartable.ts";

/** A task chooses how many descriptors it has, and must not hold up the launcher with them. */
const DESCRIPTORS_PER_TURN = 128;

/** This bounds memory. A listener is usually among the first that a program opens. */
export const MOST_SOCKETS = 100_000;

export const NO_LISTENERS: OwnListeners = { inodes: [], hasHidden: false };

/** The sockets that an attempt's living processes have open. */
export interface Sockets {
  inodes: Set<number>;
  /** Of the processes at whose sockets there was no way to look. */
  hiddenUids: Set<number>;
}

/** `lookInside` is another way to see them, if it gives anything. */
export async function findSockets(
  pids: AsyncIterable<number>,
  account: Account | null,
  lookInside: () => Promise<Set<number> | undefined>,
): Promise<Sockets> {
  const inodes = new Set<number>();
  const hiddenUids = new Set<number>();
  const note = (inode: number): unknown => inodes.size < MOST_SOCKETS && inodes.add(inode);
  for await (const pid of pids) {
    if (isDying(pid)) continue;
    // Root in a container usually lacks the right to trace, which an account has over its own processes.
    const isSeen = (await eachSocket(pid, null, note)) || (account !== null && (await eachSocket(pid, account, note)));
    if (!isSeen && !isDying(pid)) for (const uid of uidsOf(pid)) hiddenUids.add(uid);
  }
  const inside = hiddenUids.size > 0 ? await lookInside() : undefined;
  return inside ? { inodes: new Set([...inodes, ...inside]), hiddenUids: new Set() } : { inodes, hiddenUids };
}

/** A replica's port was free when it started, so there a hidden process is believed to be the one that listens. */
export function ownAmong(listeners: Listener[], { inodes, hiddenUids }: Sockets, isReplicas: boolean): OwnListeners {
  const own = listeners.filter(({ inode, uid }) => inodes.has(inode) || (isReplicas && hiddenUids.has(uid)));
  return { inodes: own.map(({ inode }) => inode), hasHidden: hiddenUids.size > 0 };
}

/** False if the process does not let that account look. */
async function eachSocket(pid: number, account: Account | null, note: (inode: number) => void): Promise<boolean> {
  let directory: Dir | undefined;
  const readSome = (): boolean => {
    directory ??= opendirSync(`/proc/${pid}/fd`);
    for (let count = 0; count < DESCRIPTORS_PER_TURN; count++) {
      const entry = directory.readSync();
      if (!entry) return false;
      const inode = /^socket:\[(\d+)\]$/.exec(targetOf(`/proc/${pid}/fd/${entry.name}`))?.[1];
      if (inode) note(Number(inode));
    }
    return true;
  };
  try {
    do await yieldToOthers();
    while (withRightsOf(account, readSome));
    return true;
  } catch (error) {
    return !isDenial(error);
  } finally {
    directory?.closeSync();
  }
}

/** Empty for a descriptor that has just been closed. */
function targetOf(link: string): string {
  try {
    return readlinkSync(link);
  } catch (error) {
    if (isDenial(error)) throw error;
    return "";
  }
}

function isDenial(error: unknown): boolean {
  return ["EACCES", "EPERM"].includes(errorCode(error));
}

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
