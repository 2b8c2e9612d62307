import type { Call, Template, WorkflowSpec } from "../../model/workflow/spec.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, readFields, type Table, textFields } from "../syntax/table.ts";
import { stepName } from "../workflow/finish.ts";
import { texts } from "./fields.ts";
import { readExpression } from "./text.ts";
import { ARGUMENT_FIELDS } from "./values.ts";

/** Steps, tasks and exit handlers. */

export type Handler = NonNullable<WorkflowSpec["onExit"]>;

/** Each gives the name under which the workflow will have that template. */
export interface Callees {
  named(name: Field, step?: string): string;
  referenced(reference: Field, step?: string): string;
  /** With the arguments through which it gets what it uses of its caller's scope. */
  inline(template: Field, step: string): Pick<Call, "template" | "arguments">;
}

function invocationFields(callees: Callees, step?: string): Table<Handler> {
  return {
    template: (field) => ({ template: callees.named(field, step) }),
    templateRef: (field) => ({ template: callees.referenced(field, step) }),
    arguments: (field) => readFields(field, ARGUMENT_FIELDS),
  };
}

function readExitHook(hook: Field, callees: Callees): Handler {
  const { template, ...rest } = readFields<Handler>(hook, {
    ...invocationFields(callees),
    expression: (field) => ({ when: readExpression(field) }),
  });
  return { ...rest, template: template ?? hook.fail("needs a template or a templateRef"), line: hook.line };
}

/** A workflow and a step both have these. */
export function exitFields(callees: Callees): Table<{ onExit: Handler }> {
  return {
    onExit: (field) => ({ onExit: { template: callees.named(field), line: field.line } }),
    hooks: (hooks) => {
      const other = hooks.entries().find(({ name }) => name !== "exit");
      other?.fail("not supported: lifecycle hooks other than exit");
      const exit = hooks.given("exit");
      return { onExit: exit && readExitHook(exit, callees) };
    },
  };
}

function readContinueOn(whole: Field): Call["continueOn"] {
  const { Failed, Error: errored } = readFields<{ Failed: boolean; Error: boolean }>(whole, {
    failed: (field) => ({ Failed: field.boolean() }),
    error: (field) => ({ Error: field.boolean() }),
  });
  return [...(Failed ? ["Failed" as const] : []), ...(errored ? ["Error" as const] : [])];
}

const STEP_FIELDS: Table<Call> = {
  ...accepted("name inline"),
  when: (field) => ({ when: field.text() }),
  withItems: (field) => (field.items().length > 0 ? { loop: { items: field.items().map((item) => item.json()) } } : {}),
  withParam: (field) => ({ loop: { list: field.text() } }),
  withSequence: (field) => ({ loop: { ...readFields(field, textFields("start", "end", "count", "format")) } }),
  continueOn: (field) => ({ continueOn: readContinueOn(field) }),
};

const TASK_FIELDS: Table<Call> = {
  ...STEP_FIELDS,
  depends: (field) => ({ depends: field.text() }),
  dependencies: (field) => ({ depends: texts(field).join(" && ") }),
};

function readCall(whole: Field, own: Table<Call>, callees: Callees): Call {
  const [name, inline] = [stepName(whole.required("name")), whole.given("inline")];
  return whole.withSubject(`step ${name}`, () => {
    const call = readFields<Call>(whole, { ...own, ...invocationFields(callees, name), ...exitFields(callees) });
    if (!inline === !call.template) whole.unnamed().fail("it needs one of template, templateRef and inline");
    const callee = inline ? callees.inline(inline, name) : { template: call.template as string };
    const given = callee.arguments && { arguments: { ...call.arguments, ...callee.arguments } };
    return { name, ...call, template: callee.template, ...given, line: whole.line };
  });
}

export function readSteps(groups: Field, callees: Callees): Call[][] {
  return groups.items().map((group) => {
    if (group.kind === "map") group.fail('each entry is a list of steps that run together: write "- - name: …"');
    return group.items().map((step) => readCall(step, STEP_FIELDS, callees));
  });
}

export function readDag(dag: Field, callees: Callees): Pick<Template, "graph" | "targets"> {
  const tasks = dag.required("tasks").items();
  if (tasks.some((task) => task.given("depends"))) {
    for (const task of tasks) {
      const other = task.given("dependencies") ?? task.given("continueOn");
      other?.fail("cannot stand in a DAG that uses depends; say it with depends, as in a || a.Failed");
    }
  }
  return readFields<Template>(dag, {
    tasks: () => ({ graph: tasks.map((task) => readCall(task, TASK_FIELDS, callees)) }),
    target: (field) => ({ targets: field.text() }),
    // Whichever it says, Argo lets the branches that do not depend on a failure go on.
    failFast: (field) => void field.boolean(),
  });
}
