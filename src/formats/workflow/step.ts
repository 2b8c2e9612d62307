import { escapeTags, mapTexts } from "../../model/expressions/tags.ts";
import { hasPlaceholder, shellScript } from "../../model/job/placeholders.ts";
import { withDefaults } from "../../model/job/program.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { isArray } from "../../model/submission/job-checks.ts";
import type { Call, Loop, Template } from "../../model/workflow/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { readListed, type Table } from "../syntax/table.ts";
import { type LocalFile, readLocalFiles } from "../task/files.ts";
import { readTask } from "../task/task.ts";
import { seconds } from "../task/values.ts";
import { stepName } from "./finish.ts";
import { readCondition, readExpression, replaceReferences, type ValueMarkers } from "./references.ts";
import { throughVariables } from "./shell.ts";

export interface Step {
  call: Omit<Call, "template">;
  template: Template;
  /** By name. Whether each is brought back as a value or as a file depends on how the other steps use it. */
  outputPaths: Record<string, string>;
  localFiles: LocalFile[];
}

/** What a workflow gives each of its steps. */
export interface StepContext {
  context: ReadContext;
  markers: ValueMarkers;
  /** The fields that mean something only together with a step's command. */
  environmentFields: Field;
  /** The variables that hold values of the workflow. */
  env: Pick<JobSpec, "env" | "secretEnv">;
}

const TAKE_VALUES = ["command", "env", "image", "on", "output", "download", "items"];
const WORKFLOWS_OWN = ["type", "schedule", "after", "after_any", "start"];
const OUTPUT_NAME = /^\w[\w-]{0,127}$/;

function readNeeds(field: Field): string {
  const names = field.names();
  return names.map((name) => (names.length > 1 && /[|]/.test(name) ? `(${name})` : name)).join(" && ");
}

