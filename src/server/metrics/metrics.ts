import { setTimeout as sleep } from "node:timers/promises";
import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import { publicKind } from "../../model/records/job.ts";
import type { Changes } from "../../model/records/stored-state.ts";
import { BLOB_FAILURE_CAUSES, type BlobContext } from "../blobs/monitored-blobs.ts";
import { unwrap } from "../http/errors.ts";
import { BATCH_TIMES, type BatchTimes } from "../loop/batch-times.ts";
import type { Leader, Role } from "../loop/leader.ts";
import { clusterGauges } from "./cluster-gauges.ts";
import { LiveJobs } from "./live-jobs.ts";

/** Half of Prometheus's default timeout. A leader whose commit hangs must still report its own metrics. */
const TIMEOUT_MS = 5000;

const BATCH_BUCKETS = exponentialBuckets(0.00025, 2, 16);
const WAIT_BUCKETS = [0.01, 0.1, 1, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86_400, 7 * 86_400];
const ENDINGS = ["succeeded", "failed", "cancelled", "lost", "preempted"];

interface Term {
  leader: Leader;
  jobs: LiveJobs;
}

/** What this server has done, and while it leads, how the cluster stands. It lasts as long as the process. */
export class Metrics {
  private readonly own = new Registry();
  private readonly passes = this.histogram("pass_duration", "The core's time over one batch.", BATCH_BUCKETS);
  private readonly commits = this.histogram("commit_duration", "The store's time over one commit.", BATCH_BUCKETS);
  private readonly waits = this.histogram("job_wait", "From a job's submission to its first start.", WAIT_BUCKETS);
  private readonly ended = new Counter({
    ...this.named("attempts_ended_total", "Attempts that ended."),
    labelNames: ["state"],
  });
  private readonly roles = new Gauge({ ...this.named("role", "1 for this server's role."), labelNames: ["role"] });
  private readonly memory = new Gauge(this.named("resident_memory_bytes", "This server's resident memory."));
  private readonly blobFailures = new Gauge({
    ...this.named("blob_store_failing", "1 for the cause for which the blob store now fails."),
    labelNames: ["cause"],
  });
  private readonly damagedBlobs = new Counter(this.named("blobs_damaged_total", "Blobs that were found damaged."));
  private term: Term | undefined;

  constructor(private readonly context: BlobContext) {
    for (const state of ENDINGS) this.ended.inc({ state }, 0);
    BATCH_TIMES.subscribe((times) => this.observeBatch(times as BatchTimes));
    context.leadership.watch((role) => this.became(role));
    this.became(context.leadership.current());
  }

  async scrape(): Promise<{ contentType: string; text: string }> {
    const cluster = this.term && (await this.sampleInTime(this.term));
    this.memory.set(process.memoryUsage.rss());
    this.sampleBlobs();
    const registry = cluster ? Registry.merge([this.own, cluster]) : this.own;
    return { contentType: registry.contentType, text: await registry.metrics() };
  }

  private sampleBlobs(): void {
    const { failure, damagedCount } = this.context.blobs;
    for (const cause of BLOB_FAILURE_CAUSES) this.blobFailures.set({ cause }, Number(cause === failure?.cause));
    this.damagedBlobs.reset();
    this.damagedBlobs.inc(damagedCount);
  }

  private named(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `berth_${name}`, help, registers: [this.own] };
  }

  private histogram(name: string, help: string, buckets: number[]): Histogram {
    return new Histogram({ ...this.named(`${name}_seconds`, help), buckets });
  }

  private became(now: Role): void {
    for (const role of ["leader", "standby", "none"]) this.roles.set({ role }, Number(role === now.role));
    this.term = undefined;
    if (now.role !== "leader") return;
    const jobs = new LiveJobs(this.context.store);
    this.term = { leader: now.leader, jobs };
    now.leader.watch((changes) => changes && this.committed(changes, jobs));
  }

  private observeBatch({ passMs, commitMs }: BatchTimes): void {
    this.passes.observe(passMs / 1000);
    if (commitMs !== null) this.commits.observe(commitMs / 1000);
  }

  private committed({ jobs, attempts, events }: Changes, live: LiveJobs): void {
    live.committed(jobs);
    for (const { state, endedAtMs } of attempts) if (endedAtMs !== null) this.ended.inc({ state });
    const started = new Set(events.flatMap((event) => (event.type === "job.started" ? event.job : [])));
    for (const job of jobs)
      if (publicKind(job) === "batch" && job.startedAtMs !== null && started.has(job.id))
        this.waits.observe((job.startedAtMs - job.submittedAtMs) / 1000);
  }

  private sampleInTime(term: Term): Promise<Registry | undefined> {
    const sampled = this.sample(term).catch((err: unknown) => {
      this.context.log.warn({ err }, "the cluster's gauges were left out of a scrape");
      return undefined;
    });
    return Promise.race([sampled, sleep(TIMEOUT_MS, undefined, { ref: false })]);
  }

  private async sample({ leader, jobs }: Term): Promise<Registry> {
    const views = unwrap(
      await leader.read((reader) => ({ nodes: reader.nodes(), queues: reader.queues(), retained: reader.retained() })),
    );
    return clusterGauges({ ...views, jobs: await jobs.all(), epoch: leader.epoch, nowMs: leader.nowMs() });
  }
}
