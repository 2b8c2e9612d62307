import type { JobId } from "../../model/base/ids.ts";
import { hasEnded, type JobState } from "../../model/base/states.ts";
import { type JobRecord, publicKind } from "../../model/records/job.ts";
import type { Store } from "../../store/store.ts";

const READ_AT_ONCE = 2000;

export interface LiveJob {
  queue: string;
  state: JobState;
  pending: number;
  running: number;
  /** Null unless it has tasks left and is free to start them. */
  waitingSinceMs: number | null;
}

function summarize(job: JobRecord): LiveJob {
  const { queue, state, counts, waitsFor, definition } = job;
  const waits = counts.pending > 0 && waitsFor.length === 0 && !job.suspended && !job.cancelled;
  const waitingSinceMs = waits ? Math.max(job.waitingSinceMs, definition.startAtMs ?? 0) : null;
  return { queue, state, pending: counts.pending, running: counts.running, waitingSinceMs };
}

/** One term's live jobs: read from the store once, then kept up from commits, so that a scrape reads no rows. */
export class LiveJobs {
  private readonly jobs = new Map<JobId, LiveJob>();
  /** While the store is being read: the jobs of which a commit has told, and about which it may be out of date. */
  private newer: Set<JobId> | undefined;
  private loading: Promise<void> | undefined;

  constructor(private readonly store: Store) {}

  committed(records: readonly JobRecord[]): void {
    for (const record of records) {
      this.newer?.add(record.id);
      this.note(record);
    }
  }

  async all(): Promise<Iterable<LiveJob>> {
    this.loading ??= this.load().catch((error: unknown) => {
      this.loading = undefined;
      throw error;
    });
    await this.loading;
    return this.jobs.values();
  }

  /** Workflows and schedules use no resources themselves: the jobs that they make do. */
  private note(record: JobRecord): void {
    if (hasEnded(record.state)) this.jobs.delete(record.id);
    else if (publicKind(record) === "batch" || record.kind === "service") this.jobs.set(record.id, summarize(record));
  }

  private async load(): Promise<void> {
    const newer = new Set<JobId>();
    this.newer = newer;
    try {
      await this.store.history(async (history) => {
        const ids = await history.liveJobIds();
        for (let from = 0; from < ids.length; from += READ_AT_ONCE)
          for (const record of await history.jobs(ids.slice(from, from + READ_AT_ONCE)))
            if (!newer.has(record.id)) this.note(record);
      });
    } finally {
      this.newer = undefined;
    }
  }
}
