import type { ClusterEvent } from "../model/records/events.ts";
import { type JobRecord, ofKind } from "../model/records/job.ts";
import type { Findings } from "./findings.ts";

/** A job that a workflow or a schedule has made, as of the present step. */
export interface Run {
  readonly record: JobRecord;
  readonly submittedSeq: number;
  readonly cancelledSeq: number | undefined;
}

/** Follows the jobs that one workflow or schedule makes: a step has one try at a time, and an occurrence one run (P4). */
export class Runs {
  /** A workflow's by the number of their step, and a schedule's by their id. */
  private readonly live = new Map<number, Run>();
  private made = 0;
  private fired = 0;
  private lastFiring: { seq: number; atMs: number } | undefined;
  /** The record has only the schedule's last policy, so an overlap counts only if no change follows it. */
  private overlap: [earlier: Run, later: Run] | undefined;

  constructor(
    private readonly findings: Findings,
    private readonly parent: JobRecord,
  ) {}

  get hasLiveSteps(): boolean {
    return this.parent.kind === "workflow" && this.live.size > 0;
  }

  add(run: Run): void {
    const { id, step } = run.record;
    const twin = step && this.live.get(step.number);
    if (twin) {
      const message = `job ${id} tried a step of job ${this.parent.id} again while job ${twin.record.id} was at it`;
      this.findings.add("P4", message, { events: [twin.submittedSeq, run.submittedSeq] });
    }
    const { overlap = "skip" } = ofKind(this.parent, "schedule")?.schedule.spec ?? { overlap: "allow" };
    for (const other of overlap === "allow" ? [] : this.live.values())
      if (overlap === "skip" || !other.cancelledSeq) this.overlap ??= [other, run];
    this.made++;
    this.revive(run);
  }

  revive(run: Run): void {
    this.live.set(run.record.step?.number ?? run.record.id, run);
  }

  remove({ record }: Run): void {
    this.live.delete(record.step?.number ?? record.id);
  }

  see(event: ClusterEvent): void {
    if (event.type === "schedule.updated") this.overlap = undefined;
    if (event.type !== "schedule.fired" && event.type !== "schedule.skipped") return;
    const { job, dueAtMs, atMs, seq } = event;
    const what = `job ${job} fired for ${new Date(dueAtMs).toISOString()}`;
    if (dueAtMs > atMs) this.findings.add("P3", `${what}, before that time`, { events: [seq] });
    // A firing stands for all occurrences until then, so this also catches a second run after one outage.
    if (this.lastFiring && dueAtMs <= this.lastFiring.atMs)
      this.findings.add("P4", `${what}, which it had dealt with`, { events: [this.lastFiring.seq, seq] });
    this.lastFiring = event;
    if (event.type === "schedule.fired") this.fired++;
  }

  /** For the end of the job's history. Firings and runs are pruned before their schedule, so they count only if `whole`. */
  finish(whole: boolean): void {
    if (this.parent.kind !== "schedule") return;
    const { id, schedule } = this.parent;
    const { made, fired } = this;
    if (whole && (schedule.runs !== fired || made !== fired))
      this.findings.add("P2", `job ${id} fired ${fired} times, and made ${Math.max(schedule.runs, made)} runs`);
    if (!this.overlap) return;
    const [earlier, later] = this.overlap;
    const message = `job ${id} made job ${later.record.id} beside job ${earlier.record.id}, against its overlap policy`;
    this.findings.add("P4", message, { events: [earlier.submittedSeq, later.submittedSeq] });
  }
}
