import { publicName } from "../../../model/records/workflow.ts";
import { isoTime } from "../../../model/wire/record-views.ts";
import type { Finding } from "../../state/live/controller.ts";
import type { Job } from "../../state/live/job.ts";
import type { Step, Workflow } from "./workflow.ts";

const MOST_STEPS_EXPLAINED = 10;

/** What a step waits for, other than steps of its own workflow and a node. */
function stepReason({ record, waitsAt, workflow }: Step, inside: boolean): Finding | undefined {
  const { kind, phase, dueAtMs, job } = record;
  if (kind === "pause" && phase === "running") {
    const suggestions = [`berth resume ${job}`];
    if (dueAtMs === null) return { code: "paused", reason: "it waits to be resumed", suggestions };
    return { code: "paused", reason: `it pauses until ${isoTime(dueAtMs)}`, startsAtMs: dueAtMs, suggestions };
  }
  if (phase !== "queued") return undefined;
  if (waitsAt?.mutex) {
    const holders = [...waitsAt.holders].map(
      (holder) => `, which step ${publicName(holder.record)} of job ${holder.record.job} has`,
    );
    // Its name may be made of parameters or output.
    const mutex = inside ? `the mutex ${waitsAt.mutex.name}` : "a mutex";
    return { code: "mutex", reason: `it waits for ${mutex}${holders}` };
  }
  if (waitsAt && waitsAt === workflow.all.runLimiters.get(workflow.job.record.user))
    return { code: "max-parallel", reason: "its owner's workflows have as many runs going as a user may" };
  if (waitsAt) return { code: "max-parallel", reason: "as many steps are going as its parallelism allows" };
  return dueAtMs === null
    ? undefined
    : { code: "backoff", reason: `it is tried again at ${isoTime(dueAtMs)}`, startsAtMs: dueAtMs };
}

/** The reason of its first step to wait, and those of the next few as details. */
export function workflowProgress(
  { steps, job, record }: Workflow,
  inside: boolean,
  explain: (run: Job) => Finding,
): Finding {
  const findings: Finding[] = [];
  const add = (step: Step, finding: Finding | undefined): void => {
    if (finding) findings.push({ ...finding, reason: `step ${publicName(step.record)}: ${finding.reason}` });
  };
  for (const run of job.children) {
    if (findings.length === MOST_STEPS_EXPLAINED) break;
    if (run.record.step && run.jobClass) add(steps[run.record.step.number] as Step, explain(run));
  }
  for (const step of steps) {
    if (findings.length === MOST_STEPS_EXPLAINED) break;
    add(step, stepReason(step, inside));
  }
  const [first = { code: "running", reason: "no step waits for anything but other steps" }, ...others] = findings;
  const suggestions =
    record.stop && !record.terminated ? [`berth cancel ${job.record.id} stops its exit handlers too`] : [];
  return {
    ...first,
    details: [...(first.details ?? []), ...others.map(({ reason }) => reason)],
    suggestions: [...(first.suggestions ?? []), ...suggestions],
  };
}
