import type { Berth } from "../../../client/berth.ts";
import { formatRanges } from "../../../model/base/ranges.ts";
import { InputError } from "../../../model/base/refusal.ts";
import { findOne } from "./ids.ts";
import { slurmJobsOf } from "./slurm-job.ts";
import { LIVE_STATES } from "./states.ts";

/** What is running is stopped to run again, and what has failed is retried. */
export async function requeue(berth: Berth, id: string): Promise<void> {
  const found = await findOne(berth, id);
  const { job } = found;
  const body = { tasks: found.tasks && formatRanges(found.tasks) };
  const states = (await slurmJobsOf(berth, found)).map(({ state }) => state);
  if (states.every((state) => state === "COMPLETED")) throw new InputError(`job ${id} has succeeded; submit it anew`);
  const ended = states.filter((state) => !LIVE_STATES.includes(state));
  const hasFailures = ended.some((state) => state !== "COMPLETED" && state !== "CANCELLED");
  if (hasFailures || ended.length === states.length) await berth.retry(job.id, body);
  // Last, since a job that requeues itself may not outlive this.
  if (states.includes("RUNNING")) await berth.requeue(job.id, body);
}
