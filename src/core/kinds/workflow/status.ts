import { INCOMPLETE } from "../../../model/base/results.ts";
import { hasEnded, type JobState } from "../../../model/base/states.ts";
import type { TaskOutputs } from "../../../model/job/file-spec.ts";
import type { AttemptRecord } from "../../../model/records/attempt.ts";
import type { JobRecord } from "../../../model/records/job.ts";
import { type Outcome, PUBLIC_ERROR, publicName } from "../../../model/records/workflow.ts";
import type { Parent } from "../../state/live/controller.ts";
import type { Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { faultOf } from "./order.ts";
import { changeStep, wake } from "./steps.ts";
import type { Step, Workflow } from "./workflow.ts";

/** What a run's job tells its step, and what the steps tell their workflow's job. */

/** As in Argo, a program that ran and did not succeed has `Failed`, and one that never could is an `Error`. */
const FAILURES: Record<string, [Outcome, string]> = {
  timeout: ["Failed", "it ran out of time"],
  memory: ["Failed", "it ran out of memory"],
  unstartable: ["Error", "it could not be started"],
  incomplete: ["Error", INCOMPLETE],
  lost: ["Error", "its node was lost"],
};

/** A run speaks through its first task, or else the first to fail. */
function noteResult(
  state: State,
  step: Step,
  { position, exitCode }: AttemptRecord,
  outputs: TaskOutputs | undefined,
): void {
  const { run } = step.record;
  if (!run || (position > 0 && (!exitCode || run.exitCode))) return;
  changeStep(state, step, { run: { ...run, exitCode, outputs: position === 0 ? outputs : run.outputs } });
}

function endOf(step: Step, { state, reason }: JobRecord): [Outcome, string | null] {
  if (state === "succeeded") return ["Succeeded", null];
  if (step.stop) return [step.stop.outcome, step.stop.message];
  if (reason === "exit") return ["Failed", `it exited with code ${step.record.run?.exitCode}`];
  return FAILURES[reason ?? ""] ?? ["Failed", reason];
}

function noteRun(state: State, step: Step, { record, liveCount }: Job): void {
  const { run } = step.record;
  if (run?.job !== record.id) return;
  if (hasEnded(record.state)) {
    const [outcome, message] = endOf(step, record);
    const stop =
      step.record.stop ??
      (record.cancelled ? { outcome: "Failed" as const, message: `${message}`, timedOut: false } : undefined);
    const ended = record.reason === "incomplete" ? { ...run, incomplete: true } : run;
    changeStep(state, step, { phase: "ran", outcome, message, stop, run: ended });
    wake(state, step);
  } else if (run.placed !== liveCount > 0) changeStep(state, step, { run: { ...run, placed: !run.placed } });
}

/** A step, as the job of one of its tries sees it. */
export class StepAsParent implements Parent {
  constructor(
    private readonly state: State,
    private readonly step: Step,
    private readonly run: Job,
  ) {}

  get job(): Job {
    return this.step.job;
  }

  get withholds(): boolean {
    return this.step.stop !== null;
  }

  attemptEnded(attempt: AttemptRecord, outputs: TaskOutputs | undefined): void {
    noteResult(this.state, this.step, attempt, outputs);
  }

  reviewed(): void {
    noteRun(this.state, this.step, this.run);
  }
}

export function describeStep({ record, call }: Step): string {
  return `step ${publicName(record)}${call.line ? ` (line ${call.line})` : ""}`;
}

/** The step at which a failure began. */
function origin(step: Step): Step {
  const cause = step.record.message === null ? faultOf(step) : undefined;
  return cause ? origin(cause) : step;
}

function blame(step: Step): string {
  const { message, outcome } = step.record;
  const isPublic = outcome !== "Error" || Object.values(FAILURES).some(([, phrase]) => phrase === message);
  return `${describeStep(step)}: ${isPublic ? message : PUBLIC_ERROR}`;
}

/** An exit handler's failure spoils a workflow that succeeded; its success rescues nothing. */
function endState({ entry, job, record }: Workflow): JobState {
  const flawed = [entry, entry.handler].find(
    (step) => step && step.record.outcome !== "Succeeded" && step.record.outcome !== "Skipped",
  );
  if (!flawed) return "succeeded";
  if (job.record.cancelled) return "cancelled";
  const culprit = origin(flawed);
  job.record.reason = record.stop?.message ?? blame(culprit);
  record.incomplete = !record.stop && !culprit.record.stop && culprit.record.run?.incomplete === true;
  return "failed";
}

function stateOf(workflow: Workflow): JobState {
  const { entry, job, counts, record } = workflow;
  if (entry.ended) return endState(workflow);
  if (record.stop) return "stopping";
  if (job.record.suspended) return "suspended";
  return counts.running > 0 ? "running" : counts.suspended > 0 ? "suspended" : "pending";
}

/** The part of settling a job that is a workflow's own. */
export function reviewWorkflow(state: State, workflow: Workflow): void {
  const { job, entry, record } = workflow;
  const { suspended: paused, skipped, ...counts } = workflow.counts;
  // It may have been cancelled by a job that it waited for, and then has no other step yet.
  if (job.record.cancelled) record.stop ??= { outcome: "Cancelled", message: `${job.record.reason}` };
  if (entry.record.phase === "waiting" && (record.stop || job.mayStart(state.nowMs))) wake(state, entry);
  Object.assign(record, { paused, skipped });
  job.record.counts = { ...counts, pending: counts.pending + paused };
  if (job.record.startedAtMs === null && counts.running + paused > 0) {
    job.record.startedAtMs = state.nowMs;
    state.emit({ type: "job.started", job: job.record.id });
  }
  job.record.state = stateOf(workflow);
}
