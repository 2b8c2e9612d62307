import { counted } from "../../model/base/words.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { gangSize } from "../../model/submission/job-checks.ts";
import type { Call, Loop, Template, WorkflowSpec } from "../../model/workflow/spec.ts";
import { commandLine, joined, shorten } from "../../wording/values.ts";
import { describeNeeds, durationOf, type Row } from "./phrases.ts";

const MOST_STEPS = 200;
const WIDEST = 80;

export function oneLine(text: string): string {
  return shorten(text.trim().replace(/\s+/g, " "), WIDEST) ?? "";
}

/** An expression without what the readers put around it. */
function asWritten(text: string): string {
  return text
    .replace(/^\{\{=asBool\((.*)\) \}\}$/s, "$1")
    .replace(/\{\{=(.*?) \}\}/gs, "{{$1}}")
    .replace(/workflow\.parameters\['([\w-]+)'\]/g, "params.$1")
    .replace(/\b(steps\['[\w-]+'\])\.outputs\.result\b/g, "$1.result")
    .replace(/\b(steps|outputs)(?:\.parameters)?\['([\w-]+)'\]/g, "$1.$2");
}

function describeLoop(loop: Loop): string {
  if ("items" in loop) return `for each of ${counted(loop.items.length, "item")}`;
  if ("list" in loop) return `for each of ${oneLine(asWritten(loop.list))}`;
  return loop.end === undefined ? `${loop.count} times` : `for ${loop.start ?? 0} to ${loop.end}`;
}

/** With the call's arguments in place of the template's inputs. */
function describeRun(run: JobSpec, { arguments: given = {} }: Partial<Call>): string {
  const filled = (text: string): string =>
    text.replace(/\{\{\s*inputs\.parameters\.([\w-]+)\s*\}\}/g, (tag, name) =>
      Object.hasOwn(given, name) ? (given[name] as string) : tag,
    );
  const shown = (word: string): string =>
    asWritten(filled(word.replace(/(?:\$\{|\{\$)(WORKFLOW_VALUE_\d+)\}/g, (all, name) => run.env?.[name] ?? all)));
  const [needs, nodes] = [describeNeeds(run.groups?.[0] ?? run), gangSize(run)];
  return joined([
    run.command ? oneLine(commandLine(run.command.map(shown))) : "the image's own command",
    run.script !== undefined && "with a script",
    run.container && `in ${filled(run.container.image)}`,
    needs !== describeNeeds({}) && needs,
    nodes !== null && `on ${counted(nodes, "node")}`,
    run.timeLimitMs && `limited to ${durationOf(run.timeLimitMs)}`,
    run.reservation && `in the reservation ${run.reservation}`,
    run.queue && `in the queue ${run.queue}`,
    run.app && `in the application ${run.app}`,
    run.verify && `verified by ${run.verify} nodes`,
  ]);
}

function describeTemplate(template: Template, call: Partial<Call>): string[] {
  const { run, pause, retry, timeLimit, timeout, parallelism, mutexes = [], targets } = template;
  const outputs = Object.keys({ ...template.outputs, ...template.outputFiles });
  return [
    run && describeRun(run as JobSpec, call),
    pause && (pause.duration ? `waits ${pause.duration}` : "waits to be resumed"),
    retry && (retry.limit === undefined ? "retried without end" : `retried up to ${retry.limit} times`),
    (timeLimit ?? timeout) && `limited to ${timeLimit ?? timeout}`,
    parallelism && `${parallelism} at a time`,
    targets && `only as far as ${targets}`,
    mutexes.length > 0 && `holds ${mutexes.join(", ")}`,
    outputs.length > 0 && `gives ${outputs.join(", ")}`,
  ].filter((part) => typeof part === "string");
}

function callsOf({ stages = [], graph }: Template): Call[] {
  const after = (stage: number): string | undefined =>
    stages[stage - 1]
      ?.slice(0, 20)
      .map(({ name }) => name)
      .join(" && ");
  return graph ?? stages.flatMap((calls, stage) => calls.map((call) => ({ ...call, depends: after(stage) })));
}

/** Each call on a line, with its template's calls indented below it the first time that template is met. */
function* linesOf(
  call: Call,
  depth: number,
  { templates }: Pick<WorkflowSpec, "templates">,
  shown: Set<Template>,
): Generator<string> {
  const template = Object.hasOwn(templates, call.template) ? templates[call.template] : undefined;
  const calls = template && !shown.has(template) ? callsOf(template) : [];
  const facts = [
    call.depends && `after ${oneLine(call.depends)}`,
    call.loop && describeLoop(call.loop),
    call.when && `when ${oneLine(asWritten(call.when))}`,
    calls.length === 0 && !template?.run && !template?.pause && `calls ${call.template}`,
    ...(template ? describeTemplate(template, call) : []),
    call.continueOn?.length && "may fail",
  ];
  yield `${"  ".repeat(depth)}${joined([call.name, joined(facts, "; ")], ": ")}`;
  if (template) shown.add(template);
  for (const inner of calls) yield* linesOf(inner, depth + 1, { templates }, shown);
  if (call.onExit)
    yield* linesOf({ ...call.onExit, name: call.onExit.name ?? "on exit" }, depth + 1, { templates }, shown);
}

export function workflowRows(workflow: WorkflowSpec): Row[] {
  const { entry, onExit, parameters = {} } = workflow;
  const steps: Row[] = [];
  for (const line of linesOf({ ...entry, name: entry.template, onExit }, 0, workflow, new Set())) {
    if (steps.push([steps.length === 0 ? "steps" : "", steps.length < MOST_STEPS ? line : "…"]) > MOST_STEPS) break;
  }
  const values = Object.entries(parameters).map(([name, value]) => `${name}=${oneLine(value)}`);
  return [
    ["parameters", values.join(",")],
    ...steps,
    ["at a time", workflow.parallelism],
    ["deadline", durationOf(workflow.deadlineMs)],
    ["holds", workflow.mutexes?.join(", ")],
  ];
}
