import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../model/refusal.ts";
import { openStore, type StoreLocation } from "../store/open.ts";
import { claimDataDir } from "./startup/data-dir.ts";

/** Sets a stopped cluster's time back to this machine's clock, and says how far ahead of that it was. */
export async function mendTime(location: StoreLocation, dryRun: boolean): Promise<{ nowMs: number; aheadMs: number }> {
  const { dataDir, database } = location;
  // Opening would create a store.
  if (database === undefined && !existsSync(join(dataDir, "berth.db")))
    throw new InputError(`${dataDir} holds no cluster; give its --data-dir, and its --database if it has one`);
  process.umask(0o077);
  const lock = claimDataDir(dataDir);
  try {
    const store = await openStore(location);
    const nowMs = Date.now();
    return { nowMs, ...(await store.mendTime({ nowMs, dryRun }).finally(() => store.close())) };
  } finally {
    lock.release();
  }
}
