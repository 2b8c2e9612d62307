import { burn, PRICES } from "../../../model/base/fuel.ts";
import { LIMITS } from "../../../model/base/limits.ts";
import { formatSize } from "../../../model/base/quantities.ts";
import { fail } from "../../../model/base/refusal.ts";
import { tagsIn } from "../../../model/expressions/tags.ts";
import { formatInteger, holds, type Lazy, render, renderIfPresent } from "../../../model/expressions/text.ts";
import type { StepFile, StepRecord } from "../../../model/records/workflow.ts";
import { own } from "../../../model/workflow/graph.ts";
import type { FileSource, Loop } from "../../../model/workflow/spec.ts";
import { callScope, ownScope } from "./scope.ts";
import { fileOf, type Step } from "./workflow.ts";

/** What goes into a step and comes out of it. Whatever is wrong with the workflow's text is thrown as an InputError. */

const LONGEST_MUTEX_NAME = 1000;

/** Adds to the map itself, as a template may have thousands of names. One of them may be `__proto__`. */
function withMember<T>(map: Record<string, T> | undefined, name: string, value: T): Record<string, T> {
  burn(PRICES.member);
  return Object.defineProperty(map ?? {}, name, { value, enumerable: true, writable: true, configurable: true });
}

export function integer(text: string, what: string): number {
  return /^\s*-?\d{1,15}\s*$/.test(text)
    ? Number(text)
    : fail(`${what} must be a whole number, not ${JSON.stringify(text.slice(0, 40))}`);
}

export function renderAll<T>(value: T, scope: Lazy): T {
  burn(PRICES.look);
  if (typeof value === "string") return render(value, scope) as T;
  if (Array.isArray(value)) return value.map((item) => renderAll(item, scope)) as T;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, renderAll(item, scope)])) as T;
}

/** An entry such as 3.10, or a whole number that a double would round, becomes a string, so that it reaches the step as it was written. */
function parseList(text: string): unknown[] {
  let depth = 0;
  const exact = text.replace(/"(?:[^"\\]+|\\.)*"?|[-\d][\d.eE+-]*|[[\]{}]/g, (token) => {
    if ("[{".includes(token)) depth++;
    if ("]}".includes(token)) depth--;
    const isRespelled = depth === 1 && !Number.isNaN(Number(token)) && String(Number(token)) !== token;
    return isRespelled || /^-?\d{16,}$/.test(token) ? `"${token}"` : token;
  });
  try {
    const list: unknown = JSON.parse(exact);
    if (Array.isArray(list)) return list;
  } catch {}
  return fail(`it loops over ${JSON.stringify(text.slice(0, 60))}, which is not a JSON list`);
}

function expand(loop: Loop, scope: Lazy): unknown[] {
  if ("items" in loop) return renderAll(loop.items, scope);
  if ("list" in loop) return parseList(render(loop.list, scope));
  const { start = "0", end, count = "0", format = "%d" } = renderAll(loop, scope);
  const first = integer(start, "a sequence's start");
  const last = end === undefined ? undefined : integer(end, "a sequence's end");
  const length = last === undefined ? Math.max(0, integer(count, "a sequence's count")) : Math.abs(last - first) + 1;
  if (length > LIMITS.stepsPerWorkflow)
    fail(`it loops ${length} times, and a workflow may have ${LIMITS.stepsPerWorkflow} steps`);
  const direction = last !== undefined && last < first ? -1 : 1;
  return Array.from({ length }, (_, turn) => formatInteger(format, first + direction * turn));
}

/** A loop over what a skipped step would have given is no error, if its own condition rules it out too. */
export function itemsOf(step: Step, nowMs: number): unknown[] {
  const { loop, when } = step.call;
  const scope = callScope(step, nowMs);
  const usesItem = tagsIn(when).some(({ paths }) => paths.some(([root]) => root === "item"));
  if (when !== undefined && !usesItem && !holds(when, scope)) return [];
  return expand(loop as Loop, scope);
}

function fetch(step: Step, source: FileSource | undefined, scope: Lazy): StepFile | undefined {
  if (source && "text" in source) return { text: render(source.text, scope) };
  return source && fileOf(step.workflow, renderIfPresent(source.from, scope) ?? "");
}

