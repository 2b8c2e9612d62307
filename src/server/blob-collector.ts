import type { Cancel } from "../model/host.ts";
import { collectBlobs } from "../store/blobs/collect.ts";
import type { Services } from "./services.ts";

const INTERVAL_MS = 3_600_000;

/** An agent uploads output before it reports the exit that refers to it, and may be cut off in between. */
const GRACE_MS = 86_400_000;

/** While this server leads, removes the blobs to which nothing refers any more. */
export function startBlobCollector({ store, blobs, leadership, log }: Services): Cancel {
  const collect = async (): Promise<void> => {
    try {
      const removed = leadership.current().role === "leader" ? await collectBlobs(store, blobs, GRACE_MS) : 0;
      if (removed > 0) log.info({ removed }, "removed blobs to which nothing refers");
    } catch (err) {
      log.warn({ err }, "could not remove old blobs; trying again in an hour");
    }
    timer.refresh();
  };
  const timer = setTimeout(collect, INTERVAL_MS).unref();
  return () => clearTimeout(timer);
}
