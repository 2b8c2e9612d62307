import type { State } from "../../state/state.ts";
import { takeLocks } from "./locks.ts";
import { link } from "./order.ts";
import { account, blank, changeStep, publishGlobals, supersede, wake, wakeAt } from "./steps.ts";
import type { Step, Workflow } from "./workflow.ts";

/** How a workflow comes to be in memory: new, loaded, or reopened by a person's retry. */

/** Derives the counts, locks and timers of workflows, and wakes their steps, those that have waited longest first. */
export function activateWorkflows(state: State, workflows: readonly Workflow[]): void {
  const steps = workflows.flatMap((workflow) => workflow.steps).sort((a, b) => a.record.sinceMs - b.record.sinceMs);
  for (const step of steps) {
    account(state, step);
    publishGlobals(step);
    if (step.record.holdsLocks) takeLocks(state, step);
    if (step.record.phase !== "waiting" || step.stop || step.record.slot === null) wake(state, step);
  }
  for (const step of steps) if (step.children.length > 0 && step.children.length === step.size) link(state, step);
  for (const { all, entry, record } of workflows)
    if (record.deadlineAtMs !== null) wakeAt(state, all, entry.record, record.deadlineAtMs);
}

function isUnfinished({ record, atFault }: Step): boolean {
  return atFault || record.outcome === "Cancelled" || record.outcome === "Omitted";
}

/** Returns how many tasks it reopened. A step that had children keeps them, and those that succeeded stand. */
function reopenStep(state: State, step: Step): number {
  const { record, children, handler } = step;
  if (handler) supersede(state, handler);
  step.handler = null;
  const cleared = {
    stop: undefined,
    run: undefined,
    lastTry: undefined,
    result: undefined,
    outputs: undefined,
    outputFiles: undefined,
  };
  const resumed = children.length > 0 && { phase: "queued" as const, startedAtMs: record.startedAtMs };
  changeStep(state, step, { ...blank(state.nowMs), ...cleared, ...resumed });
  return children
    .filter(isUnfinished)
    .reduce((total, child) => total + reopenStep(state, child), Number(record.task !== null));
}

/** Resumes an ended workflow from what failed or never ran. If only its exit handler failed, that alone runs again. */
export function reopenWorkflow(state: State, workflow: Workflow): number {
  const { entry, record } = workflow;
  Object.assign(record, { stop: null, terminated: false, deadlineAtMs: null });
  if (isUnfinished(entry)) return reopenStep(state, entry);
  changeStep(state, entry, { phase: "closing" });
  return reopenStep(state, entry.handler as Step);
}
