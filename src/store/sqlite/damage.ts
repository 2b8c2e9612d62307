import { dirname } from "node:path";
import { quote } from "shlex";
import { StoreError } from "../store.ts";

export interface Loss {
  /** How many are known to be gone. None, if only a log that does not fit is in the way. */
  commits: number;
  /** When the last one was made. */
  lastAt: string | undefined;
  cause: string;
}

/** Only a restore can make this database usable again. */
export class DamagedDatabase extends StoreError {
  constructor(message: string) {
    super("unusable", message);
  }
}

export function damaged(path: string, evidence: string): DamagedDatabase {
  return new DamagedDatabase(
    `the database ${path} is damaged (${evidence}); replace it with a backup: berth restore FILE --force`,
  );
}

export function lostCommits(path: string, { commits, lastAt, cause }: Loss): DamagedDatabase {
  const dataDir = `--data-dir ${quote(dirname(path))}`;
  const amount = `${commits} or more of its latest commits are missing${lastAt ? `, up to that of ${lastAt}` : ""}`;
  return new DamagedDatabase(
    [
      `the database ${path} is damaged: ${commits > 0 ? amount : "its files do not fit together"} (${cause}).`,
      "Nothing has been changed. Put the right files back if you have them. Otherwise, either",
      `  restore a backup:         berth restore FILE --force ${dataDir}`,
      `  or go on without them:    berth restore --accept-loss ${dataDir}`,
      "Either way jobs are lost, and removed users and replaced tokens may be back.",
    ].join("\n"),
  );
}
