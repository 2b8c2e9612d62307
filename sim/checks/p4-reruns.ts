import type { AttemptId, JobId } from "../../src/model/base/ids.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { Check, World } from "../world/world.ts";
import { jobOf } from "./accounting.ts";

const LOST_RETRIES = 3;

/** The past of one task, or of one gang. */
interface TaskHistory {
  running: number;
  /** The attempts of its latest try that have ended. */
  ended: AttemptRecord[];
  failures: number;
  losses: number;
  /** Why it may have no further attempt. */
  closed: string | null;
}

/** A gang's ranks may end in several ways at once, and any of them may have been the one that decided. */
function conclude(past: TaskHistory, { definition, kind }: JobRecord): string | null {
  // The copies of a verified task are counted in verification.ts.
  if (kind === "service" || kind === "verified") return null;
  const some = (state: string): boolean => past.ended.some((attempt) => attempt.state === state);
  if (past.ended.every(({ state }) => state === "succeeded")) return "it succeeded";
  if (past.ended.some(({ stopCause }) => stopCause === "cancel")) return "it was cancelled";
  if (past.ended.every(({ state, reason }) => state === "succeeded" || reason === "incomplete"))
    return "its program succeeded";
  if (kind === "pod" && !some("failed")) return null;
  if (definition.policy.requeueOnTimeout && past.ended.some(({ reason }) => reason === "timeout")) return null;
  const cleared =
    kind === "gang" && past.ended.some(({ stopBy, stopCause }) => stopBy || (stopCause && stopCause !== "gang"));
  if ((some("preempted") || cleared) && !definition.policy.atMostOnce) return null;
  const mayRetry = some("failed") && past.failures < (definition.policy.retries ?? 0);
  const mayReplace = some("lost") && past.losses < LOST_RETRIES && !definition.policy.atMostOnce;
  if (!some("lost")) past.failures++;
  if (!some("failed")) past.losses++;
  return mayRetry || mayReplace ? null : "it has no retry left";
}

/** P4: an attempt starts at most once, and a task gets one only when a stated rule allows it. */
export function noSurpriseReruns(world: World): Check {
  const { tables } = world;
  const begun = new Set<AttemptId>();
  const pasts = new Map<JobId, TaskHistory[]>();
  const endedJobs = new Set<JobId>();
  const succeededJobs = new Set<JobId>();

  function pastOf({ position }: AttemptRecord, { id, kind }: JobRecord): TaskHistory {
    const ofJob = pasts.get(id) ?? [];
    const place = kind === "gang" ? 0 : position;
    pasts.set(id, ofJob);
    ofJob[place] ??= { running: 0, ended: [], failures: 0, losses: 0, closed: null };
    return ofJob[place];
  }

  function objection(
    { definition, cancelled, suspended, counts, step, kind }: JobRecord,
    past: TaskHistory,
    nowMs: number,
  ): string | null {
    if (past.running >= (kind === "gang" ? definition.taskCount : (definition.copies ?? 1)))
      return "it has a live attempt";
    // A pod may be found bound, and being deleted, at one look.
    if ((cancelled && kind !== "pod") || suspended) return "its job is cancelled or suspended";
    const { after, afterAny, startAtMs } = (step && tables.jobs.get(step.workflow)?.definition) ?? definition;
    if ((startAtMs ?? 0) > nowMs) return "its start time has not come";
    if (kind !== "gang" && counts.running > (definition.policy.maxParallel ?? counts.running))
      return "too many are running";
    if (counts.failed >= (definition.policy.maxFailures ?? Number.POSITIVE_INFINITY)) return "too many have failed";
    const met = after.every((id) => succeededJobs.has(id)) && afterAny.every((id) => endedJobs.has(id));
    return met ? past.closed : "a dependency is not met";
  }

  function reopen(job: JobId): void {
    for (const past of pasts.get(job) ?? []) {
      // Which rank's end closed a gang is not known here, so it may have been closed unnoticed.
      const mayBeClosed = past && (past.closed || past.ended.length > 1);
      if (!mayBeClosed || (past.closed === "it succeeded" && past.ended.length === 1)) continue;
      Object.assign(past, { failures: 0, losses: 0, closed: null });
    }
  }

  return {
    committed({ commit, placed, ended, nowMs }): void {
      for (const attempt of ended) {
        const job = jobOf(tables, attempt);
        const past = pastOf(attempt, job);
        past.ended.push(attempt);
        if (--past.running === 0) past.closed = conclude(past, job);
      }
      for (const event of commit.events) {
        if (event.type === "job.retried") reopen(event.job);
        if (event.type === "job.ended") endedJobs.add(event.job);
        if (event.type === "job.ended" && event.state === "succeeded") succeededJobs.add(event.job);
      }
      for (const attempt of placed) {
        const job = jobOf(tables, attempt);
        const past = pastOf(attempt, job);
        const reason = objection(job, past, nowMs);
        if (reason)
          world.fail("P4", `task ${attempt.index} of job ${job.id} gets attempt ${attempt.id}, although ${reason}`);
        past.running++;
        past.ended = [];
      }
    },
    started({ order: { attempt } }): void {
      if (begun.has(attempt)) world.fail("P4", `attempt ${attempt} starts a second time`);
      begun.add(attempt);
    },
  };
}
