import type { AttemptId, ReservationId } from "../model/base/ids.ts";
import type { JobState } from "../model/base/states.ts";
import type { JobDefinition, Shape } from "../model/job/definition.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { ClusterEvent } from "../model/records/events.ts";
import { type JobRecord, ofKind, type TaskCounts } from "../model/records/job.ts";
import { overflow } from "./amounts.ts";
import { Copies } from "./copies.ts";
import type { Findings, PromiseName } from "./findings.ts";
import { Gang, PodGang } from "./gang.ts";
import { Replicas } from "./replicas.ts";
import { Runs } from "./runs.ts";
import { Tasks } from "./tasks.ts";
import { differingTerm, withTerms } from "./terms.ts";

export type Change = Extract<ClusterEvent, { type: "job.changed" }>;

export interface Ending {
  seq: number;
  atMs: number;
  state: JobState;
}

/** Another job that one waits for. Only its last ending is shared, so that a chain of jobs is not kept in memory. */
export interface Dependency {
  id: number;
  mustSucceed: boolean;
  latest: { ending?: Ending };
}

function shapeAt(definition: JobDefinition, position: number): Shape | undefined {
  let end = 0;
  for (const { shape, count } of definition.parts) {
    end += count;
    if (position < end) return shape;
  }
  return definition.parts[0]?.shape;
}

function inWords(counts: TaskCounts): string {
  const { pending, running, succeeded, failed, cancelled } = counts;
  return `${pending} pending, ${running} running, ${succeeded} succeeded, ${failed} failed and ${cancelled} cancelled`;
}

/** One job as of the present step. `record` is how it stands at the end of the history. */
export class AuditedJob {
  readonly attempts = new Map<AttemptId, AttemptRecord>();
  readonly work: Tasks | Gang | Replicas | Copies;
  /** Workflows and schedules have no attempts of their own: the jobs that they make are checked like any other. */
  readonly runs: Runs | undefined;
  readonly latest: { ending?: Ending } = {};
  /** The record, with the terms that are in force. */
  current: JobRecord;
  dependencies: Dependency[] = [];
  live = true;
  reservation: ReservationId | null = null;
  /** The events that are in force. */
  suspendedSeq: number | undefined;
  cancelledSeq: number | undefined;
  private changedSeq: number | undefined;
  private readonly podGang: PodGang | undefined;

  constructor(
    private readonly findings: Findings,
    readonly record: JobRecord,
    readonly submittedSeq: number,
  ) {
    const { definition, kind, submittedWith } = record;
    this.current = submittedWith ? withTerms(record, submittedWith) : record;
    this.podGang = kind === "placeholder" ? new PodGang(findings, record) : undefined;
    if (kind === "service") this.work = new Replicas();
    else if (kind === "verified")
      this.work = new Copies(definition, { ...record.verify, copies: definition.copies ?? 1 });
    else this.work = kind === "gang" ? new Gang(findings, record) : new Tasks(definition, kind === "pod");
    this.runs = kind === "workflow" || kind === "schedule" ? new Runs(findings, record) : undefined;
  }

  /** Nothing, for a replica of a version that the service no longer keeps. */
  definitionFor({ replica }: AttemptRecord): JobDefinition | undefined {
    const { definition } = this.current;
    const service = ofKind(this.current, "service")?.service;
    return service && replica && replica.version !== service.version ? service.earlier[replica.version] : definition;
  }

