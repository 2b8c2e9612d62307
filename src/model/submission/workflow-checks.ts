import { fail, InputError } from "../base/refusal.ts";
import { checkCondition, formatInteger, hasTags, parseGoDuration } from "../expressions/text.ts";
import { jobSpecSchema } from "../job/spec.ts";
import type { ScheduleSpec } from "../schedule/spec.ts";
import { own, type Plan, planOf, WorkflowError } from "../workflow/graph.ts";
import type { Call, Loop, Template, WorkflowSpec } from "../workflow/spec.ts";
import { upstreamTest } from "../workflow/upstream.ts";
import {
  checkReferences,
  SCHEDULE_SHAPE,
  stepShape,
  templateShape,
  type ValueShape,
  workflowShape,
} from "./workflow-references.ts";

type Invocation = NonNullable<WorkflowSpec["onExit"]>;

interface Whole {
  spec: WorkflowSpec;
  isPartial: boolean;
  workflow: ValueShape;
  /** The inputs that a call must give each template. */
  required: Map<Template, { inputs: string[]; files: string[] }>;
}

const BODIES = ["run", "pause", "stages", "graph"] as const;
const NOT_IN_A_RUN = ["workflow", "schedule", "service", "after", "afterAny", "afterFailure", "startAt", "suspended"];

function inStep(name: string, line: number | undefined, check: () => void): void {
  try {
    check();
  } catch (error) {
    if (!(error instanceof InputError) || error instanceof WorkflowError) throw error;
    throw new WorkflowError(name, line, error.message);
  }
}

/** Text without tags can be read now. */
function checkFixed(texts: (string | undefined)[], read: (text: string) => unknown): void {
  for (const text of texts) if (text !== undefined && !hasTags(text)) read(text);
}

const wholeNumber = (text: string): unknown =>
  /^\s*-?\d{1,15}\s*$/.test(text) || fail(`"${text}" is not a whole number`);

function checkRun(run: Record<string, unknown>): void {
  const misplaced = NOT_IN_A_RUN.find((field) => run[field] !== undefined);
  if (misplaced) fail(`a step cannot have ${misplaced}`);
  for (const { code, path, message } of jobSpecSchema.safeParse(run).error?.issues ?? []) {
    const value = path.reduce<unknown>((part, key) => (part as Record<PropertyKey, unknown> | undefined)?.[key], run);
    // What a job may read of the blob store is settled when it is submitted.
    const isForLater = code === "invalid_format" || code === "too_big";
    if (isForLater && typeof value === "string" && hasTags(value) && path.at(-1) !== "blob") continue;
    fail(path.length > 0 ? `${path.join(".")}: ${message}` : message);
  }
}

function checkOutputs({ run, pause, outputs = {}, outputFiles = {} }: Template): void {
  for (const [name, { path, value, default: fallback }] of Object.entries(outputs)) {
    if (!run && path !== undefined) fail(`the output ${name} has a path, but no command runs here to write it`);
    if (!pause && (path ?? value ?? fallback) === undefined) fail(`the output ${name} comes from nowhere`);
  }
  for (const [name, { path, from }] of Object.entries(outputFiles)) {
    if ((run ? path : from) === undefined) fail(`the output file ${name} needs ${run ? "a path" : "from"}`);
  }
}

function checkLoop(loop: Loop): void {
  if ("items" in loop || "list" in loop) return;
  if ((loop.end === undefined) === (loop.count === undefined)) fail("a sequence needs either a count or an end");
  checkFixed([loop.start, loop.end, loop.count], wholeNumber);
  checkFixed([loop.format], (format) => formatInteger(format, 0));
}

function requiredBy(template: Template, { required }: Whole): { inputs: string[]; files: string[] } {
  const lacking = (inputs: Record<string, { default?: unknown; optional?: boolean }> = {}): string[] =>
    Object.entries(inputs).flatMap(([name, input]) => (input.default === undefined && !input.optional ? name : []));
  const names = required.get(template) ?? { inputs: lacking(template.inputs), files: lacking(template.inputFiles) };
  required.set(template, names);
  return names;
}

function checkInvocation(call: Invocation, scope: ValueShape, whole: Whole, given?: Record<string, string>): void {
  checkReferences([call.arguments, call.files, call.when], scope);
  if (call.when !== undefined) checkCondition(call.when);
  const template = own(whole.spec.templates, call.template);
  if (!template && !whole.isPartial) fail(`there is no template ${call.template}`);
  if (!template || (given && whole.isPartial)) return;
  const { inputs, files } = requiredBy(template, whole);
  const input = inputs.find((name) => (own(call.arguments, name) ?? own(given, name)) === undefined);
  if (input) fail(`it gives no value for ${call.template}'s parameter ${input}`);
  const file = files.find((name) => !own(call.files, name));
  if (file) fail(`it gives no file for ${call.template}'s artifact ${file}`);
}

