import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { Submission } from "../../model/job/submission.ts";
import type { JobRecord, ScheduleRecord } from "../../model/records/job.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { ScheduleSpec } from "../../model/schedule/spec.ts";
import { jobView } from "../../model/wire/record-views.ts";
import type { Past, Reply } from "../../model/wire/requests.ts";
import { chargeWarnings, warningsFor } from "../explain/warnings.ts";
import { updateService } from "../kinds/service/changes.ts";
import { openDependencies, refuseTooManyJobs } from "../lifecycle/admission.ts";
import { type Admitted, admit, create, scheduled } from "../lifecycle/create.ts";
import { settle } from "../lifecycle/jobs.ts";
import { fullPath } from "../lifecycle/placement-rules.ts";
import { accessOf } from "../nodes/access.ts";
import { demandOf } from "../state/live/demand.ts";
import { type Job, scheduleKey } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

type Change = Reply<"submit">["change"];

function warningsOf(state: State, { owner, definition, reservation, submission }: Admitted): string[] {
  const demand = demandOf(definition, accessOf(state, owner.name));
  return warningsFor(state, { demand, reservation, service: submission.service !== null });
}

/** Refuses a workflow now for what would refuse one of its runs later. Otherwise it gives their warnings. */
function tryRuns(state: State, owner: UserRecord, { submission, queue }: Admitted): Result<string[]> {
  const warnings = new Map<string, string>();
  for (const sample of submission.workflow?.samples ?? []) {
    const admitted = admit(state, owner, sample, queue);
    if (!admitted.ok) return refuse(admitted.refusal.code, `step ${sample.name}: ${admitted.refusal.message}`);
    for (const warning of warningsOf(state, admitted.value))
      if (!warnings.has(warning)) warnings.set(warning, `step ${sample.name}: ${warning}`);
  }
  return ok([...warnings.values()]);
}

/** The next occurrence stands if the times are the same, so that applying a schedule as it falls due loses no run. */
function updateSchedule(state: State, job: Job, { submission, queue }: Admitted): Result<Change> {
  const { record } = job;
  const before = record.schedule as ScheduleRecord;
  if (queue !== record.queue) return refuse("conflict", `the queue of ${record.name} cannot change; cancel it first`);
  const { spec, run, nextAtMs } = scheduled(submission, submission.schedule as ScheduleSpec, state.nowMs);
  if (JSON.stringify([spec, run]) === JSON.stringify([before.spec, before.run])) return ok("none");
  const sameTimes = `${spec.cron} ${spec.timeZone}` === `${before.spec.cron} ${before.spec.timeZone}`;
  record.schedule = { ...before, spec, run, nextAtMs: sameTimes ? before.nextAtMs : nextAtMs };
  record.program = submission.workflow ? submission.payload : undefined;
  job.program = submission.workflow?.program ?? null;
  state.emit({ type: "schedule.updated", job: record.id, by: record.user });
  settle(state, job);
  return ok("settings");
}

function createFor(state: State, admitted: Admitted, past: Past): Result<Job> {
  const { owner, submission } = admitted;
  const dependencies = openDependencies(state, [...submission.after, ...submission.afterAny], submission, past);
  if (!dependencies.ok) return dependencies;
  const { waitsFor, doomed } = dependencies.value;
  // Accepted and cancelled, just as if it had been submitted a moment before the other job failed.
  const origin: Partial<JobRecord> = { waitsFor, cancelled: doomed !== null, reason: doomed };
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
  const { name, service, schedule, workflow, queue } = submission;
  const running = service
    ? state.services.get(name)
    : schedule && state.schedules.get(scheduleKey({ user: caller.name, name }));
  // Not even an administrator may replace it: their code would run under its owner's account, with its owner's secrets.
  if (running && running.record.user !== caller.name) {
    return refuse("conflict", `the service ${name} belongs to ${running.record.user}; choose another name`);
  }
  const admitted = admit(state, caller, submission);
  if (!admitted.ok) return admitted;
  const warnings = workflow ? tryRuns(state, caller, admitted.value) : ok(warningsOf(state, admitted.value));
  if (!warnings.ok) return warnings;
  if (running) {
    const change = service
      ? updateService(state, running, submission, admitted.value.queue, admitted.value.definition)
      : updateSchedule(state, running, admitted.value);
    return change.ok ? ok(receipt(state, running, queue, change.value, warnings.value)) : change;
  }
  const job = createFor(state, admitted.value, past);
  return job.ok ? ok(receipt(state, job.value, queue, "created", warnings.value)) : job;
}
