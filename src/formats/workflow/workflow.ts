import { tagsIn } from "../../model/expressions/tags.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import type { Call, Template, WorkflowSpec } from "../../model/workflow/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, each, readFields, type Table } from "../syntax/table.ts";
import { ENVIRONMENT_FIELDS } from "../task/environment.ts";
import { type LocalFile, readLocalFiles } from "../task/files.ts";
import { readEnv, withVariables } from "../task/interpolation.ts";
import { type JobDraft, jobFields, nameAfterFile } from "../task/job.ts";
import { withArchAsLabel } from "../task/resources.ts";
import { BATCH_FIELDS } from "../task/task.ts";
import { seconds } from "../task/values.ts";
import { finishWorkflow, resolveParameters } from "./finish.ts";
import { ValueMarkers } from "./references.ts";
import { readStep, type Step, type StepContext, withMarkers } from "./step.ts";

type Draft = JobDraft & Pick<WorkflowSpec, "parallelism" | "deadlineMs">;

/** No step can have this name. */
const ENTRY = "all steps";
const ENVIRONMENT_NAMES = ["shell", ...Object.keys(ENVIRONMENT_FIELDS)];

function workflowFields(context: ReadContext): Table<Draft> {
  return {
    ...jobFields(context),
    ...BATCH_FIELDS,
    ...accepted(`${ENVIRONMENT_NAMES.join(" ")} env params steps finally`),
    ...each("command commands entrypoint", (field) => field.fail("this belongs in a step")),
    max_parallel: (field) => ({ parallelism: field.integer() }),
    max_duration: (field) => (field.asBoolean() === undefined ? { deadlineMs: field.parse(seconds) } : {}),
  };
}

/** The variables that hold values of the workflow go to each step. The others are the job's, which flags can change. */
function splitEnv(
  whole: Field,
  markers: ValueMarkers,
  context: ReadContext,
): [fixed: StepContext["env"], varying: StepContext["env"]] {
  const field = whole.given("env")?.rewritten((text, at) => withMarkers(text, at, markers));
  const { env = {}, secretEnv = {} } = field ? readEnv(field, context) : {};
  const part = <T>(all: Record<string, T>, varies: boolean): Record<string, T> | undefined => {
    const some = Object.entries(all).filter(([, value]) => markers.areIn(value) === varies);
    return some.length > 0 ? Object.fromEntries(some) : undefined;
  };
  return [
    { env: part(env, false), secretEnv: part(secretEnv, false) },
    { env: part(env, true), secretEnv: part(secretEnv, true) },
  ];
}

/** An output is a value where an expression uses it, and a file where `inputs` or nothing does. */
function addOutputs(steps: Step[]): void {
  const used = new Set<string>();
  for (const { paths } of tagsIn(steps.map(({ call }) => call))) {
    for (const [root, step, , kind, name = "*"] of paths) if (root === "steps") used.add(`${step} ${kind} ${name}`);
  }
  for (const { call, template, outputPaths } of steps) {
    for (const [name, path] of Object.entries(outputPaths)) {
      const isValue = used.has(`${call.name} parameters ${name}`) || used.has(`${call.name} parameters *`);
      if (isValue) template.outputs = { ...template.outputs, [name]: { path } };
      if (!isValue || used.has(`${call.name} artifacts ${name}`))
        template.outputFiles = { ...template.outputFiles, [name]: { path } };
    }
  }
}

/** Steps that do the same share a template, which keeps a large graph small. */
function asCalls(steps: Step[], templates: Record<string, Template>, localFiles: LocalFile[]): Call[] {
  const names = new Map<string, string>();
  return steps.map(({ call, template, localFiles: own }) => {
    const key = JSON.stringify([template, own]);
    if (!names.has(key)) {
      const name = call.name in templates ? `${call.name} (line ${call.line})` : call.name;
      names.set(key, name);
      templates[name] = { ...template, line: call.line };
      for (const file of own) localFiles.push({ ...file, template: name });
    }
    return { ...call, template: names.get(key) as string };
  });
}

/** A list or a mapping is its JSON, which `for_each` and `fromJSON` read. */
function readDefault(field: Field, context: ReadContext): string {
  return field.kind === "scalar" ? withVariables(field, context) : JSON.stringify(field.json());
}

function readFinally(field: Field, common: StepContext): Step {
  for (const name of ["name", "needs", "for_each", "inputs"]) field.child(name)?.fail("finally cannot have this");
  return readStep(field, common, "finally");
}

/** Reads `type: workflow`. */
export function readWorkflow(whole: Field, context: ReadContext): { spec: JobSpec; localFiles: LocalFile[] } {
  const { parallelism, deadlineMs, shm, ...draft } = readFields(whole, workflowFields(context));
  shm?.fail("give it in each step that needs it");
  const markers = new ValueMarkers(whole, context.env);
  const [fixed, env] = splitEnv(whole, markers, context);
  const environmentFields = whole.keeping((name) => ENVIRONMENT_NAMES.includes(name));
  const common = { context, markers, env, environmentFields };
  const [list, last] = [whole.required("steps"), whole.given("finally")];
  if (list.kind !== "list" || list.items().length === 0)
    list.fail('expected a list of steps, each starting with "- name:"');
  const steps = [...list.items().map((step) => readStep(step, common)), ...(last ? [readFinally(last, common)] : [])];
  addOutputs(steps);

  const [templates, localFiles] = [{} as Record<string, Template>, readLocalFiles(whole, context)];
  const graph = asCalls(steps, templates, localFiles);
  const onExit = last && graph.pop();
  templates[ENTRY] = { graph, line: list.line };
  const declared = (whole.given("params")?.entries() ?? []).map(
    (at) => [at.name, { at, value: at.kind === "empty" ? undefined : readDefault(at, context) }] as const,
  );
  const parameters = resolveParameters(new Map(declared), whole, context);
  const workflow = { entry: { template: ENTRY }, onExit, templates, parameters, parallelism, deadlineMs };
  const job = { name: nameAfterFile(context), ...withArchAsLabel(draft, whole), ...fixed } as JobSpec;
  return { spec: finishWorkflow(job, workflow, whole), localFiles };
}
