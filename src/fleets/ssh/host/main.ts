import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { stopLauncher } from "../../../agent/main.ts";
import { makeDirectorySync } from "../../../platform/directories.ts";
import { tryLock } from "../../../platform/lock.ts";
import { HostFailure } from "../failure.ts";
import type { Installation, Reply } from "../installation.ts";
import { type Identity, type Layout, layoutOf } from "../layout.ts";
import { install } from "./install.ts";
import { withdraw } from "./supervisor.ts";

/** What a release's program does on a host, besides being the agent. */

const LOCK_WAIT_MS = 120_000;
const LOCK_POLL_MS = 50;

const release = dirname(fileURLToPath(import.meta.url));

async function exclusively<Value>(layout: Layout, waitMs: number, action: () => Promise<Value>): Promise<Value> {
  makeDirectorySync(dirname(layout.lock), 0o700);
  for (const deadlineMs = performance.now() + waitMs; ; await sleep(LOCK_POLL_MS)) {
    const lock = tryLock(layout.lock);
    if (lock) return action().finally(() => lock.release());
    if (performance.now() >= deadlineMs) throw new Error("another `berth apply` is setting up this host");
  }
}

export async function installFromInput(base: string): Promise<Reply> {
  const installation = (await json(process.stdin)) as Installation;
  const layout = layoutOf(base, installation);
  try {
    return await exclusively(layout, LOCK_WAIT_MS, () => install(installation, layout, release));
  } catch (error) {
    if (error instanceof HostFailure) return { failure: error.kind, message: error.message };
    throw error;
  }
}

/** It does not wait for the lock: whoever holds that is putting the host back into its fleet. */
export function remove(base: string, identity: Identity): Promise<void> {
  const layout = layoutOf(base, identity);
  return exclusively(layout, 0, async () => {
    await withdraw(layout);
    await stopLauncher(layout.data);
    rmSync(layout.directory, { recursive: true, force: true });
  });
}
