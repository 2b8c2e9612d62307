import { basename } from "node:path";
import { commitsBetween, readMarker } from "./commit-marker.ts";
import type { Loss } from "./damage.ts";
import { readHeader } from "./header.ts";
import { readLog } from "./wal.ts";

export interface Inspection {
  loss: Loss | undefined;
  /** How much of the log is sound and goes on from the main file. */
  usableLogBytes: number;
}

/** Looks for commits that were on disk and that SQLite would not recover. It only reads. */
export async function inspect(path: string): Promise<Inspection> {
  const { pageBytes, commit: inFile } = await readHeader(path);
  const { readable, readableBytes, stranded } = await readLog(`${path}-wal`, pageBytes);
  const marker = await readMarker(path);
  const [first = inFile, last = inFile] = [readable[0], readable.at(-1)];
  const fileIsOlder = commitsBetween(inFile, first) > 1;
  // SQLite would lay such a log's pages over the newer ones of the file.
  const logIsOlder = commitsBetween(inFile, last) < 0;
  const logFits = !fileIsOlder && !logIsOlder;
  const usableLogBytes = logFits ? readableBytes : 0;

  const kept = logFits ? last : inFile;
  const known = [last, marker?.commit, stranded.at(-1) || undefined].flatMap((number) => number ?? []);
  const unnumbered = stranded.at(-1) === 0 ? stranded.length : 0;
  const commits = Math.max(unnumbered, ...known.map((number) => commitsBetween(kept, number)));
  if (commits === 0 && logFits) return { loss: undefined, usableLogBytes };

  const file = basename(path);
  let cause = `${file}-wal is damaged, was cut short or was deleted, or ${file} is an older copy`;
  if (fileIsOlder) cause = `${file} is older than its log, ${file}-wal`;
  else if (stranded.length > 0) cause = `its log, ${file}-wal, is damaged`;
  // The marker counts even so: a lost log that held the upgrade, or a copy from before it, leaves the same files.
  const mayBeRollback = inFile === 0 && last === 0 && stranded.length === 0;
  return { loss: { commits, lastAt: marker?.at, cause, mayBeRollback }, usableLogBytes };
}