  place(attempt: AttemptRecord): void {
    const { id, kind, definition, user, queue } = this.current;
    const { maxFailures, maxParallel = Number.POSITIVE_INFINITY } = definition.policy;
    const object = (promise: PromiseName, why: string, seq?: number, others: AttemptRecord[] = []): void => {
      const message = `attempt ${attempt.id} of job ${id} was placed although ${why}`;
      this.findings.add(promise, message, { events: [seq], attempts: [attempt, ...others] });
    };
    if (!attempt.adopted) this.checkFree(attempt.placedAtMs, (why, seq) => object("P3", why, seq));
    if (this.runs) object("P3", `a ${this.record.kind} runs nothing itself`, this.submittedSeq);

    if (attempt.adopted && kind !== "pod") object("P1", "only a pod can be found running", this.submittedSeq);
    if (this.isHalted()) object("P4", `${maxFailures} of its tasks had failed, its most`, this.changedSeq);

    const rerun = this.work.start(attempt);
    if (rerun) object("P4", rerun, undefined, this.live ? this.attemptsAt(attempt.position) : []);
    const short = this.shortfall(attempt);
    if (short) object("P1", `it needs more than it booked: ${short}`);
    if (attempt.user !== user || attempt.queue !== queue || attempt.reservation !== this.reservation) {
      object("P5", "it is not charged to the job's own user, queue and reservation", this.submittedSeq);
    }
    if (kind !== "gang" && this.attempts.size >= maxParallel) {
      object("P5", `the job may run only ${maxParallel} at once`, this.changedSeq, [...this.attempts.values()]);
    }
    this.attempts.set(attempt.id, attempt);
    this.podGang?.add(attempt);
  }

  change({ job, seq, from, to }: Change): void {
    const evidence = { events: [this.changedSeq ?? this.submittedSeq, seq], attempts: [...this.attempts.values()] };
    const differing = differingTerm(withTerms(this.record, from), this.current);
    if (differing) this.findings.add("P2", `job ${job} was changed from ${differing}`, evidence);
    if (to.queue !== from.queue && this.attempts.size > 0)
      this.findings.add("P8", `job ${job} left ${from.queue} with attempts charged to it`, evidence);
    this.current = withTerms(this.record, to);
    this.changedSeq = seq;
  }

  /** For a workflow or a schedule that submits a job. */
  make(run: AuditedJob): void {
    const object = (promise: PromiseName, why: string, seq?: number): void => {
      const message = `job ${this.record.id} made job ${run.record.id} although ${why}`;
      this.findings.add(promise, message, { events: [seq, run.submittedSeq] });
    };
    this.checkFree(run.record.submittedAtMs, (why, seq) => object("P3", why, seq));
    if (run.record.user !== this.record.user) object("P5", "that one is another user's");
    this.runs?.add(run);
  }

  end(ending: Ending): void {
    const evidence = { events: [ending.seq], attempts: this.attempts.values() };
    if (this.attempts.size > 0) this.findings.add("P3", `job ${this.record.id} ended with live attempts`, evidence);
    if (this.runs?.hasLiveSteps) this.findings.add("P3", `job ${this.record.id} ended with live steps`, evidence);
    this.latest.ending = ending;
    this.live = false;
    this.reservation = null;
    this.suspendedSeq = undefined;
  }

  retry(indices: string | null): void {
    if (this.work instanceof Replicas) return;
    this.work.reopen(indices, !this.live && this.latest.ending?.state === "cancelled");
    this.live = true;
    this.cancelledSeq = undefined;
  }

  /** Once the history has no more to say about the job, it must agree with the job's record. */
  reconcile(prunedToSeq: number): void {
    const { id, state, endedAtMs, counts, kind, cancelled } = this.record;
    const { ending } = this.latest;
    const evidence = { events: [this.submittedSeq, ending?.seq], attempts: [...this.attempts.values()] };
    if (this.live ? endedAtMs !== null : ending?.state !== state || ending.atMs !== endedAtMs) {
      const told = this.live ? "has not ended" : `ended as ${ending?.state}`;
      this.findings.add("P2", `job ${id} is stored as ${state}, but by its events it ${told}`, evidence);
    }
    const differing = differingTerm(this.record, this.current);
    if (differing) this.findings.add("P2", `job ${id} is stored with ${differing}`, evidence);
    const disagreement = this.disagreement();
    if (disagreement)
      this.findings.add("P2", `job ${id} is stored with ${inWords(counts)}, but ${disagreement}`, evidence);
    const left = counts.pending + counts.running;
    if (endedAtMs === null && left === 0 && !this.runs && (kind !== "service" || cancelled))
      this.findings.add("P3", `job ${id} is live with nothing left to do`, evidence);
    if (endedAtMs !== null && left > 0) this.findings.add("P3", `job ${id} ended with tasks left to do`, evidence);
    if (this.work instanceof Gang) this.work.finish();
    this.podGang?.finish();
    this.runs?.finish(this.submittedSeq > prunedToSeq);
  }

