import type { Berth } from "../../client/berth.ts";
import { formatRanges, type IndexRange } from "../../model/base/ranges.ts";
import { INCOMPLETE } from "../../model/base/results.ts";
import { counted } from "../../model/base/words.ts";
import { PUBLIC_ERROR } from "../../model/records/workflow.ts";
import type { SubmitReply } from "../../model/wire/api.ts";
import type { AttemptView, JobView, TaskView } from "../../model/wire/views.ts";
import { describePoint, joined, localTime, runTime, shorten } from "../../wording/values.ts";
import { note, safe } from "../terminal/output.ts";

const DETAILED_FAILURES = 10;
const NAMED_FAILURES = 200;

const REASONS: Record<string, string> = {
  timeout: "it passed its time limit",
  memory: "it passed its memory limit",
  unstartable: "it could not start",
  lost: "its node was lost",
  incomplete: INCOMPLETE,
  cancel: "cancelled",
  requeue: "it was stopped to run again",
  disabled: "its owner was disabled",
  drain: "its node was drained",
  preemption: "preempted",
  reservation: "it made way for a reservation",
  gang: "its gang was stopped",
  retired: "its service needed it no more",
  unhealthy: "it did not pass its probes",
};

/** Why an attempt ended as it did. The reason's own word stays, since scripts and the manual use it. */
export function describeEnd({ reason, message, exitCode, state }: AttemptView): string {
  if (reason === null || reason === "exit") return message ?? (exitCode === null ? state : `exit code ${exitCode}`);
  return reason === "cancel" ? "cancelled" : `${reason}: ${message ?? REASONS[reason] ?? state}`;
}

/** It failed only because the results of a program that succeeded could not be kept. */
export function isIncomplete({ state, reason, workflow }: JobView): boolean {
  return state === "failed" && (workflow ? workflow.incomplete : reason === "incomplete");
}

/** Its copies ended by themselves, and not alike. */
export function lacksAgreement({ state, verification }: TaskView): boolean {
  const digests = new Set(verification?.votes.map(({ digest }) => digest));
  return state === "failed" && verification?.accepted === null && digests.size > 1;
}

function describeTaskEnd(task: TaskView): string {
  const last = task.attempts.at(-1);
  if (lacksAgreement(task)) return task.reason ?? task.state;
  // A step may fail after its command has succeeded, as for an output that is missing.
  return last && last.state !== "succeeded" ? describeEnd(last) : (task.reason ?? task.state);
}

export function jobTitle(job: JobView): string {
  return `job ${job.id} (${job.name})`;
}

/** `90 pending, 8 running, 2 succeeded`. */
export function describeCounts(job: JobView): string {
  const { paused = 0, skipped = 0 } = job.workflow ?? {};
  return Object.entries({ ...job.counts, pending: job.counts.pending - paused, paused, skipped })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `${count} ${state}`)
    .join(", ");
}

/** One line on a job that has ended. */
export function describeOutcome(job: JobView, onlyTask?: TaskView | null): string {
  const took = runTime(job);
  const head = `${jobTitle(job)} ${job.state === "cancelled" ? "was cancelled" : job.state}`;
  const timed = took ? `${head} ${job.state === "succeeded" ? "in" : "after"} ${took}` : head;
  if (job.workflow && job.state === "failed") return `${timed}: ${job.reason}`;
  if (job.workflow && job.startedAt !== null) return `${timed}; of its steps, ${describeCounts(job)}`;
  if (job.state === "succeeded") {
    const detail = job.taskCount > 1 ? counted(job.counts.succeeded, "task") : onlyTask?.attempts.at(-1)?.message;
    return detail ? `${timed}: ${detail}` : timed;
  }
  if (job.startedAt === null && job.state === "cancelled") return job.reason ? `${head}: ${job.reason}` : head;
  if (job.taskCount > 1 && !job.service) return `${timed}: of ${job.taskCount} tasks, ${describeCounts(job)}`;
  if (job.state === "cancelled") return timed;
  return `${timed}: ${onlyTask?.attempts.length ? describeTaskEnd(onlyTask) : (job.reason ?? "no reason was given")}`;
}

