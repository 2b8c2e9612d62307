import { randomUUID } from "node:crypto";
import { existsSync, rmSync, statSync } from "node:fs";
import { open, rename, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { Readable } from "node:stream";
import { UnreachableError } from "../../client/transport/errors.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { BlobLoss } from "../../model/records/blob-loss.ts";
import { sha256 } from "../../platform/hash.ts";
import { systemReason } from "../../platform/os/files.ts";
import { lossesIn } from "../../platform/streams/backup-frames.ts";
import { EXIT } from "../terminal/exit.ts";

export interface SavedBackup {
  file: string;
  bytes: number;
  lostBlobs: BlobLoss[];
  /** Where the backup is kept that was at `file` when those blobs were first found lost. */
  olderFile: string | null;
}

/** An earlier backup at that path stays until the new one is on the disk and has been read back whole. */
export async function saveBackup(path: string, content: () => Promise<Readable>): Promise<SavedBackup> {
  if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) {
    throw new InputError(`${path} is not a plain file; give the name of one, such as berth.backup`);
  }
  const draft = `${path}.${randomUUID().slice(0, 8)}.partial`;
  const file = await open(draft, "wx", 0o600).catch((error) => {
    throw new InputError(`cannot write ${path}: ${systemReason(error)}`);
  });
  process.once("exit", () => rmSync(draft, { force: true }));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => process.exit(EXIT.interrupted));
  await writeFile(file, await content()).catch((error) => {
    const message = `the backup was cut short, and ${path} is as it was: ${systemReason(error)}`;
    throw error instanceof UnreachableError ? new UnreachableError(message) : new Error(message);
  });
  await file.sync();
  await file.close();
  const lostBlobs = await lossesIn(draft).catch((error: Error) => {
    throw new Error(`the new backup ${error.message}, and ${path} is as it was`);
  });
  const olderFile = lostBlobs.length > 0 ? await keepOlder(path, lostBlobs) : null;
  await rename(draft, path);
  const directory = await open(dirname(path), "r");
  await directory.sync().finally(() => directory.close());
  return { file: path, bytes: statSync(path).size, lostBlobs, olderFile };
}

/** It is named after what is lost, so that a nightly backup neither overwrites it nor adds a copy each night. */
async function keepOlder(path: string, losses: BlobLoss[]): Promise<string | null> {
  const blobs = losses.map(({ blob }) => blob).sort();
  const older = `${path}.before-${sha256(blobs.join()).slice(0, 8)}`;
  if (existsSync(path) && !existsSync(older)) await rename(path, older);
  return existsSync(older) ? older : null;
}