/** For text in which a task has no references of its own, so that nothing else undoes the escape. */
function plainWithMarkers(text: string, at: Field, markers: ValueMarkers): string {
  return withMarkers(text, at, markers).replace(
    /\$(\$\{\{)|\$\{\{/g,
    (_, escaped?: string) => escaped ?? at.fail("only the workflow's own values can stand here"),
  );
}

function readLoop(field: Field, markers: ValueMarkers): Loop {
  if (field.kind === "scalar") return { list: readExpression(field) };
  if (field.kind === "map") field.fail("expected a list, or an expression that gives one");
  const items = mapTexts(field.json() as unknown[], (text) => plainWithMarkers(text, field, markers));
  return { items: markers.restore(items, (tag) => tag) };
}

function orderFields(markers: ValueMarkers): Table<Call> {
  return {
    needs: (field) => ({ depends: readNeeds(field) }),
    when: (field) => ({ when: readCondition(field) }),
    for_each: (field) => ({ loop: readLoop(field, markers) }),
  };
}

const STEP_NAMES = ["name", "needs", "when", "for_each", "wait", "inputs", "outputs"];

function readOutputs<T>(field: Field | undefined, read: (output: Field) => T): Record<string, T> {
  const named = (output: Field): T =>
    OUTPUT_NAME.test(output.name) && !(output.name in Object.prototype)
      ? read(output)
      : output.fail("an output's name is letters, digits, _ and -");
  return field?.record(named) ?? {};
}

function readPause(whole: Field, wait: Field): Template {
  for (const field of whole.entries()) {
    if (field.name === "inputs" || !STEP_NAMES.includes(field.name))
      field.fail("a step that waits runs nothing; make this another step");
  }
  const duration = wait.text().trim() === "resume" ? undefined : `${wait.parse(seconds)}ms`;
  const outputs = readOutputs(whole.given("outputs"), (output) =>
    output.kind === "empty" ? {} : { default: escapeTags(output.text()) },
  );
  return { pause: { duration }, outputs };
}

function readInputs(
  field: Field | undefined,
  pathOf: (text: string, at: Field) => string,
): { inputFiles: Template["inputFiles"]; files: Call["files"] } {
  const inputs = (field?.entries() ?? []).map((input, position) => {
    const [, step, output] =
      /^([\w-]+)\.([\w-]+)$/.exec(input.text().trim()) ?? input.fail("write the file as STEP.OUTPUT");
    return {
      name: `file-${position}`,
      path: pathOf(input.name, input),
      from: `{{steps.${step}.outputs.artifacts.${output}}}`,
    };
  });
  return {
    inputFiles: field && Object.fromEntries(inputs.map(({ name, path }) => [name, { path }])),
    files: field && Object.fromEntries(inputs.map(({ name, from }) => [name, { from }])),
  };
}

export function withMarkers(text: string, at: Field, markers: ValueMarkers): string {
  return replaceReferences(text, at, (tag) => markers.for(tag));
}

function refuseTextAsCode(run: JobSpec, task: Field, markers: ValueMarkers): void {
  const at = task.given("command") ?? task.given("commands") ?? task;
  for (const { command = [] } of [run, ...(run.groups ?? [])]) {
    const script = shellScript(command);
    if (markers.areIn(script)) at.fail("a shell would read the value as code; put the script under commands");
    if (run.items && hasPlaceholder(script)) at.fail('a shell would read the item as code; write "$BERTH_ITEM"');
  }
}

/** The step as a task, in which markers are still to be replaced. */
function readRun(whole: Field, { context, markers, environmentFields, env }: StepContext): JobSpec {
  for (const name of WORKFLOWS_OWN) whole.child(name)?.fail("only the workflow as a whole can have this");
  if (whole.given("for_each") && !["array", "items", "each"].some((name) => whole.given(name))) {
    whole.given("max_parallel")?.fail("it limits an array; the workflow's max_parallel limits steps");
  }
  const variables = new Map<string, string>();
  const variableFor = (tag: string): string => {
    if (!variables.has(tag)) variables.set(tag, `WORKFLOW_VALUE_${variables.size + 1}`);
    return variables.get(tag) as string;
  };
  const inherited = environmentFields.keeping(
    (name) => !(name === "python" && whole.given("image")) && !(name === "image" && whole.given("python")),
  );
  const task = whole.keeping((name) => !STEP_NAMES.includes(name)).over(inherited);
  const prepared = task.rewritten((text, at, key) => {
    if (key === "commands" && !task.given("entrypoint")) return throughVariables(text, at, variableFor);
    if (key === "commands" || key === "env") return withMarkers(text, at, markers);
    if (TAKE_VALUES.includes(key)) return plainWithMarkers(text, at, markers);
    return replaceReferences(text, at, () => at.fail(`a value can stand only in commands, ${TAKE_VALUES.join(", ")}`));
  });
  const { name: _, ...run } = readTask(prepared, context, STEP_NAMES);
  refuseTextAsCode(run, task, markers);
  if (run.command && isArray(run))
    run.command = run.command.map((word) => markers.replace(word, (tag) => `{$${variableFor(tag)}}`));
  const values = Object.fromEntries([...variables].map(([tag, name]) => [name, markers.for(tag)]));
  const { env: plain = {}, secretEnv: secret = {} } = withDefaults({ ...run, env: { ...run.env, ...values } }, env);
  if (Object.keys(plain).length > 0) run.env = plain;
  if (Object.keys(secret).length > 0) run.secretEnv = secret;
  return context.noContainers && task.given("image") ? { ...run, privateTmp: true } : run;
}

function readNamedStep(whole: Field, common: StepContext, name: string): Step {
  const { markers } = common;
  const order = readListed(whole, orderFields(markers));
  const [call, wait] = [{ name, ...order, line: whole.line }, whole.given("wait")];
  if (wait) return { call, template: readPause(whole, wait), outputPaths: {}, localFiles: [] };

  // A template sees only its inputs, so each value is an argument.
  const names = new Map<string, string>();
  const asInput = (tag: string): string => {
    if (!names.has(tag)) names.set(tag, `value-${names.size + 1}`);
    return `{{inputs.parameters.${names.get(tag)}}}`;
  };
  const pathOf = (text: string, at: Field): string => markers.restore(plainWithMarkers(text, at, markers), asInput);
  const run = markers.restore(readRun(whole, common), asInput);
  const { inputFiles, files } = readInputs(whole.given("inputs"), pathOf);
  const outputPaths = readOutputs(whole.given("outputs"), (output) => pathOf(output.text(), output));
  const byName = <T>(make: (tag: string) => T): Record<string, T> | undefined =>
    names.size > 0 ? Object.fromEntries([...names].map(([tag, input]) => [input, make(tag)])) : undefined;
  return {
    call: { ...call, arguments: byName((tag) => tag), files },
    template: { run, inputs: byName(() => ({})), inputFiles },
    outputPaths,
    localFiles: readLocalFiles(whole, common.context),
  };
}

export function readStep(whole: Field, common: StepContext, name = stepName(whole.required("name"))): Step {
  return whole.withSubject(`step ${name}`, () => readNamedStep(whole, common, name));
}
