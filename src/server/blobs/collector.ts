import type { Cancel } from "../../model/base/host.ts";
import { describeError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Blobs } from "../../store/blobs/blobs.ts";
import { collectBlobs } from "../../store/blobs/collect.ts";
import type { BaseContext } from "../loop/context.ts";
import { currentLeader } from "../loop/leader.ts";
import { certificateCreatedAtMs } from "../startup/certificate.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;

/** The first round comes early, or a server that never runs for an hour would never have one. */
const FIRST_DELAY_MS = MINUTE_MS;
const INTERVAL_MS = HOUR_MS;

/** A blob comes before the exit report or the submission that refers to it, and its sender may be cut off in between. */
export const BLOB_GRACE_MS = 24 * HOUR_MS;

/** A jump of the wall clock makes every blob look old. So a blob must look old twice, this far apart on a timer. */
const SECOND_LOOK_MS = 10 * MINUTE_MS;

/** Servers may share the store, so a temporary file is taken for abandoned only when it has not grown for this long. */
const TEMP_FILE_IDLE_MS = HOUR_MS;

/** After a restore, the cluster from which the backup came may still be running, or may be wanted back. */
const OTHER_INCARNATION_MS = 7 * 24 * HOUR_MS;

/** The blob store is not the monitored one: the collector logs its own failures, and no job waits for it. */
type CollectorContext = BaseContext & { blobs: Blobs };

/** Whether this server leads, its wall clock agrees with cluster time, and no other cluster keeps blobs in the store. */
async function mayCollect({ blobs, identity, leadership, log }: CollectorContext): Promise<boolean> {
  const leader = currentLeader(leadership);
  if (!leader || Date.now() - leader.nowMs() > MINUTE_MS) return false;
  const cluster = sha256(identity.certificate).slice(0, 16);
  const own = `${cluster}.${identity.incarnation}`;
  const others = (await blobs.mark(own))
    .filter(({ name, ageMs }) => name !== own && (!name.startsWith(cluster) || ageMs < OTHER_INCARNATION_MS))
    .map(({ place }) => place);
  if (others.length > 0) {
    const reason = "another cluster, or this one before a restore, has used the blob store";
    log.warn({ reason, marks: others }, "no blobs are removed; delete these marks if their clusters are gone for good");
  }
  return others.length === 0;
}

/** While this server leads, removes the blobs to which nothing refers any more. */
export function startBlobCollector(context: CollectorContext): Cancel {
  const { store, blobs, identity, leadership, log } = context;
  // The certificate is as old as the cluster, so what is older was left by another.
  const createdAtMs = certificateCreatedAtMs(identity.certificate);
  const maxAgeMs = (): number => Date.now() - createdAtMs;
  let stopped = false;
  let timer: NodeJS.Timeout | undefined;
  const pause = (ms: number): Promise<void> =>
    new Promise((resolve) => {
      if (!stopped) timer = setTimeout(resolve, ms);
    });
  const confirm = (): Promise<boolean> => pause(SECOND_LOOK_MS).then(() => mayCollect(context));
  const round = async (): Promise<void> => {
    if (leadership.current().role !== "leader") return;
    await blobs.removeTempFiles(TEMP_FILE_IDLE_MS).catch((error: unknown) => {
      log.warn({ reason: describeError(error) }, "could not remove unfinished uploads; trying again in an hour");
    });
    if (!(await mayCollect(context))) return;
    const removed = await collectBlobs(store, blobs, BLOB_GRACE_MS, { maxAgeMs, confirm });
    if (removed > 0) log.info({ removed }, "removed blobs to which nothing refers");
    const leader = currentLeader(leadership);
    if (leader) await store.forgetUploads(leader.epoch, leader.nowMs() - BLOB_GRACE_MS);
  };
  void (async (): Promise<never> => {
    for (await pause(FIRST_DELAY_MS); ; await pause(INTERVAL_MS))
      await round().catch((err: unknown) => log.warn({ err }, "could not remove old blobs; trying again in an hour"));
  })();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
