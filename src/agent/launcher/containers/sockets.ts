import { MOST_SOCKETS } from "../processes/own-listeners.ts";
import type { Runtime } from "./runtime.ts";

const TIMEOUT_MS = 4_000;
const LIST_DESCRIPTORS = "ls -l /proc/[0-9]*/fd";
const LONGEST_LINK = 32;

/**
 * The sockets that a container's processes have open, as seen from within. An agent without root may not trace
 * Docker's processes, nor those that rootless podman runs under another id. Undefined if the image has no `sh` or `ls`.
 */
export async function socketsInside(runtime: Runtime, name: string): Promise<Set<number> | undefined> {
  const found = new Set<number>();
  let tail = "";
  let isListed = false;
  await runtime.call(["exec", "--", name, "sh", "-c", LIST_DESCRIPTORS], {
    signal: AbortSignal.timeout(TIMEOUT_MS),
    output(stream, chunk): void {
      if (stream !== "stdout") return;
      const text = tail + chunk.toString("latin1");
      isListed ||= text.includes(" -> ");
      for (const [, inode] of text.matchAll(/-> socket:\[(\d+)\]/g))
        if (found.size < MOST_SOCKETS) found.add(Number(inode));
      tail = text.slice(-LONGEST_LINK);
    },
  });
  return isListed ? found : undefined;
}
