import { InputError } from "../base/refusal.ts";
import type { JobSpec } from "../job/spec.ts";
import { nextOccurrence } from "../schedule/occurrences.ts";
import { checkJobSpec } from "./job-checks.ts";
import { checkScheduleConditions, checkWorkflow } from "./workflow-checks.ts";

/** `checkJobSpec`, and the insides of a workflow or a schedule. Those need libraries that are slow to load. */
export function checkWholeJob(spec: JobSpec): void {
  const { workflow, schedule } = spec;
  checkJobSpec(spec);
  const barren = schedule?.cron.find((pattern) => nextOccurrence({ ...schedule, cron: [pattern] }, 0) === null);
  if (barren !== undefined) throw new InputError(`${barren} never matches a date`);
  if (workflow) checkWorkflow(workflow);
  if (schedule) checkScheduleConditions(schedule);
}
