import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { coalesce } from "../../platform/coalesce.ts";
import { askKernelForListeners, type Listener } from "./sock-diag.ts";

export const LOOPBACKS = ["127.0.0.1", "::1"] as const;
export type Loopback = (typeof LOOPBACKS)[number];

const ANY_V6 = "0".repeat(32);
const MAPPED = "0000000000000000FFFF0000";

/** The addresses whose listeners take a connection to each loopback, in the order in which the kernel prefers them. */
const MATCHING_ADDRESSES: Record<Loopback, string[]> = {
  "127.0.0.1": ["0100007F", `${MAPPED}0100007F`, "00000000", `${MAPPED}00000000`, ANY_V6],
  "::1": [`${"0".repeat(24)}01000000`, ANY_V6],
};

const LISTENING = "0A";
const PAGE_BYTES = 4_096;

/** The tables that the kernel has: none without /proc, and only the first without IPv6. */
const TABLES = ["/proc/net/tcp", "/proc/net/tcp6"].filter((path) => existsSync(path));

export const SEES_LISTENERS = TABLES.length > 0;

/** One listener for each core is usual with SO_REUSEPORT. With many more, each connection could hold up the agent. */
const MOST_ON_ONE_PORT = 1_024;

export const readTables = coalesce(async () => (await Promise.all(TABLES.map(readTable))).flat());

export async function listenersOn(port: number): Promise<Listener[]> {
  const listeners =
    askKernelForListeners(port, MOST_ON_ONE_PORT + 1) ?? (await readTables()).filter((each) => each.port === port);
  if (listeners.length > MOST_ON_ONE_PORT) throw new Error(`more than ${MOST_ON_ONE_PORT} sockets listen there`);
  return listeners;
}

/** The listeners that a connection to `host` could reach. There are several if they share the port by SO_REUSEPORT. */
export function listenersReachedAt(host: Loopback, onPort: Listener[]): Listener[] {
  const preferred = MATCHING_ADDRESSES[host].find((address) => onPort.some((listener) => listener.address === address));
  return onPort.filter(({ address }) => address === preferred);
}

/** Listeners come first in a table, so a busy machine's many connections are never read. */
async function readTable(path: string): Promise<Listener[]> {
  const listeners: Listener[] = [];
  const file = await open(path);
  try {
    const page = Buffer.allocUnsafe(PAGE_BYTES);
    for (let partial = ""; ; ) {
      const { bytesRead } = await file.read(page);
      if (bytesRead === 0) return listeners;
      const rows = (partial + page.toString("latin1", 0, bytesRead)).split("\n");
      partial = rows.pop() as string;
      for (const row of rows) {
        const [, local = "", , state, , , , uid, , inode] = row.trim().split(/ +/);
        const [address = "", port] = local.split(":");
        if (port === undefined) continue;
        if (state !== LISTENING) return listeners;
        listeners.push({ address, port: Number.parseInt(port, 16), uid: Number(uid), inode: Number(inode) });
      }
    }
  } finally {
    await file.close();
  }
}
