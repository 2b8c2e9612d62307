import type { Cancel } from "../model/host.ts";
import { collectBlobs } from "../store/blobs/collect.ts";
import type { Services } from "./services.ts";

/** The first round comes early, or a server that never runs for an hour would never have one. */
const FIRST_DELAY_MS = 60_000;
const INTERVAL_MS = 3_600_000;

/** A blob comes before the exit report or the submission that refers to it, and its sender may be cut off in between. */
export const BLOB_GRACE_MS = 86_400_000;

/** While this server leads, removes the blobs to which nothing refers any more. */
export function startBlobCollector({ store, blobs, leadership, log }: Services): Cancel {
  const collect = async (): Promise<void> => {
    try {
      const removed = leadership.current().role === "leader" ? await collectBlobs(store, blobs, BLOB_GRACE_MS) : 0;
      if (removed > 0) log.info({ removed }, "removed blobs to which nothing refers");
    } catch (err) {
      log.warn({ err }, "could not remove old blobs; trying again in an hour");
    }
    if (!stopped) timer = setTimeout(collect, INTERVAL_MS);
  };
  let stopped = false;
  let timer = setTimeout(collect, FIRST_DELAY_MS);
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
