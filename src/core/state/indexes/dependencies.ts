import { burn, PRICES } from "../../../model/base/fuel.ts";
import type { JobId } from "../../../model/base/ids.ts";
import type { JobDefinition } from "../../../model/job/definition.ts";
import type { JobRecord } from "../../../model/records/job.ts";
import type { Job } from "../live/job.ts";

export type Conditions = Pick<JobDefinition, "after" | "afterFailure">;

/** Why a job can never start, given how one that it waits for has ended; or nothing, if that lets it go on. */
export function letDownBy(awaited: JobRecord, { after, afterFailure }: Conditions): string | undefined {
  if (awaited.state === "succeeded")
    return afterFailure?.includes(awaited.id) ? `job ${awaited.id}, whose failure it waits for, succeeded` : undefined;
  if (!after.includes(awaited.id)) return undefined;
  return `job ${awaited.id}, which it waits for, ${awaited.state === "failed" ? "failed" : "was cancelled"}`;
}

/** Which live jobs wait for which others. A job may have too many dependants to update in the batch in which it ends. */
export class DependencyIndex {
  private readonly dependants = new Map<JobId, Set<Job>>();
  /** The jobs that have ended, until their last dependant has been updated. */
  private readonly ended = new Map<JobId, JobRecord>();

  /** When the first of those ended. The store must keep them, for a server that loads meanwhile. */
  get neededSinceMs(): number {
    let sinceMs = Number.POSITIVE_INFINITY;
    for (const { endedAtMs } of this.ended.values()) sinceMs = Math.min(sinceMs, endedAtMs as number);
    return sinceMs;
  }

  isUpdating(awaited: JobId): boolean {
    return this.ended.has(awaited);
  }

  add(job: Job): void {
    for (const id of job.record.waitsFor) this.dependants.set(id, (this.dependants.get(id) ?? new Set()).add(job));
  }

  remove(job: Job): void {
    for (const id of job.record.waitsFor) this.unlink(job, id);
  }

  /** Returns the jobs that are to be updated. */
  noteEnd(awaited: JobRecord): Job[] {
    const jobs = [...(this.dependants.get(awaited.id) ?? [])];
    burn(jobs.length * PRICES.look);
    if (jobs.length > 0) this.ended.set(awaited.id, awaited);
    return jobs;
  }

  /** Lets the job go on from those that have ended, or cancels it. If it returns true, the caller settles the job. */
  update(job: Job): boolean {
    const { record } = job;
    burn(record.waitsFor.length);
    const ended = record.waitsFor.flatMap((id) => this.ended.get(id) ?? []).filter(({ id }) => this.unlink(job, id));
    const met = new Set<JobId>();
    for (const awaited of ended) {
      const reason = letDownBy(awaited, record.definition);
      if (reason) Object.assign(record, { cancelled: true, reason });
      else met.add(awaited.id);
    }
    if (met.size > 0) record.waitsFor = record.waitsFor.filter((id) => !met.has(id));
    return ended.length > 0;
  }

  private unlink(job: Job, awaited: JobId): boolean {
    const jobs = this.dependants.get(awaited);
    if (!jobs?.delete(job)) return false;
    if (jobs.size === 0) {
      this.dependants.delete(awaited);
      this.ended.delete(awaited);
    }
    return true;
  }
}
