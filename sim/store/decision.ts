import type { JobId } from "../../src/model/base/ids.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { StepRecord } from "../../src/model/records/workflow.ts";
import type { Commit } from "../../src/store/store.ts";
import type { Process } from "../engine/machine.ts";
import type { Tables } from "./tables.ts";

/** One commit that took effect. The core schedules last, so its placements came after everything else in it. */
export interface Decision {
  server: Process;
  epoch: number;
  commit: Commit;
  /** In cluster time. */
  nowMs: number;
  /** In the order in which they were placed. */
  placed: AttemptRecord[];
  /** Those whose capacity it returned. Some of them end later, once their results are stored. */
  released: AttemptRecord[];
  ended: AttemptRecord[];
  /** The jobs that it changed, as they were. */
  before: Map<JobId, JobRecord | undefined>;
  /** The same for `commit.steps`, place for place. */
  stepsBefore: (StepRecord | undefined)[];
}

export function decisionOf(tables: Tables, server: Process, epoch: number, commit: Commit): Decision {
  const before = new Map<JobId, JobRecord | undefined>();
  for (const { id } of commit.jobs) before.set(id, tables.jobs.get(id));
  const placed = commit.attempts.filter(({ id }) => !tables.attempts.has(id)).sort((a, b) => a.id - b.id);
  const ended = commit.attempts.filter(({ endedAtMs }) => endedAtMs !== null);
  const released = commit.attempts.filter(
    (attempt) => (attempt.released || attempt.endedAtMs !== null) && !tables.uploadingAttempts.has(attempt.id),
  );
  const stepsBefore = commit.steps.map(({ job, number }) => tables.steps.get(job)?.[number]);
  return { server, epoch, commit, nowMs: commit.counters.nowMs, placed, released, ended, before, stepsBefore };
}
