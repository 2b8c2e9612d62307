import { burn, PRICES } from "../../../model/base/fuel.ts";
import { type IndexRange, includesIndex } from "../../../model/base/ranges.ts";
import { type Refused, refuse } from "../../../model/base/refusal.ts";
import { listed } from "../../../model/base/words.ts";
import { publicName, type StepRecord, type Stop } from "../../../model/records/workflow.ts";
import type { Request } from "../../../model/wire/requests.ts";
import { own } from "../../../model/workflow/graph.ts";
import { cancelJob } from "../../lifecycle/cancel.ts";
import { settle } from "../../lifecycle/jobs.ts";
import { leaveBacklog } from "../../scheduling/waiting.ts";
import type { Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { changeStep, wake } from "./steps.ts";
import type { Step, Workflow } from "./workflow.ts";

/** How a workflow is stopped and resumed from outside its steps. */

function runOf(state: State, { record }: Step): Job | undefined {
  return record.run && state.jobs.get(record.run.job);
}

export function cancelRun(state: State, step: Step, by: string | null): void {
  const job = runOf(state, step);
  if (job && !job.record.cancelled) cancelJob(state, job, by ?? "its workflow", (step.stop as Stop).message);
}

/**
 * Nothing starts after a cancel has been answered. A run that holds capacity is cancelled here and now. One that waits
 * only leaves the backlog, since there may be tens of thousands, and its step cancels it when its turn comes.
 */
function enforce(state: State, step: Step, by: string | null): void {
  const job = runOf(state, step);
  if (job && !job.holdsCapacity) leaveBacklog(state, job);
  else cancelRun(state, step, by);
  wake(state, step);
}

export function stopStep(state: State, step: Step, stop: StepRecord["stop"], by: string | null): void {
  changeStep(state, step, { stop });
  enforce(state, step, by);
}

export function stopWorkflow(
  state: State,
  workflow: Workflow,
  stop: Stop,
  terminate: boolean,
  by: string | null = null,
): void {
  workflow.record.stop ??= stop;
  workflow.record.terminated ||= terminate;
  state.jobs.unsettled.add(workflow.job);
  burn(workflow.steps.length * PRICES.look);
  // The youngest first, since the end of a class is the cheapest to take from.
  for (const step of workflow.steps.toReversed()) if (!step.ended && step.stop) enforce(state, step, by);
}

/** A second cancel stops the exit handlers too. So does the first of a suspended workflow, which is to start nothing. */
export function cancelWorkflow(state: State, workflow: Workflow, by: string): void {
  const { record } = workflow.job;
  const terminate = workflow.record.stop !== null || record.suspended;
  state.emit({ type: "job.cancelled", job: record.id, by, tasks: null });
  Object.assign(record, { cancelled: true, reason: `cancelled by ${by}` });
  stopWorkflow(state, workflow, { outcome: "Cancelled", message: `cancelled by ${by}` }, terminate, by);
  settle(state, workflow.job);
}

/** To the rest of the workflow, they have failed. */
export function cancelSteps(state: State, { steps }: Workflow, tasks: IndexRange[], by: string): void {
  const named = includesIndex(tasks);
  burn(steps.length * PRICES.look);
  for (const step of steps) {
    if (!named(step.record.task ?? -1) || step.record.outcome) continue;
    stopStep(state, step, { outcome: "Failed", message: `cancelled by ${by}`, timedOut: false }, by);
  }
}

export function wakeAll(state: State, { steps }: Workflow): void {
  burn(steps.length * PRICES.look);
  for (const step of steps) if (step.record.phase === "queued") wake(state, step);
}

function refuseValues(pauses: Step[], values: Record<string, string>): Refused | undefined {
  const stray = Object.keys(values).find((name) => !pauses.some(({ template }) => own(template.outputs, name)));
  if (stray !== undefined) return refuse("invalid", `no step that is being resumed takes a value ${stray}`);
  for (const { template, record } of pauses) {
    const lacking = Object.entries(template.outputs ?? {}).find(
      ([name, output]) => (own(values, name) ?? output.value ?? output.default) === undefined,
    );
    if (lacking) return refuse("invalid", `step ${publicName(record)} needs a value: add --param ${lacking[0]}=VALUE`);
  }
  return undefined;
}

/** Ends a workflow's pauses, timed ones too: all of them, or those of one name. */
export function resumePauses(
  state: State,
  workflow: Workflow,
  { step: name, values = {} }: Request<"resume">,
  by: string,
): Refused | undefined {
  burn(workflow.steps.length * PRICES.look);
  const all = workflow.steps.filter(({ record }) => record.kind === "pause" && record.phase === "running");
  const pauses = all.filter(
    ({ record, call }) => name === undefined || [record.name, publicName(record), call.name].includes(name),
  );
  if (name !== undefined && pauses.length === 0) {
    const others = all.length > 0 ? `; those that are: ${listed(all.map(({ record }) => publicName(record)))}` : "";
    return refuse("not_found", `no step ${name} is paused${others}`);
  }
  const refusal = refuseValues(pauses, values);
  if (refusal) return refusal;
  for (const step of pauses) {
    state.emit({ type: "step.resumed", job: step.record.job, step: step.record.number, by });
    const outputs = Object.fromEntries(Object.entries(values).filter(([key]) => own(step.template.outputs, key)));
    changeStep(state, step, { phase: "ran", outcome: "Succeeded", outputs });
    wake(state, step);
  }
  return undefined;
}
