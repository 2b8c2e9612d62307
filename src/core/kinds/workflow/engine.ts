import { LIMITS } from "../../../model/base/limits.ts";
import { formatDuration, formatSize } from "../../../model/base/quantities.ts";
import { InputError } from "../../../model/base/refusal.ts";
import { holds } from "../../../model/expressions/text.ts";
import type { Outcome, StepRecord } from "../../../model/records/workflow.ts";
import type { Recalled } from "../../state/live/controller.ts";
import type { State } from "../../state/state.ts";
import { cancelRun, stopStep, stopWorkflow } from "./control.ts";
import { durationOf, launch } from "./launch.ts";
import { acquireLocks, releaseLocks, stopWaitingForLock } from "./locks.ts";
import { isReady, link, noteEnd, outcomeOfChildren, whyOmitted } from "./order.ts";
import { nextTryAtMs } from "./retries.ts";
import { callScope } from "./scope.ts";
import { describeStep } from "./status.ts";
import { addStep, changeStep, publishGlobals, subtree, supersede, wake, wakeAt } from "./steps.ts";
import { itemsOf, outputsOf, takeInputs, wantedBy } from "./values.ts";
import type { Step } from "./workflow.ts";

/**
 * The one engine of workflows. Each phase of a step has a move, which takes it to the next if it can, and says whether
 * it did. A move reads only records and what is derived from them, so a step may be woken at any time, after a load too.
 */

/** A step with more children goes back on the agenda for the rest. */
const MOST_CHILDREN_AT_ONCE = 25;

interface Turn {
  state: State;
  recalled: Recalled;
}

function conclude(state: State, step: Step, outcome: Outcome, message: string | null): true {
  const { call, parent, record } = step;
  // The entry keeps the workflow's mutexes while the exit handler runs.
  if (parent || !call.onExit) releaseLocks(state, step);
  stopWaitingForLock(state, step);
  changeStep(state, step, { phase: "closing", outcome, message, endedAtMs: state.nowMs });
  publishGlobals(step);
  const began = record.startedAtMs !== null || (!parent && outcome === "Error");
  if (call.onExit && began && record.kind !== "loop" && !step.workflow.record.terminated)
    wake(state, addStep(state, step.workflow, step, null));
  return true;
}

function abandon(state: State, step: Step): true {
  const { stop, record, parent } = step;
  const untouched = stop?.outcome === "Failed" && stop !== record.stop && record.startedAtMs === null && parent;
  return conclude(state, step, untouched ? "Omitted" : (stop?.outcome as Outcome), stop?.message ?? null);
}

function omitReopened(state: State, step: Step, message: string): true {
  const ended = { phase: "ended", outcome: "Omitted", message, endedAtMs: state.nowMs } as const;
  for (const below of subtree(step)) if (below !== step && !below.ended) changeStep(state, below, ended);
  step.record.startedAtMs = null;
  return conclude(state, step, "Omitted", message);
}

/** Ends the whole workflow, which has grown beyond a limit at this step. Exit handlers are held to the limits too. */
function overrun(state: State, step: Step, problem: string): true {
  const message = `${describeStep(step)}: ${problem}`;
  stopWorkflow(state, step.workflow, { outcome: "Failed", message }, step.inHandler);
  return conclude(state, step, "Error", problem);
}

/** The limit that a step would pass by making its children, or has passed with its values. */
function excessOf({ workflow, size, children }: Step): string | undefined {
  const { user } = workflow.job.record;
  if (size > children.length && workflow.steps.length + size - children.length > LIMITS.stepsPerWorkflow)
    return `the workflow would have more than ${LIMITS.stepsPerWorkflow} steps, the most allowed`;
  if (workflow.weight > LIMITS.valueBytesPerWorkflow)
    return `the workflow's values come to more than ${formatSize(LIMITS.valueBytesPerWorkflow)}; pass files instead`;
  if ((workflow.all.bytesByUser.get(user) ?? 0) <= LIMITS.workflowBytesPerUser) return undefined;
  const most = formatSize(LIMITS.workflowBytesPerUser);
  return `the live workflows of ${user} would take more than ${most}, about a million steps; retry it when some have ended`;
}

function whileWaiting({ state }: Turn, step: Step): boolean {
  const { call, record, workflow, parent } = step;
  if (step.stop) return abandon(state, step);
  if (parent ? !isReady(step) : !workflow.job.mayStart(state.nowMs)) return false;
  const omitted = whyOmitted(step);
  if (omitted) return conclude(state, step, "Omitted", omitted);
  if (record.kind === "loop") {
    record.items = itemsOf(step, state.nowMs);
    if (record.items.length === 0) return conclude(state, step, "Skipped", "it has nothing to loop over");
  } else if (call.when !== undefined && !holds(call.when, callScope(step, state.nowMs))) {
    return conclude(state, step, "Skipped", "its condition does not hold");
  } else if (step.depth >= LIMITS.nesting) {
    return overrun(
      state,
      step,
      `templates are nested ${LIMITS.nesting} deep, the most allowed; does it recurse for ever?`,
    );
  } else takeInputs(step, state.nowMs);
  changeStep(state, step, { phase: "queued" });
  const problem = excessOf(step);
  if (!problem) return true;
  record.items = undefined;
  return overrun(state, step, problem);
}

function begin({ state, recalled }: Turn, step: Step): boolean {
  const { record, template } = step;
  if (record.kind === "run") return launch(state, step, recalled);
  const problem = step.children.length < step.size && excessOf(step);
  if (problem) return overrun(state, step, problem);
  const pauseMs = record.kind === "pause" ? durationOf(step, template.pause?.duration, state.nowMs) : undefined;
  changeStep(state, step, {
    wanted: record.kind === "graph" ? wantedBy(step, state.nowMs) : undefined,
    phase: "running",
    startedAtMs: record.startedAtMs ?? state.nowMs,
    dueAtMs: pauseMs === undefined ? null : state.nowMs + pauseMs,
  });
  if (step.children.length === step.size) link(state, step);
  return true;
}

