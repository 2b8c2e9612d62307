import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { Submission } from "../../model/job/submission.ts";
import type { CommonJobRecord } from "../../model/records/job.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { jobView } from "../../model/wire/record-views.ts";
import type { Past, Reply } from "../../model/wire/requests.ts";
import { chargeWarnings, warningsFor } from "../explain/warnings.ts";
import { admit, openDependencies, refuseTooManyJobs } from "../lifecycle/admission.ts";
import { create } from "../lifecycle/create.ts";
import { fullPath } from "../lifecycle/placement-rules.ts";
import { demandOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Admitted } from "../state/live/kind.ts";
import type { State } from "../state/state.ts";

type Change = Reply<"submit">["change"];

function warningsOf(state: State, { owner, definition, reservation, submission }: Admitted): string[] {
  const demand = demandOf(definition, state.accessOf(owner.name));
  return warningsFor(state, { demand, reservation, traits: state.kindOf(submission.work).traits });
}

/** Refuses a workflow now for what would refuse one of its runs later. Otherwise it gives their warnings. */
function tryRuns(state: State, owner: UserRecord, { submission, queue }: Admitted): Result<string[]> {
  const warnings = new Map<string, string>();
  for (const sample of submission.samples) {
    const admitted = admit(state, owner, sample, queue);
    if (!admitted.ok) return refuse(admitted.refusal.code, `step ${sample.name}: ${admitted.refusal.message}`);
    for (const warning of warningsOf(state, admitted.value))
      if (!warnings.has(warning)) warnings.set(warning, `step ${sample.name}: ${warning}`);
  }
  return ok([...warnings.values()]);
}

function createFor(state: State, admitted: Admitted, past: Past): Result<Job> {
  const { owner, definition } = admitted;
  const dependencies = openDependencies(state, [...definition.after, ...definition.afterAny], definition, past);
  if (!dependencies.ok) return dependencies;
  const { waitsFor, doomed } = dependencies.value;
  // Accepted and cancelled, just as if it had been submitted a moment before the other job failed.
  const origin: Partial<CommonJobRecord> = { waitsFor, cancelled: doomed !== null, reason: doomed };
  return refuseTooManyJobs(state, owner.name) ?? ok(create(state, admitted, origin, past));
}

function receipt(state: State, job: Job, askedFor: string | null, change: Change, warned: string[]): Reply<"submit"> {
  const { record } = job;
  const warnings = record.cancelled
    ? [`it is cancelled at once: ${record.reason}`]
    : [...warned, ...chargeWarnings(state, job)];
  if (askedFor !== null && !record.queue.endsWith(fullPath(askedFor).slice("root".length))) {
    warnings.push(`the placement rules put it in ${record.queue}, not ${askedFor}`);
  }
  return { job: jobView(record), warnings, change };
}

export function submit(state: State, caller: UserRecord, submission: Submission, past: Past): Result<Reply<"submit">> {
  const { name, work, program, queue } = submission;
  const running = state.kindOf(work).replaceable?.(caller.name, name);
  // Not even an administrator may replace it: their code would run under its owner's account, with its owner's secrets.
  if (running && running.job.record.user !== caller.name)
    return refuse("conflict", `the ${work.kind} ${name} belongs to ${running.job.record.user}; choose another name`);
  const admitted = admit(state, caller, submission);
  if (!admitted.ok) return admitted;
  const warnings = program ? tryRuns(state, caller, admitted.value) : ok(warningsOf(state, admitted.value));
  if (!warnings.ok) return warnings;
  if (running) {
    const change = running.update(admitted.value);
    return change.ok ? ok(receipt(state, running.job, queue, change.value, warnings.value)) : change;
  }
  const job = createFor(state, admitted.value, past);
  return job.ok ? ok(receipt(state, job.value, queue, "created", warnings.value)) : job;
}
