import type { JobId } from "../model/base/ids.ts";
import type { ClusterEvent } from "../model/records/events.ts";
import type { JobRecord } from "../model/records/job.ts";
import type { History, HistoryEntry } from "../store/store.ts";
import { Copies } from "./copies.ts";
import type { Findings } from "./findings.ts";
import { Gang } from "./gang.ts";
import { AuditedJob, type Dependency } from "./job.ts";
import { Replicas } from "./replicas.ts";
import { Tasks } from "./tasks.ts";

type JobEvent = Extract<ClusterEvent, { job: JobId }>;

/** When a job with many dependants ends, they are updated in turns. */
const LONGEST_UPDATE_MS = 600_000;

/** The jobs of which the history has more to say: those that are live, and those that will be retried. */
export class Jobs {
  private readonly byId = new Map<JobId, AuditedJob>();
  /** The records that the present page of entries needs. */
  private records = new Map<JobId, JobRecord>();
  /** Jobs that ended at the instant that their records give. Until it has passed, one may yet end a second time. */
  private leaving: AuditedJob[] = [];

  constructor(
    private readonly findings: Findings,
    private readonly history: History,
  ) {}

  get(id: JobId): AuditedJob | undefined {
    return this.byId.get(id);
  }

  async fetchFor(page: HistoryEntry[]): Promise<void> {
    const fetch = async (ids: JobId[]): Promise<JobRecord[]> => (ids.length > 0 ? this.history.jobs(ids) : []);
    const submitted = await fetch(
      page.flatMap((entry) => (entry.kind === "event" && entry.event.type === "job.submitted" ? entry.event.job : [])),
    );
    this.records = new Map(submitted.map((record) => [record.id, record]));
    const awaited = new Set(submitted.flatMap(({ definition }) => definition.after));
    for (const record of await fetch([...awaited].filter((id) => !this.records.has(id)))) {
      this.records.set(record.id, record);
    }
  }

  advance(nowMs: number): void {
    if (this.leaving.length === 0 || this.leaving[0]?.record.endedAtMs === nowMs) return;
    for (const job of this.leaving) if (!job.live && this.byId.delete(job.record.id)) job.reconcile(this.prunedToSeq);
    this.leaving = [];
  }

  see(event: JobEvent): AuditedJob | undefined {
    const job = event.type === "job.submitted" ? this.submit(event) : this.byId.get(event.job);
    if (!job) {
      const what = event.type === "job.submitted" ? "has no record" : "was never submitted, or had ended for good";
      this.findings.add("P2", `job ${event.job} has a ${event.type} event, but ${what}`, { events: [event.seq] });
    } else if (event.type === "job.ended") {
      job.end(event);
      this.parentOf(job)?.runs?.remove(job);
      if (event.atMs === job.record.endedAtMs) this.leaving.push(job);
    } else if (event.type === "job.cancelled") {
      if (event.tasks === null || job.work instanceof Gang) job.cancelledSeq = event.seq;
      else if (job.work instanceof Tasks && !job.runs) job.work.cancel(event.tasks);
    } else if (event.type === "job.retried") {
      job.retry(event.tasks);
      this.parentOf(job)?.runs?.revive(job);
    } else if (event.type === "job.suspended") job.suspendedSeq = event.seq;
    else if (event.type === "job.changed") job.change(event);
    else if (event.type === "job.resumed") job.suspendedSeq = undefined;
    else if (event.type === "job.bound") job.reservation = event.reservation;
    else if (event.type === "job.unbound") job.reservation = null;
    else if (job.work instanceof Replicas) job.work.see(event);
    else if (event.type === "job.outvoted" && job.work instanceof Copies) job.work.distrust(event.node);
    else job.runs?.see(event);
    return job;
  }

  async finish(): Promise<void> {
    for (const id of await this.history.liveJobIds()) {
      if (!this.byId.has(id)) this.findings.add("P2", `job ${id} is live, but its submission is not in the history`);
    }
    for (const job of this.byId.values()) {
      job.reconcile(this.prunedToSeq);
      if (job.live && !job.record.cancelled) await this.checkWait(job);
    }
  }

  private async checkWait({ record: { id, waitsFor }, submittedSeq }: AuditedJob): Promise<void> {
    const ended = waitsFor.filter((other) => !this.byId.get(other)?.live);
    if (ended.length === 0) return;
    const sinceMs = (this.history.counters?.nowMs ?? 0) - LONGEST_UPDATE_MS;
    const recent = (await this.history.jobs(ended)).filter(({ endedAtMs }) => (endedAtMs ?? 0) > sinceMs);
    const gone = ended.find((other) => !recent.some((record) => record.id === other));
    if (gone === undefined) return;
    this.findings.add("P3", `job ${id} still waits for job ${gone}, which has ended`, { events: [submittedSeq] });
  }

  private get prunedToSeq(): number {
    return this.history.prunedTo?.seq ?? 0;
  }

  private submit({ job: id, seq }: JobEvent): AuditedJob | undefined {
    const record = this.records.get(id);
    if (!record) return undefined;
    const job = new AuditedJob(this.findings, record, seq);
    const { after, afterAny } = record.definition;
    job.dependencies = [
      ...after.flatMap((other) => this.dependency(other, true)),
      ...afterAny.flatMap((other) => this.dependency(other, false)),
    ];
    this.byId.set(id, job);
    const parent = this.parentOf(job);
    const parentId = record.parent;
    parent?.make(job);
    if (parentId && !parent && seq > this.prunedToSeq)
      this.findings.add("P3", `job ${id} was made by job ${parentId}, which was not live`, { events: [seq] });
    return job;
  }

  private parentOf({ record: { parent } }: AuditedJob): AuditedJob | undefined {
    return parent === null ? undefined : this.byId.get(parent);
  }

  /** Nothing, if the other job has already ended as it must, or has been pruned. */
  private dependency(id: JobId, mustSucceed: boolean): Dependency[] {
    const other = this.byId.get(id);
    if (other) return other.live || mustSucceed ? [{ id, mustSucceed, latest: other.latest }] : [];
    const failed = mustSucceed && (this.records.get(id)?.state ?? "succeeded") !== "succeeded";
    return failed ? [{ id, mustSucceed, latest: {} }] : [];
  }
}
