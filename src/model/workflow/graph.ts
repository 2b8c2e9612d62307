import { burn, PRICES } from "../base/fuel.ts";
import { LIMITS } from "../base/limits.ts";
import { InputError } from "../base/refusal.ts";
import type { Call, Template } from "./spec.ts";

const RESULTS = [
  "Succeeded",
  "Failed",
  "Errored",
  "Skipped",
  "Omitted",
  "Daemoned",
  "AnySucceeded",
  "AllFailed",
] as const;

/** Null for a bare name: it succeeded, was skipped, or failed in a way that it may. */
export type Wanted = (typeof RESULTS)[number] | null;

export type Condition =
  { slot: number; wanted: Wanted } | { not: Condition } | { all: Condition[] } | { any: Condition[] };

/** A template's calls and the order among them. A call's slot is its place in `calls`. */
export interface Plan {
  calls: Call[];
  slots: Map<string, number>;
  /** For stages: the first slot of each call's stage. */
  stageStarts: number[];
  /** These four are for a graph. `sorted` has each call after those that it needs. */
  conditions: (Condition | null)[];
  needs: number[][];
  dependants: number[][];
  sorted: number[];
  /** The length of all that its calls depend on, in tokens. */
  terms: number;
}

/** A fault in a workflow, which a reader can show at its line. */
export class WorkflowError extends InputError {
  constructor(
    readonly step: string,
    readonly line: number | undefined,
    readonly problem: string,
  ) {
    super(`step ${step}${line ? ` (line ${line})` : ""}: ${problem}`);
  }
}

function parseDepends(call: Call, plan: Plan, needs: Set<number>): Condition {
  const tokens = (call.depends ?? "").match(/&&|\|\||[\w.-]+|\S/g) ?? [];
  plan.terms += tokens.length;
  let at = 0;
  const fail = (problem: string): never => {
    throw new WorkflowError(call.name, call.line, problem);
  };
  const unexpected = (): never => fail(`what it depends on has ${tokens[at] ? `a stray ${tokens[at]}` : "no end"}`);
  const skip = (token: string): boolean => tokens[at] === token && ++at > 0;
  const series = (separator: string, part: () => Condition): Condition[] => {
    const parts = [part()];
    while (skip(separator)) parts.push(part());
    return parts;
  };
  const either = (depth: number): Condition => ({
    any: series("||", () => ({ all: series("&&", () => term(depth)) })),
  });
  const term = (depth: number): Condition => {
    if (depth > LIMITS.nesting) fail("what it depends on is nested too deeply");
    if (skip("!")) return { not: term(depth + 1) };
    if (skip("(")) {
      const inner = either(depth + 1);
      return skip(")") ? inner : unexpected();
    }
    const [, name = "", result] = /^([\w-]+)(?:\.(\w+))?$/.exec(tokens[at] ?? "") ?? unexpected();
    at++;
    const slot = plan.slots.get(name) ?? fail(`it depends on ${name}, but there is no such step`);
    needs.add(slot);
    if (result === undefined) return { slot, wanted: null };
    const wanted = RESULTS.find((known) => known === result);
    return { slot, wanted: wanted ?? fail(`${result} is none of ${RESULTS.join(", ")}`) };
  };
  const condition = either(0);
  return at < tokens.length ? unexpected() : condition;
}

function refuseCycle({ calls, needs, sorted }: Plan): never {
  const done = new Set(sorted);
  const path = new Set<number>();
  let slot = calls.findIndex((_, candidate) => !done.has(candidate));
  for (; !path.has(slot); slot = needs[slot]?.find((need) => !done.has(need)) as number) path.add(slot);
  const cycle = [...path].slice([...path].indexOf(slot));
  const names = [...cycle.slice(0, 20), slot].map((member) => calls[member]?.name);
  const { name, line } = calls[slot] as Call;
  throw new WorkflowError(name, line, `it depends on itself: ${names.join(" needs ")}`);
}

function linkGraph(plan: Plan): void {
  const { calls, conditions, needs, dependants, sorted } = plan;
  for (const call of calls) {
    const named = new Set<number>();
    conditions.push(call.depends?.trim() ? parseDepends(call, plan, named) : null);
    needs.push([...named]);
    dependants.push([]);
  }
  for (const [slot, named] of needs.entries()) {
    for (const need of named) dependants[need]?.push(slot);
    if (named.length === 0) sorted.push(slot);
  }
  const unmet = needs.map((named) => named.length);
  for (const slot of sorted) {
    for (const next of dependants[slot] as number[]) if (--(unmet[next] as number) === 0) sorted.push(next);
  }
  if (sorted.length < calls.length) refuseCycle(plan);
}

/** Throws for two calls of one name, an unknown one, or a cycle. */
export function planOf({ stages = [], graph }: Template): Plan {
  const calls = graph ?? stages.flat();
  const plan: Plan = {
    calls,
    slots: new Map(),
    stageStarts: [],
    conditions: [],
    needs: [],
    dependants: [],
    sorted: [],
    terms: 0,
  };
  for (const [slot, { name, line }] of calls.entries()) {
    if (plan.slots.has(name)) throw new WorkflowError(name, line, "another step has that name");
    plan.slots.set(name, slot);
  }
  for (const stage of stages) {
    const start = plan.stageStarts.length;
    for (const _call of stage) plan.stageStarts.push(start);
  }
  if (graph) linkGraph(plan);
  burn(PRICES.member * (calls.length + plan.terms));
  return plan;
}

export function isMet(condition: Condition, holds: (slot: number, wanted: Wanted) => boolean): boolean {
  burn(PRICES.look);
  if ("not" in condition) return !isMet(condition.not, holds);
  if ("all" in condition) return condition.all.every((part) => isMet(part, holds));
  if ("any" in condition) return condition.any.some((part) => isMet(part, holds));
  return holds(condition.slot, condition.wanted);
}

/** Names are people's, and one may be `constructor`. */
export function own<T>(map: Readonly<Record<string, T>> | undefined, name: string): T | undefined {
  return map && Object.hasOwn(map, name) ? map[name] : undefined;
}
