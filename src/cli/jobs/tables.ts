import { formatDuration, formatSize } from "../../model/base/quantities.ts";
import { counted } from "../../model/base/words.ts";
import { describePolicy } from "../../model/job/policy.ts";
import type { SpecView } from "../../model/wire/api.ts";
import type { AttemptView, JobView, TaskView } from "../../model/wire/views.ts";
import {
  commandLine,
  describeAmounts,
  describePoint,
  describeTokenNeeded,
  joined,
  localTime,
  roughDuration,
  runTime,
  shorten,
} from "../../wording/values.ts";
import { type Cell, type Column, printFields, stateColour } from "../terminal/table.ts";
import {
  describeCounts,
  describeEnd,
  describeReplicas,
  describeRuns,
  describeScaling,
  lacksAgreement,
} from "./outcome.ts";

function progress({ counts, taskCount, nodes, service, schedule, workflow, endedAt }: JobView): string {
  if (schedule) return counted(schedule.runs, "run");
  if (service) return endedAt ? "" : describeReplicas(service);
  if (nodes !== null) return counted(nodes, "node");
  // A workflow's counts leave out the steps that are skipped, and those of earlier tries.
  const total = workflow ? Object.values(counts).reduce((sum, count) => sum + count) : taskCount;
  const done = `${counts.succeeded}/${total}`;
  if (total === 1) return done;
  const extras = (["running", "failed"] as const).filter((state) => counts[state] > 0);
  return [done, ...extras.map((state) => `${counts[state]} ${state}`)].join(", ");
}

function jobReason({ reason }: JobView): string | null {
  return reason === "exit" ? "exit code not 0" : reason;
}

export const JOB_COLUMNS: Column<JobView>[] = [
  { title: "ID", value: (job) => job.id, alignRight: true },
  { title: "NAME", value: (job) => shorten(job.name, 40) },
  { title: "USER", value: (job) => job.user },
  { title: "QUEUE", value: (job) => job.queue },
  { title: "STATE", value: (job) => job.state, colour: stateColour },
  { title: "TASKS", value: progress },
  { title: "SUBMITTED", value: (job) => localTime(job.submittedAt) },
  { title: "TIME", value: runTime, alignRight: true },
  { title: "REASON", value: (job) => shorten(jobReason(job), 80), optional: true },
];

function ofLast<Value>(read: (attempt: AttemptView) => Value): (task: TaskView) => Value | undefined {
  return (task) => {
    const last = task.attempts.at(-1);
    return last && read(last);
  };
}

function peakMemoryOf({ peakMemory }: AttemptView): string | null {
  return peakMemory ? formatSize(peakMemory) : null;
}

function taskReason(task: TaskView): string | null {
  const last = task.attempts.at(-1);
  if (!last?.reason || lacksAgreement(task)) return task.reason;
  return last.reason === "exit" ? last.message : describeEnd(last);
}

function agreement({ verification }: TaskView): string | undefined {
  if (!verification) return undefined;
  const { needed, votes, provisional } = verification;
  if (needed === 1) return provisional ? "provisional" : "unchecked";
  const most = Math.max(0, ...votes.map(({ digest }) => votes.filter((vote) => vote.digest === digest).length));
  return `${most} of ${needed}${votes.length > most ? `, ${votes.length - most} against` : ""}`;
}

export const TASK_COLUMNS: Column<TaskView>[] = [
  { title: "TASK", value: (task) => task.index, alignRight: true },
  { title: "STEP", value: (task) => task.name, optional: true },
  { title: "STATE", value: (task) => task.state, colour: stateColour },
  { title: "NODE", value: ofLast((last) => last.node) },
  { title: "EXIT", value: ofLast((last) => last.exitCode), alignRight: true },
  { title: "TIME", value: ofLast(runTime), alignRight: true },
  { title: "TRIES", value: (task) => task.attempts.length, alignRight: true },
  { title: "AGREED", value: agreement, optional: true },
  { title: "PEAK MEMORY", value: ofLast(peakMemoryOf), alignRight: true, optional: true },
  { title: "PARAMETERS", value: (task) => shorten(describePoint({ ...task, item: null }), 100), optional: true },
  { title: "ITEM", value: (task) => shorten(task.item, 60), optional: true },
  { title: "REASON", value: taskReason, optional: true },
];

/** A replica that runs is `unready` until its probes pass, and again once it is failing or retiring. */
function replicaState({ state, attempts }: TaskView): string {
  if (state !== "running") return state;
  return attempts.at(-1)?.replica?.ready ? "ready" : "unready";
}

