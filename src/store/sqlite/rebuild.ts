import { constants, existsSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, rename, rm, truncate } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../../model/base/refusal.ts";
import { errorCode } from "../../platform/errors.ts";
import { diskFull, ifMissing, syncPath } from "../files.ts";
import { renewIncarnation } from "../operations/dump.ts";
import { migrate } from "../operations/migrate.ts";
import { readSingleton } from "../operations/reading.ts";
import { markerPath } from "./commit-marker.ts";
import { DamagedDatabase, damaged } from "./damage.ts";
import { openSqlite } from "./driver.ts";
import { databasePath } from "./file.ts";
import { inspect } from "./loss.ts";

/**
 * A damaged database is never written to. Its successor is built in a directory of its own, and takes its place only
 * once it is whole. The caller keeps servers out of the data directory.
 */

export interface AcceptedLoss {
  lostCommits: number;
  /** The time of the last commit that is left, in ISO 8601. */
  asOf: string | null;
  /** The directory that has the damaged files. */
  keptIn: string;
}

/** Makes a database in that directory. */
type Build<T> = (draft: string) => Promise<T>;

/** Has `build` restore a backup over what is left of the database, or else into an empty directory. */
export async function rebuildDatabase<T>(dataDir: string, build: Build<T>): Promise<T & { keptIn: string }> {
  try {
    // What is left says which ids have been given out.
    return await replaceDatabase(dataDir, (draft) => copyWhatIsLeft(dataDir, draft).then(() => build(draft)));
  } catch (error) {
    if (!(error instanceof DamagedDatabase)) throw error;
    return await replaceDatabase(dataDir, build);
  }
}

export async function acceptLoss(dataDir: string): Promise<AcceptedLoss> {
  const path = databasePath(dataDir);
  if (!existsSync(path)) throw new InputError(`${path} does not exist`);
  const { loss } = await inspect(path);
  if (!loss) throw new InputError(`${path} has lost no commits, so there is no loss to accept`);
  return await replaceDatabase(dataDir, async (draft) => {
    await copyWhatIsLeft(dataDir, draft);
    const driver = await openSqlite(databasePath(draft)).catch((error) => {
      throw error instanceof DamagedDatabase ? damaged(path, "what is left of it is not sound either") : error;
    });
    try {
      await migrate(driver);
      await driver.administer(renewIncarnation);
      const counters = await readSingleton(driver.leaderReads, "counters");
      return { lostCommits: loss.commits, asOf: counters?.nowMs ? new Date(counters.nowMs).toISOString() : null };
    } finally {
      await driver.close();
    }
  });
}

async function copyWhatIsLeft(dataDir: string, draft: string): Promise<void> {
  const [from, to] = [databasePath(dataDir), databasePath(draft)];
  if (!existsSync(from)) return;
  const { usableLogBytes } = await inspect(from);
  await copyFile(from, to, constants.COPYFILE_FICLONE);
  if (usableLogBytes === 0) return;
  await copyFile(`${from}-wal`, `${to}-wal`, constants.COPYFILE_FICLONE);
  await truncate(`${to}-wal`, usableLogBytes);
}

async function replaceDatabase<T>(dataDir: string, build: Build<T>): Promise<T & { keptIn: string }> {
  const draft = join(dataDir, "rebuilding");
  const removeDraft = (): Promise<void> => rm(draft, { recursive: true, force: true });
  try {
    await removeDraft();
    await mkdir(draft, { mode: 0o700 });
    const built = await build(draft);
    return { ...built, keptIn: await swap(dataDir, draft) };
  } catch (error) {
    throw errorCode(error) === "ENOSPC" ? diskFull(dataDir) : error;
  } finally {
    await removeDraft();
  }
}

/** The main file goes first and comes last, with a commit marker in place between: a crash here leaves a refusal. */
async function swap(dataDir: string, draft: string): Promise<string> {
  const keptIn = await mkdtemp(join(dataDir, "damaged-"));
  const [fresh, current, kept] = [databasePath(draft), databasePath(dataDir), databasePath(keptIn)];
  await copyFile(markerPath(current), markerPath(kept)).catch(ifMissing);
  await rename(current, kept).catch(ifMissing);
  await syncPath(dataDir);
  await syncPath(markerPath(fresh));
  await rename(markerPath(fresh), markerPath(current));
  for (const suffix of ["-wal", "-shm"]) await rename(current + suffix, kept + suffix).catch(ifMissing);
  // Closing the draft has folded its log in, unless the disk was too full for that.
  await rename(`${fresh}-wal`, `${current}-wal`).catch(ifMissing);
  await syncPath(dataDir);
  await syncPath(fresh);
  await rename(fresh, current);
  await syncPath(dataDir);
  return keptIn;
}
