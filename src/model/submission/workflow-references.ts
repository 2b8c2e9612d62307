import { InputError } from "../base/refusal.ts";
import { about, tagsIn } from "../expressions/tags.ts";
import { own } from "../workflow/graph.ts";
import type { Template, WorkflowSpec } from "../workflow/spec.ts";
import { isArray } from "./job-checks.ts";

/** What references can name, by where they stand. It mirrors the scopes that the engine gives. */

/** `true`: whatever follows is right. A string: why the name is wrong here. A function: its members. */
export type ValueShape =
  true | string | ((key: string) => ValueShape | undefined) | { [key: string]: ValueShape | undefined };

const leaves = (names: string): Record<string, ValueShape> =>
  Object.fromEntries(names.split(" ").map((name) => [name, {}]));

function declared<T>(
  record: Record<string, T> | undefined,
  what: string,
  shapeOf: (found: T) => ValueShape = () => ({}),
): ValueShape {
  return (key) => {
    const found = own(record, key);
    return found === undefined ? `${what} ${key}` : shapeOf(found);
  };
}

const withPath = ({ path }: { path?: string }): ValueShape => ({ path: path === undefined ? "it has no path" : {} });

export const SCHEDULE_SHAPE: ValueShape = {
  cronworkflow: { ...leaves("name namespace succeeded failed"), lastScheduledTime: true },
};

/** With `isPartial`, some of the parameters and templates are yet to be given. */
export function workflowShape(spec: WorkflowSpec, isPartial: boolean): ValueShape {
  const unlessPartial = (record: Record<string, unknown> | undefined, what: string): ValueShape =>
    isPartial || declared({ json: true, ...record }, `the workflow has no ${what}`);
  const globals = (kind: "outputs" | "outputFiles"): Record<string, true> => {
    const all = Object.values(spec.templates).flatMap((template) => Object.values(template[kind] ?? {}));
    return Object.fromEntries(all.flatMap(({ global }) => (global ? [[global, true]] : [])));
  };
  return {
    ...leaves("name namespace uid duration priority status failures"),
    creationTimestamp: true,
    scheduledTime: true,
    parameters: unlessPartial(spec.parameters, "parameter"),
    labels: unlessPartial(spec.labels, "label"),
    annotations: unlessPartial(spec.annotations, "annotation"),
    outputs: {
      parameters: unlessPartial(globals("outputs"), "global parameter"),
      artifacts: unlessPartial(globals("outputFiles"), "global artifact"),
    },
  };
}

/** What a template's own text sees. */
export function templateShape(template: Template, workflow: ValueShape): Record<string, ValueShape> {
  const noSteps = "only a step's own fields, and a template's outputs, can refer to steps; pass it as an argument";
  return {
    workflow,
    inputs: {
      parameters: declared(template.inputs, "the template has no input parameter"),
      artifacts: declared(template.inputFiles, "the template has no input artifact", withPath),
    },
    outputs: {
      parameters: declared(template.outputs, "the template has no output parameter", withPath),
      artifacts: declared(template.outputFiles, "the template has no output artifact", withPath),
    },
    pod: leaves("name"),
    node: leaves("name"),
    retries: {},
    lastRetry: template.retry ? leaves("exitCode status duration message") : "the template is never retried",
    item: "there is no loop here",
    steps: noSteps,
    tasks: noSteps,
  };
}

/** What others see of a step that calls this template. */
export function stepShape(name: string, template: Template | undefined): ValueShape {
  return {
    ...leaves("id status exitCode"),
    startedAt: true,
    finishedAt: true,
    outputs: !template || outputsShape(name, template),
  };
}

function outputsShape(name: string, { run, outputs, outputFiles }: Template): ValueShape {
  if (run && isArray(run))
    return `${name} is an array, whose tasks' results and outputs are not gathered; make it a loop, with for_each`;
  return {
    result: run ? {} : `${name} runs no command of its own, so it has no result`,
    parameters: declared(outputs, `${name} has no output`),
    artifacts: declared(outputFiles, `${name} has no output file`),
  };
}

function problemWith(path: string[], scope: ValueShape): string | undefined {
  let shape = scope;
  for (const [at, key] of path.entries()) {
    if (shape === true) return undefined;
    const owner = shape;
    const member = (name: string): ValueShape | undefined =>
      typeof owner === "function" ? owner(name) : own(owner as Record<string, ValueShape>, name);
    const next = member(key) ?? `there is no ${path.slice(0, at + 1).join(".")}`;
    if (typeof next !== "string") shape = next;
    // A label's name has dots of its own.
    else return typeof (member(path.slice(at).join(".")) ?? next) === "string" ? next : undefined;
  }
  return undefined;
}

/** Throws for a bad expression in any of `value`'s strings, or a name that `scope` does not have. */
export function checkReferences(value: unknown, scope: ValueShape): void {
  for (const { source, paths } of tagsIn(value)) {
    about(source, () => {
      for (const path of paths) {
        const problem = problemWith(path, scope);
        if (problem) throw new InputError(problem);
      }
    });
  }
}
