import { ok, type Result, refuse } from "../../../model/base/refusal.ts";
import { hasEnded } from "../../../model/base/states.ts";
import type { Program } from "../../../model/job/program.ts";
import type { Submission } from "../../../model/job/submission.ts";
import type { JobRecord, ScheduleRecord } from "../../../model/records/job.ts";
import { nextOccurrence } from "../../../model/schedule/occurrences.ts";
import { BaseController } from "../../lifecycle/base-controller.ts";
import { setAlarm, settle } from "../../lifecycle/jobs.ts";
import type { AgendaItem, Finding, Parent, Recalled } from "../../state/live/controller.ts";
import type { Job, JobOf } from "../../state/live/job.ts";
import { type Admitted, type KindModule, NO_TRAITS, type Replaceable } from "../../state/live/kind.ts";
import type { State } from "../../state/state.ts";
import { ownedKey } from "../../state/tables.ts";
import { fireIfDue, scheduleProgress } from "./runs.ts";

/** What a schedule keeps of a submission. */
function scheduled(
  submission: Submission<"schedule">,
  nowMs: number,
): Pick<ScheduleRecord, "spec" | "run" | "nextAtMs"> {
  const { program: _program, samples: _samples, ...kept } = submission;
  const { spec, run: work } = submission.work;
  return { spec, run: { ...kept, queue: null, suspended: false, work }, nextAtMs: nextOccurrence(spec, nowMs) };
}

class ScheduleController extends BaseController<JobRecord<"schedule">> implements Replaceable {
  constructor(
    state: State,
    job: JobOf<"schedule">,
    public program: Program | null,
    private readonly byName: Map<string, ScheduleController>,
  ) {
    super(state, job);
  }

  get bytes(): number {
    return JSON.stringify([this.program, this.job.record.schedule]).length;
  }

  activate(): void {
    this.byName.set(ownedKey(this.job.record), this);
    this.state.jobs.unsettled.add(this.job);
  }

  retire(): void {
    this.byName.delete(ownedKey(this.job.record));
  }

  override review(): void {
    const { state, job } = this;
    const { record } = job;
    const { nextAtMs } = record.schedule;
    if (nextAtMs !== null && nextAtMs <= state.nowMs) state.agenda.wake(job);
    setAlarm(state, job, nextAtMs ?? Number.POSITIVE_INFINITY);
    const live = record.suspended ? "suspended" : "pending";
    record.state = record.cancelled ? "cancelled" : nextAtMs === null ? "succeeded" : live;
  }

  attend(_item: AgendaItem, recalled: Recalled): boolean {
    return fireIfDue(this.state, this, recalled);
  }

  /** Its runs go on when it is cancelled. */
  adopt({ record }: Job): Parent {
    const { state, job } = this;
    return {
      job,
      withholds: false,
      reviewed(): void {
        if (!hasEnded(record.state) || !state.isLive(job)) return;
        job.record.schedule[record.state === "succeeded" ? "succeeded" : "failed"]++;
        state.jobs.unsettled.add(job);
      },
    };
  }

  /** The next occurrence stands if the times are the same, so that applying a schedule as it falls due loses no run. */
  update({ submission, queue }: Admitted): Result<"none" | "settings"> {
    const { state, job } = this;
    const { record } = job;
    const before = record.schedule;
    if (queue !== record.queue) return refuse("conflict", `the queue of ${record.name} cannot change; cancel it first`);
    const { spec, run, nextAtMs } = scheduled(submission as Submission<"schedule">, state.nowMs);
    if (JSON.stringify([spec, run]) === JSON.stringify([before.spec, before.run])) return ok("none");
    const sameTimes = `${spec.cron} ${spec.timeZone}` === `${before.spec.cron} ${before.spec.timeZone}`;
    record.schedule = { ...before, spec, run, nextAtMs: sameTimes ? before.nextAtMs : nextAtMs };
    this.program = submission.program;
    state.emit({ type: "schedule.updated", job: record.id, by: record.user });
    settle(state, job);
    return ok("settings");
  }

  explain(inside: boolean): Finding {
    return scheduleProgress(this.job.record.schedule, inside);
  }
}

export function scheduleKind(state: State): KindModule<"schedule"> {
  const byName = new Map<string, ScheduleController>();
  const history = { lastAtMs: null, runs: 0, succeeded: 0, failed: 0, lastSkipped: null };
  return {
    traits: { ...NO_TRAITS, makesJobs: true },
    newRecord: (common, submission) =>
      Object.assign(common, {
        kind: submission.work.kind,
        schedule: { ...scheduled(submission, state.nowMs), ...history },
      }),
    control: (job, { program = null }) => new ScheduleController(state, job, program, byName),
    replaceable: (user, name) => byName.get(ownedKey({ user, name })),
  };
}
