import { createHash } from "node:crypto";
import { type Stats, statSync } from "node:fs";
import { forSystem } from "../../../model/base/raw-text.ts";
import { type Listing, scan, type Tree } from "../../../platform/bundles/scan.ts";
import type { InPlace } from "../../ipc/messages.ts";

/** Tells whether a result that stays where its task left it is still that task's. */

export interface Fingerprinted extends Listing {
  /** The latest write to anything in it. */
  modifiedMs: number;
  /** The same, but counting renames and changes of mode too. */
  touchedMs: number;
  /**
   * A digest of which files it has and when each was written. Modes do not count. Absent if a directory cannot be read.
   */
  fingerprint?: string;
}

type Bounds = Pick<InPlace, "settledMs" | "largestFileBytes">;

function fits(stats: Stats, { largestFileBytes = stats.size }: Bounds): boolean {
  return stats.isDirectory() || stats.size <= largestFileBytes;
}

/** Files that were written after `settledMs` are left out, and so out of the fingerprint. */
export async function scanWithFingerprint({ path, mounts }: Tree, bounds: Bounds = {}): Promise<Fingerprinted> {
  const times = { modifiedMs: 0, touchedMs: 0 };
  const files = new Set<string>();
  const hash = createHash("sha256");
  const include = (name: string, stats: Stats): boolean => {
    const { ino, size, mtimeMs, ctimeMs } = stats;
    times.modifiedMs = Math.max(times.modifiedMs, mtimeMs);
    times.touchedMs = Math.max(times.touchedMs, ctimeMs);
    if (stats.isDirectory()) return true;
    if (mtimeMs > (bounds.settledMs ?? mtimeMs)) return false;
    files.add(name);
    hash.update(JSON.stringify([name, ino, size, mtimeMs]));
    return fits(stats, bounds);
  };
  include("", statSync(forSystem(path)));
  const listing = await scan(path, { include, mounts });
  const isComplete = listing.unreadable.every(({ name }) => files.has(name));
  return { ...listing, ...times, fingerprint: isComplete ? hash.digest("hex").slice(0, 32) : undefined };
}

export function isUnchanged(now: Fingerprinted, { fingerprint, settledMs, shared }: InPlace): boolean {
  if (fingerprint !== undefined) return now.fingerprint === fingerprint;
  // Only its owner touches a scratch directory, and may have to change modes in it.
  return settledMs === undefined || (shared ? now.touchedMs : now.modifiedMs) <= settledMs;
}

/** The part of a changed result that nobody has touched, if there is any. */
export async function untouchedPart({ path, mounts }: Tree, bounds: Bounds): Promise<Listing | undefined> {
  const { settledMs = 0 } = bounds;
  // A directory's two times move together as names come and go in it, and apart as it is moved.
  const isUntouched = (stats: Stats): boolean =>
    stats.ctimeMs <= settledMs || (stats.isDirectory() && stats.ctimeMs === stats.mtimeMs);
  const top = statSync(forSystem(path));
  if (!top.isDirectory() || !isUntouched(top)) return undefined;
  const listing = await scan(path, { mounts, include: (_, stats) => isUntouched(stats) && fits(stats, bounds) });
  return listing.entries.some(({ type }) => type === "File") ? listing : undefined;
}
