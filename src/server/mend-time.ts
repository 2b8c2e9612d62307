import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../model/base/refusal.ts";
import { inspectStore, openStore, type StoreLocation } from "../store/database/open.ts";
import { readAheadMs } from "../store/mend/time.ts";
import { withDataDir } from "./startup/data-dir.ts";

function noCluster(place: string): InputError {
  return new InputError(`${place} holds no cluster; give its --data-dir, and its --database if it has one`);
}

/** Sets a stopped cluster's time back to this machine's clock, and says how far ahead of that it was. */
export async function mendTime(location: StoreLocation, dryRun: boolean): Promise<{ nowMs: number; aheadMs: number }> {
  const { dataDir, database } = location;
  // Opening would create a store.
  if (database === undefined && !existsSync(join(dataDir, "berth.db"))) throw noCluster(dataDir);
  return withDataDir(dataDir, async () => {
    const found = await inspectStore(location, async (transaction, label) => {
      const nowMs = Date.now();
      return { nowMs, aheadMs: await readAheadMs(transaction, label, nowMs) };
    });
    if (!found) throw noCluster(database === undefined ? dataDir : "the database");
    if (dryRun || found.aheadMs === 0) return found;
    const store = await openStore(location);
    const nowMs = Date.now();
    return { nowMs, ...(await store.mendTime(nowMs).finally(() => store.close())) };
  });
}