function whileQueued(turn: Turn, step: Step): boolean {
  const { state } = turn;
  const { record, workflow, caller, children } = step;
  if (step.stop && children.length === 0) return abandon(state, step);
  // Those that a person's retry reopened have children, which must end first. They come here without having waited.
  if (step.stop) return begin(turn, step);
  if (children.length > 0 && !isReady(step)) return false;
  // What it depends on may have been reopened too, and have ended otherwise this time.
  const omitted = children.length > 0 && whyOmitted(step);
  if (omitted) return omitReopened(state, step, omitted);
  if (
    caller?.template.failFast &&
    caller.failing &&
    record.startedAtMs === null &&
    !step.isHandler &&
    children.length === 0
  )
    return conclude(state, step, "Omitted", "another step failed");
  if (workflow.job.record.suspended) stopWaitingForLock(state, step);
  if (workflow.job.record.suspended || (record.dueAtMs ?? 0) > state.nowMs) return false;
  return acquireLocks(state, step) && begin(turn, step);
}

function growChildren(state: State, step: Step): void {
  const { children, size, workflow } = step;
  const until = Math.min(size, children.length + MOST_CHILDREN_AT_ONCE);
  while (children.length < until) addStep(state, workflow, step, children.length);
  if (children.length === size) link(state, step);
  else wake(state, step);
}

function whileRunning({ state }: Turn, step: Step): boolean {
  const { record, stop, children } = step;
  const isDue = record.dueAtMs !== null && record.dueAtMs <= state.nowMs;
  if (record.kind === "run") {
    if (isDue && !stop)
      stopStep(state, step, { outcome: "Failed", message: "it ran out of time", timedOut: true }, null);
    if (step.stop) cancelRun(state, step, null);
    return false;
  }
  if (record.kind === "pause" && !stop && !isDue) return false;
  if (children.length < step.size) growChildren(state, step);
  if (step.frontier < step.size) return false;
  changeStep(state, step, {
    phase: "ran",
    outcome: stop?.outcome ?? outcomeOfChildren(step),
    message: stop?.message ?? null,
  });
  return true;
}

function tryAgain(state: State, step: Step, dueAtMs: number): true {
  if (step.parent || step.record.kind === "run") releaseLocks(state, step);
  for (const child of step.children) supersede(state, child);
  Object.assign(step, { children: [], frontier: 0, failing: false });
  const cleared = { outcome: null, stop: undefined, outputs: undefined, outputFiles: undefined, result: undefined };
  changeStep(state, step, { ...cleared, phase: "queued", dueAtMs, retries: step.record.retries + 1 });
  return true;
}

function whenRan({ state }: Turn, step: Step): boolean {
  const { record } = step;
  try {
    Object.assign(record, outputsOf(step, state.nowMs));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    Object.assign(record, { outcome: "Error", message: error.message });
  }
  if (record.run) record.run = { ...record.run, outputs: undefined };
  changeStep(state, step, {});
  const problem = (record.outputs || record.outputFiles || record.result) && excessOf(step);
  if (problem) {
    Object.assign(record, { outputs: undefined, outputFiles: undefined, result: undefined });
    return overrun(state, step, problem);
  }
  const atMs = nextTryAtMs(step, state.nowMs);
  return atMs === undefined
    ? conclude(state, step, record.outcome as Outcome, record.message)
    : tryAgain(state, step, atMs);
}

function whileClosing({ state }: Turn, step: Step): boolean {
  const { handler, parent, record } = step;
  if (handler && !handler.ended) {
    if (!parent && !record.holdsLocks && acquireLocks(state, step)) wake(state, handler);
    return false;
  }
  releaseLocks(state, step);
  changeStep(state, step, { phase: "ended" });
  noteEnd(state, step);
  return false;
}

const MOVES: Record<StepRecord["phase"], (turn: Turn, step: Step) => boolean> = {
  waiting: whileWaiting,
  queued: whileQueued,
  running: whileRunning,
  ran: whenRan,
  closing: whileClosing,
  ended: () => false,
};

/** The deadline runs from when the entry is free to start, and does not hold for the exit handler. */
function watchDeadline(state: State, { workflow, record }: Step): void {
  const { deadlineMs } = workflow.program;
  if (deadlineMs === undefined || workflow.record.stop || record.outcome || record.phase === "waiting") return;
  if (workflow.record.deadlineAtMs === null) {
    workflow.record.deadlineAtMs = state.nowMs + deadlineMs;
    wakeAt(state, workflow.all, record, workflow.record.deadlineAtMs);
  }
  if (workflow.record.deadlineAtMs > state.nowMs) return;
  stopWorkflow(
    state,
    workflow,
    { outcome: "Failed", message: `it passed its deadline of ${formatDuration(deadlineMs)}` },
    false,
  );
}

/** Moves a step on as far as it can go. */
export function advance(state: State, step: Step, recalled: Recalled): void {
  const { retries } = step.record;
  for (let moved = true; moved && step.record.retries === retries; ) {
    if (!step.parent) watchDeadline(state, step);
    try {
      moved = MOVES[step.record.phase]({ state, recalled }, step);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // What it had taken of its inputs has not been held to the limits.
      if (step.record.phase === "waiting")
        Object.assign(step.record, { inputs: undefined, inputFiles: undefined, mutexes: undefined });
      moved = conclude(state, step, "Error", error.message);
    }
  }
  // Or a step that fails at once and is retried without end would keep the batch from ending.
  if (step.record.retries > retries) wake(state, step);
}
