import { join, resolve } from "node:path";
import { tryLock } from "../platform/lock.ts";
import type { Driver } from "./driver.ts";
import { fileFailure, makePrivateDirectory } from "./files.ts";
import { migrate } from "./migrate.ts";
import { storeOn } from "./sql-store.ts";
import { openSqlite } from "./sqlite/driver.ts";
import { databasePath } from "./sqlite/file.ts";
import { refuseNetworkFileSystem } from "./sqlite/mounts.ts";
import { type Store, StoreError } from "./store.ts";

export interface StoreLocation {
  dataDir: string;
  /** A postgres:// URL. Without one the store is SQLite, in `dataDir`. */
  database?: string | undefined;
}

async function lockDirectory(dataDir: string, forSqlite: boolean): Promise<{ release(): void }> {
  try {
    await makePrivateDirectory(dataDir);
    if (forSqlite) await refuseNetworkFileSystem(dataDir);
    const lock = tryLock(join(dataDir, "berth.lock"));
    if (lock) return lock;
  } catch (error) {
    throw fileFailure(error, dataDir, "unusable");
  }
  throw new StoreError("unusable", `another server is using ${dataDir}; stop it, or choose another data directory`);
}

async function openDriver(dataDir: string, database: string | undefined): Promise<Driver> {
  if (database === undefined) return await openSqlite(databasePath(dataDir));
  const { openPostgres } = await import("./postgres/driver.ts");
  return await openPostgres(database);
}

/** Locks the data directory until the store is closed, and creates or migrates the schema. */
export async function openStore(location: StoreLocation): Promise<Store> {
  const dataDir = resolve(location.dataDir);
  const lock = await lockDirectory(dataDir, location.database === undefined);
  let driver: Driver | undefined;
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closed ??= Promise.resolve(driver?.close()).finally(() => lock.release());
    return closed;
  };
  try {
    driver = await openDriver(dataDir, location.database);
    await migrate(driver);
    return { ...storeOn(driver), close };
  } catch (error) {
    await close();
    throw error;
  }
}