function lastEnd({ attempts }: TaskView): string | undefined {
  const ended = attempts.findLast((attempt) => attempt.endedAt !== null);
  return ended && ended.reason !== "retired" ? describeEnd(ended) : undefined;
}

export const REPLICA_COLUMNS: Column<TaskView>[] = [
  { title: "REPLICA", value: (task) => task.index, alignRight: true },
  { title: "STATE", value: replicaState, colour: (task) => stateColour({ state: replicaState(task) }) },
  { title: "VERSION", value: ofLast((last) => last.replica?.version), alignRight: true },
  { title: "NODE", value: ofLast((last) => last.node) },
  { title: "PORT", value: ofLast((last) => last.replica?.port), alignRight: true },
  { title: "TIME", value: ofLast(runTime), alignRight: true },
  { title: "LAST END", value: lastEnd, optional: true },
];

export const ATTEMPT_COLUMNS: Column<AttemptView>[] = [
  { title: "ATTEMPT", value: (attempt) => attempt.id, alignRight: true },
  { title: "STATE", value: (attempt) => attempt.state, colour: stateColour },
  { title: "NODE", value: (attempt) => attempt.node },
  { title: "EXIT", value: (attempt) => attempt.exitCode, alignRight: true },
  { title: "TIME", value: runTime, alignRight: true },
  {
    title: "CPU",
    value: ({ cpuMs }) => (cpuMs === null ? null : roughDuration(cpuMs)),
    alignRight: true,
    optional: true,
  },
  { title: "PEAK MEMORY", value: peakMemoryOf, optional: true },
  { title: "GPUS", value: (attempt) => attempt.gpus.join(","), optional: true },
  { title: "REASON", value: (attempt) => attempt.reason && describeEnd(attempt), optional: true },
];

export function printJob(
  job: JobView,
  spec: SpecView | undefined,
  url: string | undefined,
  usage: [string, Cell][],
): void {
  const service = job.endedAt ? null : job.service;
  const hasTasks = job.taskCount > 1 && job.kind === "batch";
  const { schedule, verify, timeLimitMs } = job;
  printFields([
    ["job", `${job.id} (${job.name})`, "bold"],
    ["state", job.suspended && job.state === "running" ? "running, and suspended" : job.state, stateColour(job)],
    ["reason", jobReason(job)],
    ["url", service && `${url}${service.auth ? "" : " (needs no token)"}`],
    ["access", service?.auth ? `needs ${describeTokenNeeded(service.auth)}` : null],
    ["version", job.service?.version],
    ["replicas", service && describeReplicas(service)],
    ["scaling", service && service.min < service.max ? describeScaling(service) : null],
    ["tasks", hasTasks ? `${job.taskCount}${job.nodes ? " in a gang" : ""}: ${describeCounts(job)}` : null],
    ["steps", job.workflow && describeCounts(job)],
    ["schedule", schedule && `${schedule.cron.join("; ")} in ${schedule.timeZone}; on overlap: ${schedule.overlap}`],
    ["next run", job.endedAt ? null : localTime(schedule?.nextAt)],
    ["runs", schedule && describeRuns(schedule)],
    ["last skipped", schedule?.lastSkipped],
    ["made by", job.parent && `job ${job.parent}`],
    ["command", spec && commandLine(spec.command)],
    ["directory", spec && (spec.cwd ?? (job.workflow ? null : "a scratch directory"))],
    ["output", spec?.output],
    ["user", job.user],
    ["queue", job.queue],
    ["application", job.app && `${job.app} (generation ${job.appGeneration})`],
    ["reservation", job.reservation],
    ["priority", job.priority || null],
    ["needs", describeAmounts(job.resources) + (job.preemptible ? "; preemptible" : "")],
    ["verified", verify && joined([`by ${verify.copies} nodes`, verify.share < 1 && `for a share of ${verify.share}`])],
    ["time limit", timeLimitMs && joined([formatDuration(timeLimitMs), job.requeueOnTimeout && "then requeued"])],
    ...describePolicy(job, "timeLimitMs", "requeueOnTimeout", "stopGraceMs", "preemptible"),
    ["submitted", localTime(job.submittedAt)],
    ["started", localTime(job.startedAt)],
    ["ended", job.endedAt && `${localTime(job.endedAt)}${job.startedAt ? `, after ${runTime(job)}` : ""}`],
    ...usage,
  ]);
}
