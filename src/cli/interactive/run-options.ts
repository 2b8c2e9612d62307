import { InputError } from "../../model/base/refusal.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { isLoneTask } from "../../model/submission/job-checks.ts";
import type { JobOptions } from "../submit/options.ts";
import { hasRedirectedInput } from "../terminal/standard-streams.ts";
import type { InteractiveRun } from "./interactive-run.ts";

export type RunOptions = JobOptions & { interactive?: boolean; tty?: boolean };

/** Undefined, with nothing loaded, for a job that needs only its output shown. */
export async function prepareInteractiveRun(spec: JobSpec, options: RunOptions): Promise<InteractiveRun | undefined> {
  const { tty, interactive, file } = options;
  if ((tty || interactive) && !isLoneTask(spec)) {
    throw new InputError("-i and -t are for a single task; submit the job, and enter a task with `berth exec -it`");
  }
  // A verified task can have no input, but whoever pipes into it must hear of that.
  const isOneTask = isLoneTask({ ...spec, verify: undefined });
  const isPiped = isOneTask && file !== "-" && (interactive || hasRedirectedInput());
  const source = tty ? "terminal" : isPiped ? "pipe" : undefined;
  if (!source && !spec.ports?.length) return undefined;
  return (await import("./interactive-run.ts")).InteractiveRun.prepare(spec, source);
}
