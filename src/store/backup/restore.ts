import type { Hash } from "../../model/base/ids.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { BlobLoss } from "../../model/records/blob-loss.ts";
import { FRAME, type Frame, readBackupFrames } from "../../platform/streams/backup-frames.ts";
import { BlobMismatch, type Blobs } from "../blobs/blobs.ts";
import { holdsIntact } from "../blobs/checked.ts";
import { inspectStore, openStore, type StoreLocation } from "../database/open.ts";
import { checkRestorable } from "../operations/dump.ts";
import { TABLES } from "../sql/tables.ts";
import type { DumpPart, Revocations } from "../store.ts";
import { attributeLosses } from "./losses.ts";

export interface RestoreOptions extends StoreLocation {
  file: string;
  blobs: Blobs;
  /** Discards the cluster that the store holds. */
  replace?: boolean | undefined;
}

export interface Restored {
  jobs: number;
  blobs: number;
  /** How many `lostBlobs` there are. */
  missingBlobs: number;
  /** Those that were already lost or damaged when the backup was made, and that the blob store lacks too. */
  lostBlobs: BlobLoss[];
  /** Set if the backup replaced a store of the same cluster. */
  endings?: Revocations;
}

async function* readFrames(file: string): AsyncGenerator<Frame> {
  try {
    yield* readBackupFrames(file);
  } catch (error) {
    throw new InputError(`${file} ${(error as Error).message}; nothing was restored`);
  }
}

async function* readParts(file: string, restored: Restored): AsyncGenerator<DumpPart> {
  for await (const { type, body } of readFrames(file)) {
    if (type !== FRAME.part) continue;
    const part: DumpPart = JSON.parse(body.toString());
    if (part.kind === "rows" && part.table === TABLES.jobs.name) restored.jobs += part.rows.length;
    yield part;
  }
}

/** Gives the blobs that the backup lacks, each with the reason. */
async function putBlobs(file: string, blobs: Blobs, restored: Restored): Promise<Map<Hash, string>> {
  const lost = new Map<Hash, string>();
  const frames = readFrames(file);
  let next = await frames.next();
  async function* bytes(): AsyncGenerator<Buffer> {
    for (next = await frames.next(); next.value?.type === FRAME.bytes; next = await frames.next())
      yield next.value.body;
  }
  const lose = (hash: Hash, state: string): unknown =>
    lost.set(hash, lost.get(hash) ?? `the blob ${hash} was ${state} when the backup was made`);
  try {
    while (!next.done) {
      const { type, body } = next.value;
      if (type !== FRAME.blob) {
        if (type === FRAME.missing) lose(body.toString(), "missing");
        if (type === FRAME.loss) lose((JSON.parse(body.toString()) as BlobLoss).blob, "missing");
        next = await frames.next();
        continue;
      }
      const [hash = "", size] = body.toString().split(" ");
      try {
        await blobs.put(hash, bytes(), size === undefined ? undefined : Number(size));
        restored.blobs++;
      } catch (error) {
        if (!(error instanceof BlobMismatch)) throw error;
        lose(hash, "damaged");
      }
    }
  } finally {
    await frames.return(undefined);
  }
  for (const hash of lost.keys()) if (await holdsIntact(blobs, hash)) lost.delete(hash);
  return lost;
}

/** Refuses a file that is not a whole backup, and touches nothing. */
export async function checkBackup(file: string): Promise<void> {
  for await (const _ of readFrames(file));
}

/**
 * Reads the file twice: for the blobs, and for the rows. Those go in one transaction, so a failure leaves only blobs to
 * which nothing refers.
 */
export async function restoreBackup({ file, blobs, replace = false, ...location }: RestoreOptions): Promise<Restored> {
  await blobs.check(0);
  await inspectStore(location, (transaction, label) => checkRestorable(transaction, label, replace));
  const store = await openStore(location);
  try {
    const restored: Restored = { jobs: 0, blobs: 0, missingBlobs: 0, lostBlobs: [] };
    const lost = await putBlobs(file, blobs, restored);
    restored.endings = await store.restore(readParts(file, restored), { replace });
    const lostBlobs = await attributeLosses(store, lost);
    return { ...restored, missingBlobs: lostBlobs.length, lostBlobs };
  } finally {
    await store.close();
  }
}