/** An argument wins over a default, unless it is just a reference to something that was never given. */
export function takeInputs(step: Step, nowMs: number): void {
  const { call, template, record, workflow } = step;
  const [outer, inner] = [callScope(step, nowMs), ownScope(step, nowMs)];
  const global = !step.caller;
  Object.assign(record, { inputs: undefined, inputFiles: undefined, mutexes: undefined });
  for (const [name, input] of Object.entries(template.inputs ?? {})) {
    const argument = own(call.arguments, name);
    const given =
      argument === undefined ? undefined : (input.default === undefined ? render : renderIfPresent)(argument, outer);
    const value =
      given ??
      (global ? own(workflow.program.parameters, name) : undefined) ??
      render(input.default ?? fail(`its input ${name} has no value`), inner);
    burn(input.enum?.length ?? 0);
    if (input.enum && !input.enum.includes(value)) fail(`its input ${name} must be one of ${input.enum.join(", ")}`);
    record.inputs = withMember(record.inputs, name, value);
  }
  for (const [name, input] of Object.entries(template.inputFiles ?? {})) {
    const file = fetch(step, own(call.files, name), outer) ?? fetch(step, input.default, inner);
    if (file) record.inputFiles = withMember(record.inputFiles, name, file);
    else if (!input.optional) fail(`its input file ${name} was never made`);
  }
  const mutexes = [...(step.parent ? [] : (workflow.program.mutexes ?? [])), ...(template.mutexes ?? [])];
  if (mutexes.length > 0) record.mutexes = [...new Set(renderAll(mutexes, inner))];
  if (record.mutexes?.some((name) => name.length > LONGEST_MUTEX_NAME))
    fail(`the name of a mutex has more than ${LONGEST_MUTEX_NAME} characters`);
}

/** A graph's targets, and what they need: see `StepRecord.wanted`. */
export function wantedBy(step: Step, nowMs: number): string | undefined {
  const names = render(step.template.targets ?? "", ownScope(step, nowMs)).match(/\S+/g);
  if (!names) return undefined;
  const { slots, needs, calls, terms } = step.plan;
  burn(PRICES.look * (terms + calls.length));
  const targets = new Set(names.map((name) => slots.get(name) ?? fail(`its target ${name} is no step of its own`)));
  const needed = new Set(targets);
  for (const slot of needed) for (const need of needs[slot] as number[]) needed.add(need);
  return calls.map((_, slot) => (targets.has(slot) ? "T" : needed.has(slot) ? "+" : "-")).join("");
}

/** Of a step that did not succeed, it takes what there is. */
export function outputsOf(step: Step, nowMs: number): Pick<StepRecord, "result" | "outputs" | "outputFiles"> {
  const { record, template } = step;
  const fromRun = record.run?.outputs;
  const scope = ownScope(step, nowMs);
  const succeeded = record.outcome === "Succeeded";
  const found: Pick<StepRecord, "result" | "outputs" | "outputFiles"> = { result: fromRun?.result };
  if (record.kind === "loop" || (!succeeded && record.task === null)) return {};
  if (succeeded && template.run?.keepResult && fromRun?.result === undefined)
    fail(
      `its output could not be kept as a value, which is UTF-8 of at most ${formatSize(LIMITS.valueBytes)}; pass a file`,
    );
  for (const [name, { path, value, default: otherwise }] of Object.entries(template.outputs ?? {})) {
    const given =
      value === undefined
        ? own(fromRun?.values ?? record.outputs, name)
        : (otherwise === undefined && succeeded ? render : renderIfPresent)(value, scope);
    const text = given ?? (otherwise === undefined ? undefined : render(otherwise, scope));
    if (text !== undefined) found.outputs = withMember(found.outputs, name, text);
    else if (succeeded) fail(`it did not give its output ${name}${path ? `, the file ${path}` : ""}`);
  }
  for (const [name, { path, from, optional }] of Object.entries(template.outputFiles ?? {})) {
    const file = from === undefined ? own(fromRun?.files, name) : fetch(step, { from }, scope);
    if (file) found.outputFiles = withMember(found.outputFiles, name, file);
    else if (succeeded && !optional) fail(`it did not make its output ${name}${path ? `, the file ${path}` : ""}`);
  }
  return found;
}
