import type { Hash, JobId } from "../base/ids.ts";

/** A blob that a backup lacks. */
export interface BlobLoss {
  blob: Hash;
  reason: string;
  /** The first few of those that refer to it. A step's job counts as its workflow. */
  jobs: JobId[];
}

const MOST_LISTED = 20;

/** A line for each of the first losses, to follow a sentence that ends in a colon. */
export function describeLosses(losses: BlobLoss[], whereTheRestAre = "--json lists"): string {
  const lines = losses.slice(0, MOST_LISTED).map(({ jobs, reason }) => `  job ${jobs.join(", ")}: ${reason}`);
  if (losses.length > MOST_LISTED) lines.push(`  and ${losses.length - MOST_LISTED} more, which ${whereTheRestAre}`);
  return lines.join("\n");
}
