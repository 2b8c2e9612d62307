import type { Hash } from "../../model/base/ids.ts";
import type { Store } from "../store.ts";
import type { Blobs, ListedBlob } from "./blobs.ts";

/** Bounds the memory of a round. The rest go in the next. */
const MAX_PER_ROUND = 500_000;

export interface CollectOptions {
  /** Older blobs are somebody else's. */
  maxAgeMs?(): number;
  /** Runs between finding blobs and looking at each again to remove it. False ends the round. */
  confirm?(): Promise<boolean>;
}

/**
 * Removes the blobs to which nothing refers, and says how many. An agent puts a blob before it reports the attempt
 * that refers to it, so `minAgeMs` must be far longer than a report can take.
 */
export async function collectBlobs(
  store: Pick<Store, "unreferencedBlobs">,
  blobs: Blobs,
  minAgeMs: number,
  { maxAgeMs, confirm }: CollectOptions = {},
): Promise<number> {
  const isDue = ({ ageMs }: ListedBlob): boolean => ageMs >= minAgeMs && ageMs <= (maxAgeMs?.() ?? ageMs);
  const found: Hash[][] = [];
  let count = 0;
  for await (const batch of blobs.list()) {
    const due = batch.filter(isDue).map((blob) => blob.hash);
    const unreferenced = due.length > 0 ? await store.unreferencedBlobs(due) : [];
    if (unreferenced.length > 0) found.push(unreferenced);
    count += unreferenced.length;
    if (count >= MAX_PER_ROUND) break;
  }
  if (count === 0 || (await confirm?.()) === false) return 0;
  let removed = 0;
  for (const batch of found) {
    for (const hash of await store.unreferencedBlobs(batch)) {
      // It may have been put again since it was listed.
      const blob = await blobs.stat(hash);
      if (!blob || !isDue(blob)) continue;
      await blobs.remove(hash);
      removed++;
    }
  }
  return removed;
}
