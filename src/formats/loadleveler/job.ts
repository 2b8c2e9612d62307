import { LIMITS } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { fail } from "../../model/base/refusal.ts";
import { parseTime } from "../../model/base/times.ts";
import { escapeTags, mapTexts } from "../../model/expressions/escape.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import type { Call, Template } from "../../model/workflow/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Source } from "../syntax/source.ts";
import { readSteps, runnableText, type Step } from "./statements.ts";
import { JOB_ID, readJobName, readQueue, readReservation, readStep, stepName } from "./step.ts";

const WORKFLOW_ID = "{{workflow.uid}}";

/** No step's name has a blank. */
const ENTRY = "all steps";

/** `MM/DD/YYYY HH:MM[:SS]`, of which either half may be left out. */
function parseStartDate(text: string, { nowMs, timeZone }: ReadContext): string {
  const [, month, day = "", year = "", time = "00:00"] =
    /^(?:(\d\d?)\/(\d\d?)\/((?:\d\d){1,2}))?\s*(\d\d?:\d\d(?::\d\d)?)?$/.exec(text) ??
    fail("write it like 01/31/2027 09:00");
  const date = month
    ? `${year.padStart(4, "20")}-${month.padStart(2, "0")}-${day.padStart(2, "0")}`
    : new Date(nowMs).toLocaleDateString("sv", { timeZone });
  return new Date(parseTime(`${date} ${time}`, nowMs, timeZone)).toISOString();
}

/** A hold and a start date are the whole job's here, so a later step cannot have its own. */
function readStart([first, ...rest]: [Step, ...Step[]], context: ReadContext): Pick<JobSpec, "suspended" | "startAt"> {
  for (const keyword of ["hold", "startdate"]) {
    const odd = rest.find((step) => step.text(keyword) !== first.text(keyword));
    odd?.withLocation(() => fail("not supported for a later step; set it in the first, for the whole job"), keyword);
  }
  return {
    suspended: first.read(
      "hold",
      (text) => /^(user|system|usersys)$/i.test(text) || fail("write user, system or usersys"),
    ),
    startAt: first.read("startdate", (text) => parseStartDate(text, context)),
  };
}

const CODES: Record<string, number> = { CC_REMOVED: 1001, CC_NOTRUN: 1002 };
const COMPARISON = /([A-Za-z_][\w.]*|\d+)\s*(==|!=|<=|>=|<|>)\s*(-?\d{1,9}\b|CC_REMOVED\b|CC_NOTRUN\b)/gi;

/** A step that did not succeed and has one of these codes was stopped, or never started. */
const STOPPED = "['', '0', '137', '143']";

function completionCode(name: string): string {
  const step = `steps['${name}']`;
  const failure = `(${step}.exitCode ?? '') in ${STOPPED} ? ${CODES.CC_REMOVED} : asInt(${step}.exitCode)`;
  return `(${step}.status == 'Succeeded' ? 0 : ${step}.status in ['Skipped', 'Omitted'] ? ${CODES.CC_NOTRUN} : (${failure}))`;
}

/** `skeleton` has an x for each comparison. */
function isWellFormed(skeleton: string): boolean {
  let rest = skeleton.replace(/\s+/g, "");
  for (let depth = 0; depth < LIMITS.nesting && rest !== "x"; depth++) {
    rest = rest.replace(/x(?:(?:&&|\|\|)x)+/g, "x").replaceAll("(x)", "x");
  }
  return rest === "x";
}

/** `earlier` has the workflow's name for each step before this one. */
function parseDependency(text: string, earlier: ReadonlyMap<string, string>): Pick<Call, "depends" | "when"> {
  if (/[^&|()\s]/.test(text.replace(COMPARISON, "")) || !isWellFormed(text.replace(COMPARISON, "x"))) {
    fail("write it like (build == 0) && (check != CC_NOTRUN)");
  }
  const nameOf = (step: string): string => earlier.get(step) ?? fail(`no earlier step is called ${step}`);
  const comparisons = [...text.matchAll(COMPARISON)];
  if (comparisons.every(([, , operator, value]) => value === "0" && (operator === "==" || operator === "!="))) {
    const outcome = (_: string, step: string, operator: string): string =>
      `${operator === "==" ? "" : "!"}${nameOf(step)}.Succeeded`;
    return { depends: text.replace(COMPARISON, outcome) };
  }
  const names = new Set(comparisons.map(([, step = ""]) => nameOf(step)));
  const comparison = (_: string, step: string, operator: string, value: string): string =>
    `${completionCode(nameOf(step))} ${operator} ${CODES[value.toUpperCase()] ?? Number(value)}`;
  return {
    // Each must have ended, in whatever way.
    depends: [...names].map((name) => `(${name} || !${name})`).join(" && "),
    when: `{{=${text.replace(COMPARISON, comparison)} }}`,
  };
}

function readCalls(steps: Step[]): Call[] {
  const names = new Map<string, string>();
  return steps.map((step) => {
    const order = step.read("dependency", (text) => parseDependency(text, names));
    const name = stepName(step).replaceAll(".", "-");
    step.read("step_name", (text) => {
      if (!/^(?![TF]$)[A-Za-z_][\w.]{0,127}$/.test(text))
        fail("a step's name is letters, digits, _ and ., and starts with no digit");
      if (names.has(text)) fail(`an earlier step is called ${text} too`);
    });
    names.set(stepName(step), name);
    return { name, template: name, line: step.line, ...order };
  });
}

/** A job command file: one step is a plain job, and several are a workflow. */
export function readLoadLeveler(file: string, source: Source, context: ReadContext): JobSpec {
  const steps = readSteps(file, source) as [Step, ...Step[]];
  const script = runnableText(file);
  const [first] = steps;
  if (steps.length * script.length > LIMITS.specBytes) {
    source.fail(first.line, `each step has a copy of the file, and together they pass ${formatSize(LIMITS.specBytes)}`);
  }
  const calls = readCalls(steps);
  const runs = steps.map((step) => readStep(step, script, context));
  const whole = { name: readJobName(first, context), ...readStart(steps, context) };
  // A node puts the job's id into the names of files. Only a workflow can put it anywhere else.
  let needsId = false;
  mapTexts(runs, (text) => {
    needsId ||= text.includes(JOB_ID);
    return text;
  });
  if (runs.length === 1 && !needsId) return { ...runs[0], ...whole };

  // What all steps share is left to the workflow, where a flag such as --reservation can replace it.
  const shared: JobSpec = { queue: readQueue(first, context), reservation: readReservation(first, context) };
  for (const field of ["queue", "reservation"] as const) {
    if (runs.some((run) => run[field] !== shared[field])) delete shared[field];
    else for (const run of runs) delete run[field];
  }
  const templates = calls.map(({ name, line }, number): [string, Template] => {
    const run = mapTexts(runs[number] as JobSpec, (text) => escapeTags(text).replaceAll(JOB_ID, WORKFLOW_ID));
    const member = { job: WORKFLOW_ID, index: String(number) };
    return [name, { line, run: { ...run, batch: { ...run.batch, member } } }];
  });
  return {
    ...whole,
    ...shared,
    workflow: { entry: { template: ENTRY }, templates: Object.fromEntries([[ENTRY, { graph: calls }], ...templates]) },
  };
}
