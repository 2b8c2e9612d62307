import { burn, PRICES } from "../../../model/base/fuel.ts";
import type { Outcome } from "../../../model/records/workflow.ts";
import { isMet, type Wanted } from "../../../model/workflow/graph.ts";
import type { State } from "../../state/state.ts";
import { wake } from "./steps.ts";
import type { Step } from "./workflow.ts";

/** Which of a step's children may go, and what their outcomes come to. An end costs only what depends on it. */

export function isReady({ parent, record, unmet, isHandler }: Step): boolean {
  if (!parent) return true;
  // The workflow's mutexes cover its exit handler, also when that is all that a person's retry runs.
  if (isHandler) return parent.parent !== null || parent.record.holdsLocks;
  const { kind, phase } = parent.record;
  if (phase !== "running" || parent.children.length < parent.size) return false;
  if (kind === "stages") return parent.frontier >= (parent.plan.stageStarts[record.slot as number] as number);
  return unmet === 0;
}

function noteFault(child: Step, parent: Step): void {
  if (!child.ended || !child.atFault) return;
  parent.firstFailed = Math.min(parent.firstFailed, child.record.slot as number);
  if (child.caller) child.caller.failing = true;
}

/** Works out where a step's children stand, once it has them all, and wakes those that may go. */
export function link(state: State, parent: Step): void {
  const { children, record } = parent;
  burn(PRICES.look * (children.length + (record.kind === "graph" ? parent.plan.terms : 0)));
  Object.assign(parent, { frontier: 0, firstFailed: Number.POSITIVE_INFINITY });
  while (children[parent.frontier]?.ended) parent.frontier++;
  for (const [slot, child] of children.entries()) {
    noteFault(child, parent);
    if (record.kind === "graph")
      child.unmet = parent.plan.needs[slot]?.filter((need) => !children[need]?.ended).length ?? 0;
    if (child.stop || isReady(child)) wake(state, child);
  }
}

export function noteEnd(state: State, child: Step): void {
  const { parent, record } = child;
  if (!parent) return;
  const { children } = parent;
  if (record.slot === null || children.length < parent.size) {
    wake(state, parent);
    return;
  }
  noteFault(child, parent);
  const before = parent.frontier;
  while (children[parent.frontier]?.ended) parent.frontier++;
  if (parent.frontier === children.length) wake(state, parent);
  else if (parent.record.kind === "graph") {
    for (const slot of parent.plan.dependants[record.slot] as number[]) {
      burn(PRICES.look);
      const dependant = children[slot] as Step;
      if (--dependant.unmet === 0) wake(state, dependant);
    }
  } else if (parent.record.kind === "stages") {
    const { stageStarts } = parent.plan;
    const start = stageStarts[parent.frontier] as number;
    for (let slot = start; start > before && stageStarts[slot] === start; slot++) wake(state, children[slot] as Step);
  }
}

/** The outcomes of the children of a step that has ended. They are gathered once, as many terms may ask. */
function outcomesBelow(step: Step): ReadonlySet<Outcome | null> {
  step.outcomesBelow ??= new Set(step.children.map(({ record }) => record.outcome));
  return step.outcomesBelow;
}

function endedAs(step: Step, wanted: Wanted): boolean {
  const { record, failed, atFault } = step;
  const { outcome } = record;
  if (wanted === null) return outcome === "Succeeded" || outcome === "Skipped" || (failed && !atFault);
  if (wanted === "AnySucceeded") return outcomesBelow(step).has("Succeeded");
  if (wanted === "AllFailed") return outcomesBelow(step).size === 1 && outcomesBelow(step).has("Failed");
  return outcome === (wanted === "Errored" ? "Error" : wanted);
}

/** Why a step whose turn has come is not to run after all. */
export function whyOmitted({ parent, record: { slot } }: Step): string | undefined {
  if (!parent || slot === null || parent.record.kind === "loop") return undefined;
  const { plan, children, record } = parent;
  if (record.kind === "stages")
    return parent.firstFailed < (plan.stageStarts[slot] as number) ? "an earlier step failed" : undefined;
  if (record.wanted?.[slot] === "-") return "no target needs it";
  const condition = plan.conditions[slot];
  const met = !condition || isMet(condition, (need, wanted) => endedAs(children[need] as Step, wanted));
  return met ? undefined : "what it depends on did not end as it asks";
}

/** A graph fails by its targets. One that did not run takes after its branch, and one that succeeded clears it. */
function faultOfGraph({ plan, children, record }: Step): Step | undefined {
  burn(PRICES.look * (children.length + plan.terms));
  const faults = new Array<Step | undefined>(children.length);
  for (const slot of plan.sorted) {
    const child = children[slot] as Step;
    if (child.atFault) faults[slot] = child;
    else if (!child.failed && child.record.outcome !== "Succeeded")
      faults[slot] = plan.needs[slot]?.map((need) => faults[need]).find(Boolean);
  }
  const isTarget = (slot: number): boolean =>
    record.wanted ? record.wanted[slot] === "T" : plan.dependants[slot]?.length === 0;
  return faults.find((fault, slot) => fault && isTarget(slot));
}

/** The child that makes a step fail, if one does. */
export function faultOf(step: Step): Step | undefined {
  const { record, template, children, firstFailed } = step;
  if (record.kind === "graph" && !template.failFast) return faultOfGraph(step);
  return children[firstFailed] ?? (record.kind === "loop" ? children.find((turn) => turn.failed) : undefined);
}

export function outcomeOfChildren(step: Step): Outcome {
  const fault = faultOf(step);
  // A loop that `failFast` cut short has not done its work, and a person's retry must take it up again.
  const cutShort = step.record.kind === "loop" && step.children.some(({ record }) => record.outcome === "Omitted");
  if (!fault) return cutShort ? "Omitted" : "Succeeded";
  return step.record.kind === "stages" ? "Failed" : (fault.record.outcome as Outcome);
}
