import { spend } from "../../../model/expressions/budget.ts";
import { Lazy } from "../../../model/expressions/text.ts";
import { publicName } from "../../../model/records/workflow.ts";
import { dateOf } from "../../../model/wire/record-views.ts";
import { own } from "../../../model/workflow/graph.ts";
import { fileToken, type Step, type Workflow } from "./workflow.ts";

/** What a workflow's text can refer to. Nothing is worked out until it is asked for. */

const MOST_FAILURES_LISTED = 1000;

type Members = Record<string, () => unknown>;

function lazy(members: Members): Lazy {
  return new Lazy((name) => own(members, name)?.());
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Argo keeps a list of values as strings unless all of them are JSON maps or lists. */
function listOf(values: string[]): string {
  const structured = values.every((value) => /^\s*[[{]/.test(value) && parsed(value) !== undefined);
  return structured ? `[${values.join(",")}]` : JSON.stringify(values);
}

/** What a loop's turns gave, as JSON lists. */
function gatheredOutputs(loop: Step): Lazy {
  const gather = (key: string, list: (turns: Step["record"][]) => string): string => {
    const turns = (): Step["record"][] =>
      loop.children.map(({ record }) => record).filter(({ outcome }) => outcome === "Succeeded");
    loop.gathered ??= new Map();
    const text = loop.gathered.get(key) ?? list(turns());
    loop.gathered.set(key, text);
    return text;
  };
  const asJson = ({ result = "" }): string => (parsed(result) === undefined ? JSON.stringify(result) : result);
  const parameter = (name: string): string | undefined =>
    own(loop.template.outputs, name) &&
    gather(`.${name}`, (turns) => listOf(turns.flatMap(({ outputs }) => own(outputs, name) ?? [])));
  return lazy({
    result: () => gather("result", (turns) => `[${turns.map(asJson).join(",")}]`),
    parameters: () =>
      new Lazy(parameter, () => gather("all", (turns) => JSON.stringify(turns.map(({ outputs = {} }) => outputs)))),
  });
}

function outputsOf(step: Step): Lazy {
  const { record, template } = step;
  if (record.kind === "loop") return gatheredOutputs(step);
  const parameter = (name: string): string | undefined =>
    own(record.outputs, name) ?? own(template.outputs, name)?.default;
  return lazy({
    result: () => record.result,
    parameters: () =>
      new Lazy(
        parameter,
        () => JSON.stringify(record.outputs ?? {}),
        () => Object.keys(template.outputs ?? {}).filter((name) => parameter(name) !== undefined),
      ),
    artifacts: () => new Lazy((name) => fileToken(step, "outputFiles", name)),
  });
}

function idOf({ workflow, record }: Step): string {
  return `${nameOf(workflow)}-${record.number}`;
}

function nameOf({ job, program }: Workflow): string {
  return program.uniqueName ? `${job.record.name}-${job.record.id}` : job.record.name;
}

function statusOf({ record }: Step): string {
  return record.outcome === "Cancelled" ? "Failed" : (record.outcome ?? "Running");
}

function stepScope(step: Step | undefined): Lazy | undefined {
  if (!step?.record.outcome) return undefined;
  const { record } = step;
  return lazy({
    id: () => idOf(step),
    status: () => statusOf(step),
    exitCode: () => record.run?.exitCode?.toString(),
    startedAt: () => dateOf(record.startedAtMs),
    finishedAt: () => dateOf(record.endedAtMs),
    outputs: () => outputsOf(step),
  });
}

function failuresOf({ steps }: Workflow): string {
  spend(steps.length / 4);
  const failed = steps.filter((step) => step.failed && !step.record.superseded).slice(0, MOST_FAILURES_LISTED);
  return JSON.stringify(
    failed.map((step) => ({
      displayName: step.record.name,
      message: step.record.message ?? "",
      templateName: step.call.template,
      phase: step.record.outcome,
      podName: idOf(step),
      finishedAt: dateOf(step.record.endedAtMs),
    })),
  );
}

function workflowScope(workflow: Workflow, nowMs: number): Lazy {
  const { job, program, record, globals } = workflow;
  const { id, user, priority, submittedAtMs } = job.record;
  return lazy({
    name: () => nameOf(workflow),
    namespace: () => user,
    uid: () => `${id}`,
    parameters: () => parametersOf(program.parameters),
    labels: () => program.labels ?? {},
    annotations: () => program.annotations ?? {},
    creationTimestamp: () => dateOf(submittedAtMs),
    scheduledTime: () => dateOf(record.scheduledAtMs),
    duration: () => ((nowMs - submittedAtMs) / 1000).toFixed(6),
    priority: () => `${priority}`,
    status: () => statusOf(workflow.entry),
    failures: () => failuresOf(workflow),
    outputs: () =>
      lazy({
        parameters: () => new Lazy((name) => globals.outputs.get(name)),
        artifacts: () => new Lazy((name) => globals.files.get(name)),
      }),
  });
}

/** As in Argo, they are a map to an expression, and a list of names and values as text. */
function parametersOf(values: Record<string, string> = {}): Lazy {
  return new Lazy(
    (name) => own(values, name),
    () => JSON.stringify(Object.entries(values).map(([name, value]) => ({ name, value }))),
    () => Object.keys(values),
  );
}

/** What a template's own text sees. `sibling` is a step that has not ended, but whose exit handler may refer to it. */
function membersOf(workflow: Workflow, step: Step | null, nowMs: number, sibling?: Step): Members {
  const members: Members = { now: () => dateOf(nowMs), workflow: () => workflowScope(workflow, nowMs) };
  if (!step) return members;
  const { record, template, children } = step;
  const child = (name: string): Step | undefined =>
    name === sibling?.call.name ? sibling : children[step.plan.slots.get(name) ?? -1];
  const steps = (): Lazy => new Lazy((name) => stepScope(child(name)));
  const file = (name: string): Lazy | undefined => {
    const token = fileToken(step, "inputFiles", name);
    return token
      ? new Lazy(
          (key) => own(own(template.inputFiles, name), key),
          () => token,
        )
      : undefined;
  };
  return {
    ...members,
    steps,
    tasks: steps,
    inputs: () =>
      lazy({
        parameters: () => parametersOf(record.inputs),
        artifacts: () => new Lazy(file),
      }),
    outputs: () => ({ parameters: template.outputs ?? {}, artifacts: template.outputFiles ?? {} }),
    retries: () => `${record.retries}`,
    pod: () => ({ name: record.retries > 0 ? `${idOf(step)}-${record.retries}` : idOf(step) }),
    node: () => ({ name: `${nameOf(workflow)}.${publicName(record)}` }),
    lastRetry: () => record.lastTry ?? { exitCode: "0", status: "", duration: "0", message: "" },
  };
}

export function ownScope(step: Step, nowMs: number): Lazy {
  return lazy(membersOf(step.workflow, step, nowMs));
}

/** What the text of a step's call sees. */
export function callScope(step: Step, nowMs: number): Lazy {
  const subject = step.isHandler ? (step.parent as Step) : step;
  const item = (): unknown => subject.parent?.record.items?.[subject.record.slot ?? -1];
  return lazy({ ...membersOf(step.workflow, step.caller, nowMs, subject), item });
}
