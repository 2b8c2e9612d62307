import { fstatSync } from "node:fs";
import { isLoneTask } from "../../model/job-checks.ts";
import type { JobSpec } from "../../model/job-spec.ts";
import { InputError } from "../../model/refusal.ts";
import type { JobOptions } from "../jobs/options.ts";
import type { Attendant } from "./attendant.ts";

export type RunOptions = JobOptions & { interactive?: boolean; tty?: boolean };

/** Undefined, with nothing loaded, for a job that needs only its output shown. */
export async function attendantFor(spec: JobSpec, options: RunOptions): Promise<Attendant | undefined> {
  const { tty, interactive, file } = options;
  if ((tty || interactive) && !isLoneTask(spec)) {
    throw new InputError("-i and -t are for a single task; submit the job, and enter a task with `berth exec -it`");
  }
  const isPiped = isLoneTask(spec) && file !== "-" && (interactive || isPipeOrFile());
  const source = tty ? "terminal" : isPiped ? "pipe" : undefined;
  if (!source && !spec.ports?.length) return undefined;
  return (await import("./attendant.ts")).Attendant.prepare(spec, source);
}

function isPipeOrFile(): boolean {
  const stats = fstatSync(0);
  return stats.isFIFO() || stats.isSocket() || (stats.isFile() && stats.size > 0);
}
