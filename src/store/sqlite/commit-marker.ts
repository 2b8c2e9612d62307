import { constants, openSync, writeSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { sha256 } from "../../platform/hash.ts";
import { ifMissing } from "../files.ts";

/**
 * The marker is a file beside the database with the number of its last commit, by which a start can tell that commits
 * have gone. It is written once a commit is on disk, and is never synced. So a power cut or a full disk can leave it
 * behind or unreadable, but never ahead.
 */

export interface MarkedCommit {
  commit: number;
  /** ISO 8601. */
  at: string;
}

/** Commits' numbers are SQLite's `user_version`, which has 32 bits, so they wrap round. */
export function nextCommit(number: number): number {
  return (number + 1) | 0;
}

/** Negative if `to` is the earlier. */
export function commitsBetween(from: number, to: number): number {
  return (to - from) | 0;
}

export function markerPath(databasePath: string): string {
  return `${databasePath}-last`;
}

/** Always of one length, so that overwriting it needs no more space. */
function lineOf({ commit, at }: MarkedCommit): string {
  const text = `${String(commit).padEnd(11)} ${at}`;
  return `${text} ${sha256(text).slice(0, 16)}\n`;
}

export async function readMarker(databasePath: string): Promise<MarkedCommit | undefined> {
  const line = (await readFile(markerPath(databasePath), "utf8").catch(ifMissing)) ?? "";
  const [commit, at = ""] = line.split(/ +/);
  const marked = { commit: Number(commit), at };
  return line.startsWith(lineOf(marked)) ? marked : undefined;
}

/** For the writer's thread, whose end closes the file. */
export class CommitMarker {
  private descriptor: number | undefined;

  constructor(private readonly databasePath: string) {}

  record(commit: number): void {
    try {
      this.descriptor ??= openSync(markerPath(this.databasePath), constants.O_WRONLY | constants.O_CREAT, 0o600);
      writeSync(this.descriptor, lineOf({ commit, at: new Date().toISOString() }), 0);
    } catch {
      // The commit stands, and the next one tries again.
    }
  }
}