/** The errors of steps that are no tasks, such as a loop's. Only the owner and administrators are given them. */
async function explainErrors(berth: Berth, job: JobView): Promise<void> {
  let left = DETAILED_FAILURES;
  for await (const { name, task, outcome, message, superseded } of berth.allSteps(job.id)) {
    if (task !== null || outcome !== "Error" || message === null || superseded) continue;
    note(safe(`  step ${name} failed: ${message}`));
    if (--left === 0) return;
  }
}

/** Names the failed tasks, and says what to type next. */
export async function explainFailures(berth: Berth, job: JobView): Promise<void> {
  if (job.workflow && job.reason?.endsWith(PUBLIC_ERROR)) await explainErrors(berth, job);
  // A workflow may succeed although some of its steps fail.
  if (job.counts.failed === 0 || (job.startedAt === null && !job.workflow) || job.state === "succeeded") return;
  if (job.taskCount === 1 && !job.workflow) return note(`  See its output:  berth logs ${job.id}`);
  if (job.counts.cancelled > 0 && job.counts.failed >= (job.maxFailures ?? Number.POSITIVE_INFINITY))
    note(`  It reached --max-failures ${job.maxFailures}, so the rest did not start.`);
  const failed = await berth.tasks(job.id, { state: ["failed"], limit: NAMED_FAILURES });
  for (const task of failed.slice(0, DETAILED_FAILURES)) {
    const item = describePoint(task) && ` (${shorten(describePoint(task), 60)})`;
    const title = task.name === null ? `task ${task.index}${item}` : `step ${task.name} (task ${task.index})`;
    note(safe(`  ${title} failed: ${describeTaskEnd(task)}`));
  }
  const others = failed.slice(DETAILED_FAILURES).map((task) => task.index);
  const unnamed = job.counts.failed - failed.length;
  if (others.length > 0) {
    note(`  also failed: ${formatIndices(others)}${unnamed > 0 ? ` and ${unnamed} more` : ""}`);
    note(`  List them all:   berth tasks ${job.id} --state failed`);
  }
  if (failed[0]) note(`  See the output:  berth logs ${job.id} --task ${failed[0].index}`);
  note(`  Run them again:  berth retry ${job.id}`);
}

/** `1-3,7` */
export function formatIndices(ascending: number[]): string {
  const ranges: IndexRange[] = [];
  for (const index of ascending) {
    const last = ranges.at(-1);
    if (last?.[1] === index - 1) last[1] = index;
    else ranges.push([index, index, 1]);
  }
  return formatRanges(ranges);
}

type ServiceView = NonNullable<JobView["service"]>;

/** A job as `submit` and `apply` print it. Only a service has a `url`. */
export type Submitted = JobView & Omit<SubmitReply, "job"> & { url?: string };

/** `3/4 ready, 1 updated`. */
export function describeReplicas({ ready, replicas, updated }: ServiceView): string {
  return `${ready}/${replicas} ready${updated < ready ? `, ${updated} updated` : ""}`;
}

export function describeScaling({ min, max }: ServiceView): string {
  return min === max ? counted(min, "replica") : `${min} to ${max} replicas`;
}

/** What applying a service did, and where it is served. */
export function describeApplied({ id, name, change, url }: Submitted, service: ServiceView): string {
  const outcome = {
    created: `is created, with ${describeScaling(service)}`,
    rollout: `is rolling out version ${service.version}`,
    settings: "has its new settings, and keeps its replicas",
    none: "is unchanged",
  }[change];
  return `service ${name} (job ${id}) ${outcome}: ${url}`;
}

type ScheduleView = NonNullable<JobView["schedule"]>;

/** `3 made, 2 succeeded`. */
export function describeRuns({ runs, succeeded, failed }: ScheduleView): string {
  return joined([`${runs} made`, succeeded && `${succeeded} succeeded`, failed && `${failed} failed`]);
}

/** What applying a schedule did, and when it is due. */
export function describeScheduled({ id, name, change, state }: Submitted, { nextAt }: ScheduleView): string {
  const outcome = change === "created" ? "is created" : change === "none" ? "is unchanged" : "is updated";
  const next = nextAt ? `its next run is at ${localTime(nextAt)}` : "it has no more runs";
  return `schedule ${name} (job ${id}) ${outcome}: ${state === "suspended" ? `it waits for \`berth resume ${id}\`` : next}`;
}
