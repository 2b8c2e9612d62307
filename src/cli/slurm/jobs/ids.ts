import type { Berth } from "../../../client/berth.ts";
import { RefusedError } from "../../../client/transport/errors.ts";
import { type IndexRange, parseRanges } from "../../../model/base/ranges.ts";
import { fail } from "../../../model/base/refusal.ts";
import { INDEX_DIGITS } from "../../../model/job/slurm-names.ts";
import type { JobView } from "../../../model/wire/views.ts";

/** A job, or some tasks of an array. */
export interface Target {
  job: number;
  tasks?: IndexRange[];
}

export interface FoundJob {
  job: JobView;
  tasks?: IndexRange[] | undefined;
}

/** `12`, `12_3`, `12_[1-3]`, or what an array's task has in SLURM_JOB_ID. */
export function parseTarget(text: string): Target {
  const [, digits, one, several] = /^([1-9]\d{0,17})(?:_(?:(\d+)|\[([\d,:-]+)(?:%\d+)?\]|\*))?$/.exec(text) ?? [];
  if (/^\d[\d_]*\.\w+$/.test(text)) fail(`not supported: naming a step, ${text}`);
  if (!digits) fail(`Invalid job id ${text}`);
  const isTask = digits.length > INDEX_DIGITS;
  const indices = isTask ? digits.slice(-INDEX_DIGITS) : (one ?? several);
  const job = Number(isTask ? digits.slice(0, -INDEX_DIGITS) : digits);
  return indices === undefined ? { job } : { job, tasks: parseRanges(indices) };
}

/** Undefined for a job that the cluster does not know. */
export async function find(berth: Berth, { job: id, tasks }: Target): Promise<FoundJob | undefined> {
  try {
    const job = await berth.job(id, { tasks: 0 });
    // Berth would take the index for a rank or a step's number, and act on the wrong thing.
    if (tasks && (job.kind !== "batch" || job.nodes !== null)) {
      fail(`job ${id} is no array of one-node tasks, so it can only be named whole`);
    }
    return { job, tasks };
  } catch (error) {
    if (error instanceof RefusedError && error.code === "not_found") return undefined;
    throw error;
  }
}

export async function findOne(berth: Berth, text: string): Promise<FoundJob> {
  return (await find(berth, parseTarget(text))) ?? fail(`Invalid job id specified: ${text}`);
}