  /** Objects to whatever kept the job from starting anything. A cancelled workflow still runs its exit handlers. */
  private checkFree(atMs: number, object: (why: string, seq?: number) => void): void {
    const { definition, kind } = this.record;
    const awaited = this.dependencies.find((dependency) => !this.isMet(dependency));
    if (awaited) object(`the job was waiting for job ${awaited.id}`, this.submittedSeq);
    else this.dependencies = [];
    if (!this.live) object("the job had ended", this.latest.ending?.seq);
    else if (this.cancelledSeq && kind !== "workflow") object("the job had been cancelled", this.cancelledSeq);
    if (this.suspendedSeq) object("the job was suspended", this.suspendedSeq);
    if (atMs < (definition.startAtMs ?? 0)) object("its start time had not come", this.submittedSeq);
  }

  private isHalted(): boolean {
    const { maxFailures = Number.POSITIVE_INFINITY } = this.current.definition.policy;
    return this.work instanceof Tasks && this.work.counts.failed >= maxFailures;
  }

  private shortfall(attempt: AttemptRecord): string | undefined {
    // A pod may be resized between two attempts, and its record has only its last size.
    if (this.record.kind === "pod" && (attempt.state === "lost" || attempt.state === "preempted")) return undefined;
    const definition = this.definitionFor(attempt);
    const { resources = {}, port, ports = [] } = (definition && shapeAt(definition, attempt.position)) ?? {};
    if (port === "auto" && attempt.ports.length === 0) return "a port";
    const unbooked = [port, ...ports].find((number) => typeof number === "number" && !attempt.ports.includes(number));
    if (unbooked) return `port ${unbooked}`;
    return overflow({}, resources, attempt.resources);
  }

  private disagreement(): string | undefined {
    const { work, record, attempts } = this;
    if (this.runs) return undefined;
    if (work instanceof Copies) return work.disagreement(record);
    if (work instanceof Replicas) return work.disagreement(record, [...attempts.values()]);
    return work instanceof Gang ? this.gangDisagreement(work) : this.taskDisagreement(work);
  }

  private taskDisagreement({ counts }: Tasks): string | undefined {
    const { pending, cancelled } = counts;
    const givenUp = this.record.cancelled || this.isHalted();
    const told = inWords(givenUp ? { ...counts, pending: 0, cancelled: cancelled + pending } : counts);
    if (told !== inWords(this.record.counts)) return `its history gives ${told}`;
    const allSucceeded = counts.succeeded === this.record.definition.taskCount;
    return allSucceeded === (this.record.state === "succeeded") ? undefined : `its state is ${this.record.state}`;
  }

  private gangDisagreement(gang: Gang): string | undefined {
    const { counts, state, definition } = this.record;
    const tasks = counts.pending + counts.running + counts.succeeded + counts.failed + counts.cancelled;
    if (tasks !== definition.taskCount) return `it has ${definition.taskCount} ranks`;
    if (counts.running !== this.attempts.size) return `its history gives ${this.attempts.size} running`;
    return state === "succeeded" && !gang.succeeded ? "its ranks did not succeed" : undefined;
  }

  private isMet({ mustSucceed, latest: { ending } }: Dependency): boolean {
    return mustSucceed ? ending?.state === "succeeded" : (ending?.seq ?? 0) > this.submittedSeq;
  }

  private attemptsAt(position: number): AttemptRecord[] {
    return [...this.attempts.values()].filter((attempt) => attempt.position === position);
  }
}
