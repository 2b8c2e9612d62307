import { dirname } from "node:path";
import { quote } from "shlex";
import { StoreError } from "../store.ts";
import { markerPath } from "./commit-marker.ts";

export interface Loss {
  /** How many are known to be gone. None, if only a log that does not fit is in the way. */
  commits: number;
  /** When the last one was made. */
  lastAt: string | undefined;
  cause: string;
  /** No commit in the files has a number, which is also how a rollback to 0.1.0 leaves them. */
  mayBeRollback: boolean;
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

export function lostCommits(path: string, { commits, lastAt, cause, mayBeRollback }: Loss): DamagedDatabase {
  const dataDir = `--data-dir ${quote(dirname(path))}`;
  const amount = `${commits} or more of its latest commits are missing${lastAt ? `, up to that of ${lastAt}` : ""}`;
  const rollback = [
    `the database ${path} is as Berth 0.1.0 wrote it, but a later version has made commits in this directory.`,
    `If you went back to 0.1.0 on purpose, nothing is wrong: delete ${markerPath(path)} and start again. If not,`,
  ];
  return new DamagedDatabase(
    [
      ...(mayBeRollback ? rollback : []),
      `the database ${path} is damaged: ${commits > 0 ? amount : "its files do not fit together"} (${cause}).`,
      "Nothing has been changed. Put the right files back if you have them. Otherwise, either",
      `  restore a backup:         berth restore FILE --force ${dataDir}`,
      `  or go on without them:    berth restore --accept-loss ${dataDir}`,
      "Either way jobs are lost, and removed users and replaced tokens may be back.",
    ].join("\n"),
  );
}
