import type { Berth } from "../../client/berth.ts";
import { formatRanges } from "../../model/ranges.ts";
import { InputError } from "../../model/refusal.ts";
import type { Call } from "./call.ts";
import { entriesOf } from "./entries.ts";
import { type Found, findOne } from "./ids.ts";
import { LIVE_STATES } from "./states.ts";

/** To requeue is to cancel, and to retry once that has taken effect. */

const REVIVER = ["/bin/sh", "-c", 'exec "$BERTH_COMMAND" slurm revive "$1"', "berth"];
const LEAST_CPUS = 0.001;

async function retryWhenEnded(berth: Berth, found: Found): Promise<void> {
  const { job, tasks } = found;
  if (!tasks) await berth.wait(job.id);
  for (const entry of tasks ? await entriesOf(berth, found, { live: true, unfold: true }) : []) {
    for await (const frame of berth.follow(job.id, { task: Number(entry.indices) })) if (frame.type === "end") break;
  }
  await berth.retry(job.id, { tasks: tasks && formatRanges(tasks) });
}

export async function revive(call: Call): Promise<void> {
  const berth = await call.berth();
  await retryWhenEnded(berth, await findOne(berth, call.words[0] ?? ""));
}

export async function requeue(berth: Berth, id: string): Promise<void> {
  const found = await findOne(berth, id);
  const { job, tasks } = found;
  if (job.parent !== null)
    throw new InputError(`not supported: requeueing job ${id}, which is part of job ${job.parent}`);
  const states = (await entriesOf(berth, found)).map(({ state }) => state);
  if (states.every((state) => state === "PENDING")) return;
  if (states.every((state) => state === "COMPLETED")) throw new InputError(`job ${id} has succeeded; submit it anew`);

  // A job that requeues itself does not outlive its cancel, so a small job of its own does the rest.
  const isOwn = String(job.id) === process.env.BERTH_JOB_ID;
  if (isOwn)
    await berth.submit({ name: `requeue-${id}`, queue: job.queue, cpus: LEAST_CPUS, command: [...REVIVER, id] });
  if (states.some((state) => LIVE_STATES.includes(state)))
    await berth.cancel(job.id, { tasks: tasks && formatRanges(tasks) });
  if (!isOwn) await retryWhenEnded(berth, found);
}
