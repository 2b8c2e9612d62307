import type { Store } from "../store.ts";
import type { Blobs } from "./blobs.ts";

/**
 * Removes the blobs to which nothing refers, and says how many. An agent puts a blob before it reports the attempt
 * that refers to it, so `minAgeMs` must be far longer than a report can take.
 */
export async function collectBlobs(
  store: Pick<Store, "unreferencedBlobs">,
  blobs: Blobs,
  minAgeMs: number,
): Promise<number> {
  let removed = 0;
  for await (const batch of blobs.list()) {
    const old = batch.filter((blob) => blob.ageMs >= minAgeMs).map((blob) => blob.hash);
    for (const hash of old.length > 0 ? await store.unreferencedBlobs(old) : []) {
      // It may have been put again since it was listed.
      const blob = await blobs.stat(hash);
      if (!blob || blob.ageMs < minAgeMs) continue;
      await blobs.remove(hash);
      removed++;
    }
  }
  return removed;
}
