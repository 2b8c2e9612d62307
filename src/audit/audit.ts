import type { AttemptRecord } from "../model/records/attempt.ts";
import type { ClusterEvent } from "../model/records/events.ts";
import type { AuditView } from "../model/wire/views.ts";
import type { History, HistoryEntry } from "../store/store.ts";
import { Access } from "./access.ts";
import { Findings } from "./findings.ts";
import { Fleets } from "./fleets.ts";
import { Gang } from "./gang.ts";
import type { AuditedJob, Change } from "./job.ts";
import { Jobs } from "./jobs.ts";
import { Nodes } from "./nodes.ts";
import { Quotas } from "./quotas.ts";
import { Reservations } from "./reservations.ts";
import { checkResults, Releases } from "./results.ts";
import { Sequence } from "./sequence.ts";

/** Hands each step of the history to the checks, which keep only what is live at that step. */
class Auditor {
  readonly checked = { events: 0, attempts: 0, jobs: 0 };
  readonly findings = new Findings();
  private readonly nodes = new Nodes(this.findings);
  private readonly access = new Access(this.findings, this.nodes);
  private readonly quotas = new Quotas(this.findings);
  private readonly reservations = new Reservations(this.findings, this.nodes);
  private readonly fleets = new Fleets(this.findings, this.nodes, this.reservations);
  private readonly releases = new Releases();
  private readonly sequence: Sequence;
  private readonly jobs: Jobs;

  constructor(private readonly history: History) {
    this.sequence = new Sequence(this.findings, history.prunedTo?.seq ?? 0, history.counters?.mendedSeq ?? 0);
    this.jobs = new Jobs(this.findings, history);
  }

  async run(): Promise<void> {
    for await (const page of this.history.entries()) {
      await this.jobs.fetchFor(page);
      for (const entry of page) this.step(entry);
    }
    this.releaseBefore(Number.POSITIVE_INFINITY);
    this.sequence.finish(this.history.counters);
    await this.jobs.finish();
    const nowMs = this.history.counters?.nowMs ?? this.sequence.nowMs;
    for (const attempt of this.nodes.liveAttempts()) this.reservations.checkCleared(attempt, nowMs);
  }

  private step(entry: HistoryEntry): void {
    this.releaseBefore(entry.seq);
    this.sequence.step(entry);
    this.jobs.advance(this.sequence.nowMs);
    if (entry.kind === "event") this.see(entry.event);
    else if (entry.kind === "placed") this.place(entry.attempt);
    else this.end(entry.attempt);
  }

  private see(event: ClusterEvent): void {
    this.checked.events++;
    if (event.type === "job.submitted") this.checked.jobs++;
    if (event.type === "job.changed") this.change(event);
    else if ("job" in event) this.releaseIfIdle(this.jobs.see(event));
    else if (event.type === "queues.changed") this.quotas.configure(event.queues, event.seq);
    else {
      if (this.sequence.whole) this.fleets.see(event);
      this.nodes.see(event);
      this.access.see(event);
      this.reservations.see(event, this.sequence.timed);
    }
  }

  private change(event: Change): void {
    const job = this.jobs.see(event);
    if (!job) return;
    if (event.to.queue !== event.from.queue) this.quotas.forget(job.record);
    for (const attempt of this.sequence.timed ? job.attempts.values() : [])
      if ((attempt.released?.afterSeq ?? event.seq) >= event.seq) this.reservations.retime(attempt, event);
  }

  private place(attempt: AttemptRecord): void {
    this.checked.attempts++;
    const job = this.jobs.get(attempt.job);
    // A pod that was found bound was not placed by Berth. It counts against those that are.
    const answerable = this.sequence.whole && !attempt.adopted;
    if (answerable) this.nodes.check(attempt);
    if (answerable) this.access.checkOpen(attempt);
    if (job) {
      job.place(attempt);
      this.access.checkEnabled(attempt, job.record);
      if (answerable) this.quotas.check(job.current, attempt);
      const definition = job.definitionFor(attempt);
      if (this.sequence.timed && definition) this.reservations.check(attempt, definition);
      this.quotas.book(job.current, attempt);
    } else {
      const message = `attempt ${attempt.id} belongs to job ${attempt.job}, which was not live`;
      this.findings.add("P3", message, { attempts: [attempt] });
    }
    this.nodes.book(attempt);
    this.releases.expect(attempt);
  }

  private releaseBefore(seq: number): void {
    for (const attempt of this.releases.before(seq)) this.release(attempt, attempt.released.atMs);
  }

  private release(attempt: AttemptRecord, atMs: number): void {
    if (this.sequence.timed) this.reservations.checkCleared(attempt, atMs);
    this.nodes.release(attempt);
    const job = this.jobs.get(attempt.job);
    const placed = job?.attempts.get(attempt.id);
    if (job && placed) this.quotas.release(job.record, placed);
  }

  private end(attempt: AttemptRecord): void {
    if (!attempt.released) this.release(attempt, this.sequence.nowMs);
    checkResults(this.findings, attempt);
    const job = this.jobs.get(attempt.job);
    if (!job?.attempts.has(attempt.id)) return;
    if (job.work instanceof Gang) job.work.end(attempt, () => this.mayBeCleared(job));
    else job.work.end(attempt);
    job.attempts.delete(attempt.id);
    this.releaseIfIdle(job);
  }

  private mayBeCleared({ attempts }: AuditedJob): boolean {
    return !this.sequence.whole || [...attempts.values()].some(({ node }) => this.reservations.on(node).length > 0);
  }

  /** A job that has started stays a running application between its attempts, unless it has stepped out of its queue. */
  private releaseIfIdle(job: AuditedJob | undefined): void {
    if (job?.attempts.size !== 0) return;
    if (!job.live || job.suspendedSeq || job.reservation !== null) this.quotas.forget(job.record);
  }
}

/** Checks a stored history against the promises, in one pass. docs/admin/audit.md says what it can and cannot tell. */
export async function audit(history: History): Promise<AuditView> {
  const auditor = new Auditor(history);
  await auditor.run();
  const { violations } = auditor.findings;
  const since = history.prunedTo && new Date(history.prunedTo.atMs).toISOString();
  return { ok: violations.length === 0, since, checked: auditor.checked, violations };
}
