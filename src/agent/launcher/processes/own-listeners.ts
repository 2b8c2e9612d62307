import { type Dir, opendirSync, readlinkSync } from "node:fs";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { errorCode } from "../../../platform/errors.ts";
import { readListeners } from "../../listeners.ts";
import type { OwnListeners } from "../messages.ts";
import { type Account, withRightsOf } from "./accounts.ts";
import { isDying, uidsOf } from "./proc.ts";

/** A task chooses how many descriptors it has, and must not hold up the launcher with them. */
const DESCRIPTORS_PER_TURN = 128;

export const NO_LISTENERS: OwnListeners = { inodes: [], hasHidden: false };

/** Where to look for an attempt's sockets. */
export interface Holders {
  pids: AsyncIterable<number>;
  account: Account | null;
  /** A replica's port, which was free when it started. */
  bookedPort: number | null;
  /** Another way to see those of `inodes` that it has. Undefined where there is none. */
  lookInside(inodes: Set<number>): Promise<number[] | undefined>;
}

/** The listening sockets that an attempt's living processes have open. */
export async function findOwnListeners({ pids, account, bookedPort, lookInside }: Holders): Promise<OwnListeners> {
  const listeners = await readListeners();
  const listening = new Set(listeners.map(({ inode }) => inode));
  const own = new Set<number>();
  const hiddenUids = new Set<number>();
  const note = (inode: number): unknown => listening.has(inode) && own.add(inode);
  for await (const pid of pids) {
    if (isDying(pid)) continue;
    // Root in a container usually lacks the right to trace, which an account has over its own processes.
    const isSeen = (await eachSocket(pid, null, note)) || (account !== null && (await eachSocket(pid, account, note)));
    if (!isSeen && !isDying(pid)) for (const uid of uidsOf(pid)) hiddenUids.add(uid);
  }
  const inside = hiddenUids.size > 0 ? await lookInside(listening) : [];
  if (inside) return { inodes: [...own, ...inside], hasHidden: false };
  const presumed = listeners.filter(({ port, uid }) => port === bookedPort && hiddenUids.has(uid));
  return { inodes: [...own, ...presumed.map(({ inode }) => inode)], hasHidden: true };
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