/** `scope` with the steps of a plan, of which only those that `hasEnded` can be referred to. */
function withSteps(
  scope: Record<string, ValueShape>,
  plan: Plan,
  { spec }: Whole,
  hasEnded: (slot: number) => boolean,
): Record<string, ValueShape> {
  const steps: ValueShape = (name) => {
    const slot = plan.slots.get(name);
    if (slot === undefined) return `there is no step ${name}`;
    if (!hasEnded(slot)) return `${name} may not have ended by then; make this step come after it`;
    return stepShape(name, own(spec.templates, (plan.calls[slot] as Call).template));
  };
  return { ...scope, steps, tasks: steps };
}

function checkCalls(template: Template, plan: Plan, scope: Record<string, ValueShape>, whole: Whole): void {
  const isUpstream = upstreamTest(plan);
  for (const slot of template.graph ? plan.sorted : plan.calls.keys()) {
    const call = plan.calls[slot] as Call;
    const item = call.loop && { item: true as const };
    inStep(call.name, call.line, () => {
      if (call.depends && !template.graph) fail("only a graph's steps can depend on others");
      const before = withSteps(scope, plan, whole, (other) => isUpstream(other, slot));
      checkReferences(call.loop, before);
      if (call.loop) checkLoop(call.loop);
      checkInvocation(call, { ...before, ...item }, whole);
    });
    if (!call.onExit) continue;
    const after = { ...withSteps(scope, plan, whole, (other) => other === slot || isUpstream(other, slot)), ...item };
    inStep(`${call.name}.onExit`, call.onExit.line ?? call.line, () =>
      checkInvocation(call.onExit as Invocation, after, whole),
    );
  }
}

function checkTemplate(template: Template, whole: Whole): Plan | undefined {
  const { stages, graph, outputs, outputFiles, ...rest } = template;
  const { run, retry, pause, timeLimit, timeout, targets } = template;
  if (BODIES.filter((body) => template[body]).length !== 1) fail(`it must have exactly one of ${BODIES.join(", ")}`);
  if (!run && (timeLimit ?? timeout) !== undefined) fail("only a step that runs a command can have a time limit");
  const scope = templateShape(template, whole.workflow);
  checkReferences(rest, scope);
  if (run) checkRun(run);
  checkOutputs(template);
  const { duration, cap, maxDuration, factor } = retry?.backoff ?? {};
  checkFixed([timeLimit, timeout, pause?.duration, duration, cap, maxDuration], parseGoDuration);
  checkFixed([retry?.limit, factor], wholeNumber);
  if (retry?.when !== undefined) checkCondition(retry.when);

  const plan = stages || graph ? planOf(template) : undefined;
  checkReferences([outputs, outputFiles], plan ? withSteps(scope, plan, whole, () => true) : scope);
  if (plan) checkCalls(template, plan, scope, whole);
  checkFixed([targets], (names) => {
    for (const name of names.match(/\S+/g) ?? []) if (!plan?.slots.has(name)) fail(`its target ${name} is no step`);
  });
  return plan;
}

/** The calls that only a failure can keep from being made. */
function certainCalls({ calls, needs, sorted }: Plan): Call[] {
  const mayBeOmitted = new Set<number>();
  for (const slot of sorted) {
    const asksForMore = /[.!|]/.test(calls[slot]?.depends ?? "");
    if (asksForMore || needs[slot]?.some((need) => mayBeOmitted.has(need))) mayBeOmitted.add(slot);
  }
  return calls.filter(({ when, loop }, slot) => !when && !loop && !mayBeOmitted.has(slot));
}

/** Depth first, on a stack of its own, since templates may be chained deeper than JavaScript's goes. */
function refuseEndlessRecursion(certain: Map<string, Call[]>): void {
  for (const start of certain.keys()) {
    const [stack, open] = [[start], new Set([start])];
    while (stack.length > 0) {
      const call = certain.get(stack.at(-1) as string)?.pop();
      if (!call) open.delete(stack.pop() as string);
      else if (open.has(call.template)) {
        throw new WorkflowError(call.name, call.line, `it calls ${call.template} again without end; give it a when`);
      } else {
        stack.push(call.template);
        open.add(call.template);
      }
    }
  }
}

/**
 * Throws a WorkflowError for what would go wrong on every run. A workflow `isPartial` if it has yet to be given some
 * of its parameters and templates, as a stored template has.
 */
export function checkWorkflow(spec: WorkflowSpec, isPartial = false): void {
  const whole: Whole = { spec, isPartial, workflow: workflowShape(spec, isPartial), required: new Map() };
  const { entry, onExit } = spec;
  const scope = { workflow: whole.workflow };
  inStep(entry.template, entry.line, () => {
    checkReferences(spec.mutexes, scope);
    checkInvocation(entry, scope, whole, spec.parameters ?? {});
  });
  if (onExit)
    inStep(onExit.name ?? "onExit", onExit.line, () => checkInvocation(onExit, scope, whole, spec.parameters ?? {}));
  const certain = new Map<string, Call[]>();
  for (const [name, template] of Object.entries(spec.templates)) {
    inStep(name, template.line, () => {
      const plan = checkTemplate(template, whole);
      if (plan) certain.set(name, certainCalls(plan));
    });
  }
  refuseEndlessRecursion(certain);
}

export function checkScheduleConditions({ when = "", until = "" }: ScheduleSpec): void {
  checkReferences([when, until], SCHEDULE_SHAPE);
  for (const condition of [when, until]) checkCondition(condition);
}
