import { tagsIn } from "../../model/expressions/tags.ts";
import { type JobSpec, jobSpecSchema } from "../../model/job/spec.ts";
import { checkWholeJob } from "../../model/submission/whole-job-check.ts";
import { checkWorkflow } from "../../model/submission/workflow-checks.ts";
import { WorkflowError } from "../../model/workflow/graph.ts";
import type { Template, WorkflowSpec } from "../../model/workflow/spec.ts";
import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { nearest } from "../syntax/nearest.ts";
import { validate } from "../syntax/table.ts";

/** The checks of a workflow and its parameters, which Berth's format and Argo's share. */

const STEP_NAME = /^\w[\w-]{0,127}$/;

export function stepName(field: Field): string {
  return STEP_NAME.test(field.text()) ? field.text() : field.fail("a step's name is letters, digits, _ and -");
}

export interface Parameter {
  at: Field;
  value?: string;
  choices?: string[];
}

/** The values of a workflow's parameters, with `--param` over the file's. */
export function resolveParameters(
  declared: Map<string, Parameter>,
  whole: Field,
  context: ReadContext,
): Record<string, string> {
  const given = new Map(Object.entries(context.params ?? {}));
  for (const name of given.keys()) {
    if (declared.has(name)) continue;
    const advice = declared.size > 0 ? `; the nearest known one is "${nearest(name, [...declared.keys()])}"` : "";
    whole.unnamed().fail(`--param ${name}: the workflow has no such parameter${advice}`);
  }
  const settled = [...declared].map(([name, { at, value: own, choices }]) => {
    const value = given.get(name) ?? own;
    if (value === undefined)
      cannotRun(at.unnamed(), context, `the parameter ${name} has no value; give --param ${name}=VALUE`);
    else if (choices && !choices.includes(value))
      at.unnamed().fail(`the parameter ${name} must be one of ${choices.join(", ")}`);
    return [name, value ?? ""];
  });
  return Object.fromEntries(settled);
}

/** Output that is kept as a value goes through the core, so only what may be referred to is. */
function keepResults(templates: Record<string, Template>): void {
  for (const template of Object.values(templates)) {
    const calls = template.graph ?? template.stages?.flat();
    if (!calls) continue;
    const wanted = new Set<string | undefined>();
    for (const { paths } of tagsIn(template)) {
      for (const [root, step, outputs = "outputs", result = "result"] of paths) {
        if ((root === "steps" || root === "tasks") && outputs === "outputs" && result === "result") wanted.add(step);
      }
    }
    for (const call of calls) {
      const run = templates[call.template]?.run;
      if (run && (wanted.has(call.name) || wanted.has(undefined))) run.keepResult = true;
    }
  }
}

/** Checks a workflow against the model's rules, and shows a fault at its step's line. See checkWorkflow for `isPartial`. */
export function finishWorkflow(job: JobSpec, workflow: WorkflowSpec, whole: Field, isPartial = false): JobSpec {
  return whole.withLocation(() => {
    try {
      checkWorkflow(workflow, isPartial);
      keepResults(workflow.templates);
      const spec = validate(jobSpecSchema, { ...job, workflow }, whole);
      if (!isPartial) checkWholeJob(spec);
      return spec;
    } catch (error) {
      if (error instanceof WorkflowError) whole.atLine(error.line).fail(`step ${error.step}: ${error.problem}`);
      throw error;
    }
  });
}
