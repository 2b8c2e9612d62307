import { burn, PRICES } from "../../../model/base/fuel.ts";
import { type StepRecord, stepState } from "../../../model/records/workflow.ts";
import type { Call, Template } from "../../../model/workflow/spec.ts";
import type { State } from "../../state/state.ts";
import { callAt, fileToken, Step, type Workflow, type Workflows } from "./workflow.ts";

/** Making steps, and the bookkeeping that every change to one needs. */

const LONGEST_ITEM_SHOWN = 40;
const LONGEST_MESSAGE = 2000;

/** Roughly what a step takes in memory, apart from its values. */
const STEP_BYTES = 500;

/** Puts a step on the agenda. That is always harmless. */
export function wake(state: State, step: Step): void {
  if (!step.ended) state.agenda.wake(step);
}

/** Wakes a step at that time, if that is still when it is due, or its workflow's deadline. */
export function wakeAt(
  state: State,
  { live }: Workflows,
  { job, number }: Pick<StepRecord, "job" | "number">,
  atMs: number,
): void {
  state.timers.set({
    atMs,
    isCurrent: () => atMs === live.get(job)?.steps[number]?.alarmAtMs || atMs === live.get(job)?.record.deadlineAtMs,
    fire: () => wake(state, live.get(job)?.steps[number] as Step),
  });
}

function weigh({ inputs, outputs, inputFiles, outputFiles, items, result, run, mutexes, wanted }: StepRecord): number {
  const values = [inputs, outputs, inputFiles, outputFiles, items, result, run?.outputs, mutexes, wanted];
  return values.reduce<number>((total, value) => total + (value ? JSON.stringify(value).length : 0), 0);
}

/** A step counts for its children, of every try, from when it is known that it will have them. */
function bytesOf({ record, size, weight }: Step): number {
  const hasChildren = record.phase === "queued" || record.startedAtMs !== null;
  return weight + (hasChildren ? STEP_BYTES * size * (record.retries + 1) : 0);
}

export function countBytes(workflow: Workflow, change: number): void {
  const { user } = workflow.job.record;
  workflow.bytes += change;
  const { bytesByUser } = workflow.all;
  bytesByUser.set(user, (bytesByUser.get(user) ?? 0) + change);
}

/** Brings what follows from a step's record up to date: its workflow's counts and weight, and its timer. */
export function account(state: State, step: Step): void {
  const { workflow, record } = step;
  if (step.counted) workflow.counts[step.counted]--;
  step.counted = record.task === null || record.superseded ? null : stepState(record);
  if (step.counted) workflow.counts[step.counted]++;
  workflow.weight -= step.weight;
  step.weight = weigh(record);
  workflow.weight += step.weight;
  const bytes = bytesOf(step);
  countBytes(workflow, bytes - step.bytes);
  step.bytes = bytes;
  burn(step.weight * PRICES.character);
  if (record.dueAtMs !== null && record.dueAtMs !== step.alarmAtMs) wakeAt(state, workflow.all, record, record.dueAtMs);
  step.alarmAtMs = record.dueAtMs;
}

export function changeStep(state: State, step: Step, changes: Partial<StepRecord>): void {
  const { record, workflow } = step;
  if (changes.message && changes.message.length > LONGEST_MESSAGE)
    changes.message = `${changes.message.slice(0, LONGEST_MESSAGE)}…`;
  if (changes.phase && changes.phase !== record.phase) Object.assign(record, { sinceMs: state.nowMs, dueAtMs: null });
  Object.assign(record, changes);
  account(state, step);
  workflow.all.unsaved.add(record);
  state.jobs.unsettled.add(workflow.job);
}

export function publishGlobals(step: Step): void {
  const { record, template, workflow } = step;
  for (const [name, value] of Object.entries(record.outputs ?? {})) {
    const global = template.outputs?.[name]?.global;
    if (global) workflow.globals.outputs.set(global, value);
  }
  for (const name of Object.keys(record.outputFiles ?? {})) {
    const global = template.outputFiles?.[name]?.global;
    if (global) workflow.globals.files.set(global, fileToken(step, "outputFiles", name) as string);
  }
}

function nameAt(parent: Step | null, slot: number | null, call: Call): string {
  if (!parent?.parent) return call.name;
  if (parent.record.kind !== "loop") return `${parent.record.name}.${call.name}`;
  const item = parent.record.items?.[slot as number];
  const shown = (typeof item === "string" ? item : JSON.stringify(item)).slice(0, LONGEST_ITEM_SHOWN);
  return `${parent.record.name}(${slot}:${shown.replace(/[()\p{C}\p{Zl}\p{Zp}]/gu, " ")})`;
}

function kindOf({ run, pause, graph }: Template): StepRecord["kind"] {
  return run ? "run" : pause ? "pause" : graph ? "graph" : "stages";
}

/** Puts a record among its workflow's steps, whether it is new or loaded. */
export function attachStep(workflow: Workflow, record: StepRecord): Step {
  const parent = workflow.steps[record.parent ?? -1] ?? null;
  const step = new Step(workflow, parent, record);
  workflow.steps.push(step);
  if (parent && !record.superseded) {
    if (record.slot === null) parent.handler = step;
    else parent.children.push(step);
  }
  return step;
}

/** What a step's record holds before anything has happened to it. */
export function blank(
  nowMs: number,
): Omit<StepRecord, "job" | "number" | "parent" | "slot" | "kind" | "name" | "task"> {
  const times = { sinceMs: nowMs, startedAtMs: null, endedAtMs: null, dueAtMs: null };
  return { superseded: false, phase: "waiting", outcome: null, message: null, ...times, holdsLocks: false, retries: 0 };
}

export function addStep(state: State, workflow: Workflow, parent: Step | null, slot: number | null): Step {
  const { id, definition } = workflow.job.record;
  const call = callAt(workflow, parent, slot);
  const loops = call.loop && parent?.record.kind !== "loop";
  const kind = loops ? "loop" : kindOf(workflow.program.templates[call.template] as Template);
  const task = kind === "run" || kind === "pause" ? definition.taskCount++ : null;
  if (task !== null) definition.indices = [[0, task, 1]];
  const place = { job: id, number: workflow.steps.length, parent: parent?.record.number ?? null, slot };
  const step = attachStep(workflow, { kind, ...place, name: nameAt(parent, slot, call), task, ...blank(state.nowMs) });
  changeStep(state, step, {});
  return step;
}

/** A step and all below it, parents first. */
export function subtree(top: Step): Step[] {
  const steps = [top];
  for (const { children, handler } of steps) {
    for (const child of children) steps.push(child);
    if (handler) steps.push(handler);
  }
  return steps;
}

export function supersede(state: State, top: Step): void {
  for (const step of subtree(top)) changeStep(state, step, { superseded: true });
}
