import type { AttemptId, Hash, JobId } from "../../model/base/ids.ts";
import type { BlobLoss } from "../../model/records/blob-loss.ts";
import { TABLES, type Table } from "../sql/tables.ts";
import type { Store } from "../store.ts";

const MAX_JOBS_NAMED = 10;

/** The tables that refer to blobs. A row's first column is its attempt or its job. */
const REFERRERS: Table[] = [TABLES.outputs, TABLES.jobBlobs];

export type LossFinder = Pick<Store, "dump" | "attempt">;

/**
 * Finds the jobs of the blobs that are lost, given with their reasons. A blob to which nothing refers any more was
 * pruned, and is left out. It reads the whole store, but only if something is lost.
 */
export async function attributeLosses(store: LossFinder, reasons: Map<Hash, string>): Promise<BlobLoss[]> {
  if (reasons.size === 0) return [];
  const losses = new Map([...reasons].map(([blob, reason]) => [blob, { blob, reason, jobs: [] as JobId[] }]));
  for await (const part of store.dump()) {
    if (part.kind !== "rows" || !REFERRERS.some(({ name }) => name === part.table)) continue;
    for (const [owner, ...columns] of part.rows) {
      for (const column of columns) {
        const jobs = losses.get(column as Hash)?.jobs;
        if (!jobs || jobs.length >= MAX_JOBS_NAMED) continue;
        const job = part.table === TABLES.outputs.name ? await jobOf(store, owner as AttemptId) : (owner as JobId);
        if (job !== undefined && !jobs.includes(job)) jobs.push(job);
      }
    }
  }
  return [...losses.values()].filter(({ jobs }) => jobs.length > 0);
}

async function jobOf(store: LossFinder, id: AttemptId): Promise<JobId | undefined> {
  const attempt = await store.attempt(id);
  return attempt?.step?.workflow ?? attempt?.job;
}
