import { toAmounts } from "../base/resources.ts";
import { describeMissing } from "../base/results.ts";
import { policyView } from "../job/policy.ts";
import type { AppRecord } from "../records/app.ts";
import { type AttemptRecord, takesRequests } from "../records/attempt.ts";
import { type JobRecord, publicKind, type ScheduleRecord } from "../records/job.ts";
import type { ServiceRecord } from "../records/service.ts";
import type { UserRecord } from "../records/user.ts";
import type { ReservationRecord } from "../reservation/record.ts";
import type { AppView, AttemptView, JobView, MissingView, ReservationView, UserView } from "./views.ts";

/** The views that follow from a record alone, whether it comes from memory or from the store. */

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}

export function dateOf(ms: number | null): Date | undefined {
  return ms === null ? undefined : new Date(ms);
}

export function isoTimeOrNull(ms: number | null): string | null {
  return ms === null ? null : isoTime(ms);
}

function serviceView(name: string, { version, wanted, ready, updated, settings }: ServiceRecord): JobView["service"] {
  return {
    path: `/services/${name}/`,
    version,
    replicas: wanted,
    ready,
    updated,
    ...settings.replicas,
    auth: settings.auth,
  };
}

function scheduleView(schedule: ScheduleRecord): JobView["schedule"] {
  const { spec, nextAtMs, lastAtMs, runs, succeeded, failed, lastSkipped } = schedule;
  const { cron, timeZone = "UTC", overlap = "skip" } = spec;
  const times = { nextAt: isoTimeOrNull(nextAtMs), lastAt: isoTimeOrNull(lastAtMs) };
  return { cron, timeZone, overlap, ...times, runs, succeeded, failed, lastSkipped };
}

/** Enough of its tasks have failed for the rest not to start. They count as cancelled until a retry. */
export function isHalted({ counts, definition }: JobRecord): boolean {
  return counts.failed >= (definition.policy.maxFailures ?? Number.POSITIVE_INFINITY);
}

export function jobView(job: JobRecord): JobView {
  const { definition } = job;
  return {
    id: job.id,
    name: job.name,
    kind: publicKind(job),
    user: job.user,
    queue: job.queue,
    app: job.app?.id ?? null,
    appGeneration: job.app?.generation ?? null,
    reservation: job.reservation?.name ?? null,
    priority: job.priority,
    state: job.state,
    reason: job.reason,
    submittedAt: isoTime(job.submittedAtMs),
    startedAt: isoTimeOrNull(job.startedAtMs),
    endedAt: isoTimeOrNull(job.endedAtMs),
    counts: { ...job.counts },
    uploading: job.uploading ?? 0,
    taskCount: definition.taskCount,
    nodes: job.kind === "gang" ? definition.taskCount : null,
    resources: toAmounts(definition.parts[0]?.shape.resources ?? {}),
    ...policyView(definition.policy),
    suspended: job.suspended,
    service: job.kind === "service" ? serviceView(job.name, job.service) : null,
    workflow:
      job.kind === "workflow"
        ? {
            paused: job.workflow.paused,
            skipped: job.workflow.skipped,
            incomplete: job.state === "failed" && job.workflow.incomplete === true,
          }
        : null,
    schedule: job.kind === "schedule" ? scheduleView(job.schedule) : null,
    parent: job.parent,
    verify: job.kind === "verified" ? { copies: definition.copies as number, share: job.verify.share } : null,
  };
}

export function missingViews({ missing = [], node }: AttemptRecord): MissingView[] {
  return missing.map((each) => {
    const { part, name = null, state, bytes = null, path = null, cause = null } = each;
    return { part, name, state, bytes, path, cause, message: describeMissing(each, node) };
  });
}

export function attemptView(attempt: AttemptRecord): AttemptView {
  return {
    id: attempt.id,
    node: attempt.node,
    state: attempt.state,
    exitCode: attempt.exitCode,
    reason: attempt.reason,
    message: attempt.message,
    gpus: attempt.gpus,
    startedAt: isoTimeOrNull(attempt.startedAtMs),
    endedAt: isoTimeOrNull(attempt.endedAtMs),
    cpuMs: attempt.cpuMs,
    peakMemory: attempt.peakMemoryBytes,
    replica: attempt.replica
      ? { version: attempt.replica.version, port: attempt.ports[0] as number, ready: takesRequests(attempt) }
      : null,
    missing: missingViews(attempt),
  };
}

/** Messages and the names of files are for the job's owner and administrators. */
export function attemptViewFor(inside: boolean, attempt: AttemptRecord): AttemptView {
  return attemptView(inside ? attempt : { ...attempt, message: null, missing: [] });
}

export function userView({ name, admin, groups, unixUser, allowance, disabled, namesake }: UserRecord): UserView {
  return { name, admin, groups, unixUser, disabled: disabled ?? false, allowance, ...(namesake && { namesake }) };
}

export function appView({ id, user, generation, state, createdAtMs, completesAtMs }: AppRecord): AppView {
  return { id, user, generation, state, createdAt: isoTime(createdAtMs), completesAt: isoTimeOrNull(completesAtMs) };
}

export function reservationView(reservation: ReservationRecord, jobs: number[]): ReservationView {
  const { startsMs, target } = reservation;
  const startMs = startsMs[0] as number;
  return {
    id: reservation.id,
    name: reservation.name,
    owner: reservation.owner,
    state: reservation.state,
    degraded: reservation.degraded,
    start: isoTime(startMs),
    end: isoTime(startMs + reservation.durationMs),
    windows: reservation.endedAtMs === null ? startsMs.length : 0,
    repeat: reservation.repeat,
    nodes: reservation.nodes
      .filter((node) => !node.removed)
      .map((node) => node.name)
      .sort(),
    resources: target.kind === "part" ? toAmounts(target.resources) : null,
    users: reservation.users,
    groups: reservation.groups,
    maintenance: reservation.maintenance,
    removeOnIdle: reservation.removeOnIdle,
    jobs,
  };
}
