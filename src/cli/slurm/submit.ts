import type { Berth } from "../../client/berth.ts";
import { RefusedError } from "../../client/transport/errors.ts";
import type { ReadContext } from "../../formats/syntax/context.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import type { JobView } from "../../model/wire/views.ts";
import { readWithCluster, submitter } from "../submit/submitter.ts";
import type { Invocation } from "./invocation.ts";

/** What `sbatch` shares with an `srun` that is outside any job. */

export function readJob<T>(invocation: Invocation, fileName: string, read: (context: ReadContext) => T): Promise<T> {
  const context = {
    fileName,
    env: process.env,
    nowMs: Date.now(),
    submitter: submitter(),
    // Finding it takes milliseconds, and few jobs name a time.
    get timeZone(): string {
      return Intl.DateTimeFormat().resolvedOptions().timeZone;
    },
  };
  return readWithCluster(
    (cluster) => read(Object.assign(context, { cluster })),
    () => invocation.berth({ start: true }),
  );
}

/** `failure` is how Slurm's message would start, which tools look for. */
export async function submitJob(invocation: Invocation, spec: JobSpec, failure: string): Promise<JobView> {
  const berth = await invocation.berth({ start: true });
  try {
    const { job, warnings } = await berth.submit(spec);
    for (const warning of warnings) invocation.warn(warning);
    return job;
  } catch (error) {
    if (!(error instanceof RefusedError) || error.mayHaveTakenEffect) throw error;
    throw new InputError(`${failure}: ${error.message}`);
  }
}

/** The highest of its tasks' own codes, and 1 for a job that was stopped. */
export async function exitCodeOf(berth: Berth, job: JobView): Promise<number> {
  if (job.state === "succeeded") return 0;
  let highest = 1;
  for await (const { attempts } of berth.allTasks(job.id, { state: ["failed"] })) {
    const last = attempts.at(-1);
    if (last?.reason === "exit") highest = Math.max(highest, last.exitCode ?? 1);
  }
  return highest;
}
