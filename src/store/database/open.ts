import { join, resolve } from "node:path";
import { tryLock } from "../../platform/os/lock.ts";
import { fileFailure, makePrivateDirectory } from "../files.ts";
import { migrate, readSchemaVersion } from "../operations/migrate.ts";
import type { Driver, Transaction } from "../sql/driver.ts";
import { openSqlite } from "../sqlite/driver.ts";
import { databasePath } from "../sqlite/file.ts";
import { refuseNetworkFileSystem } from "../sqlite/mounts.ts";
import { type Store, StoreError } from "../store.ts";
import { storeOn } from "./sql-store.ts";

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
  const { openPostgres } = await import("../postgres/driver.ts");
  return await openPostgres(database);
}

/** Locks the data directory until `close`. */
async function openLocked(location: StoreLocation): Promise<{ driver: Driver; close(): Promise<void> }> {
  const dataDir = resolve(location.dataDir);
  const lock = await lockDirectory(dataDir, location.database === undefined);
  const driver = await openDriver(dataDir, location.database).catch((error: unknown) => {
    lock.release();
    throw error;
  });
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closed ??= driver.close().finally(() => lock.release());
    return closed;
  };
  return { driver, close };
}

/** Locks the data directory until the store is closed, and creates or migrates the schema. */
export async function openStore(location: StoreLocation): Promise<Store> {
  const { driver, close } = await openLocked(location);
  try {
    await migrate(driver);
    return { ...storeOn(driver), close };
  } catch (error) {
    await close();
    throw error;
  }
}

/**
 * For a command that may end up changing nothing, since a migration cannot be undone. `read` sees the store in whichever
 * schema it has, and is not called for an empty database.
 */
export async function inspectStore<T>(
  location: StoreLocation,
  read: (transaction: Transaction, label: string) => Promise<T>,
): Promise<T | undefined> {
  const { driver, close } = await openLocked(location);
  try {
    if ((await readSchemaVersion(driver, driver.leaderReads)) === 0) return undefined;
    return await driver.administer((transaction) => read(transaction, driver.label));
  } finally {
    await close();
  }
}
