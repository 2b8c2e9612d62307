import { fail } from "../../model/base/refusal.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { chooseQueue, DEFAULT_PARTITION } from "../batch/cluster.ts";
import { absolutePath, interpreterOf, nameAfter, parseCount, parseName, splitWords } from "../batch/values.ts";
import type { ReadContext } from "../syntax/context.ts";
import { readResources } from "./resources.ts";
import type { Step } from "./statements.ts";

/** Stands for the job's id, which nobody knows yet. No file can hold this character. */
export const JOB_ID = "\0";

const MIDDLE_PRIORITY = 50;
const DEEPEST_REFERENCE = 10;
const LONGEST_VALUE = 100_000;

/** The keywords whose values other values may quote, as in `error = $(output)`. */
const QUOTABLE = ["job_name", "step_name", "class", "comment", "executable", "output", "error", "input", "initialdir"];

export function stepName(step: Step): string {
  return step.text("step_name") ?? String(step.number);
}

function expand(text: string, step: Step, context: ReadContext, depth = 0): string {
  const { host = "localhost", user = "", env = {} } = context.submitter ?? {};
  const [shortHost = host, ...domain] = host.split(".");
  const known = new Map([
    ...["jobid", "cluster"].map((name) => [name, JOB_ID] as const),
    ...["stepid", "process"].map((name) => [name, String(step.number)] as const),
    ...["host", "schedd_host"].map((name) => [name, shortHost] as const),
    ...["hostname", "schedd_hostname"].map((name) => [name, host] as const),
    ["domain", domain.join(".")],
    ["user", user],
    ["home", env.HOME ?? ""],
    ["job_name", `${host}.${JOB_ID}`],
    ["step_name", String(step.number)],
    ["class", DEFAULT_PARTITION],
    ["executable", nameAfter(context.fileName)],
    ["base_executable", nameAfter(step.text("executable") ?? context.fileName)],
  ]);
  let length = text.length;
  return text.replace(/\$\((\w+)\)/g, (whole, written: string) => {
    const name = written.toLowerCase();
    const quoted = QUOTABLE.includes(name) ? step.text(name) : undefined;
    if (depth > DEEPEST_REFERENCE) fail(`${whole} refers to itself`);
    const value =
      quoted === undefined
        ? (known.get(name) ?? fail(`${whole} has no value`))
        : expand(quoted, step, context, depth + 1);
    length += value.length;
    if (length > LONGEST_VALUE) fail(`it is longer than ${LONGEST_VALUE} characters`);
    return name === "initialdir" ? absolutePath(value, context) : value;
  });
}

function parseEnvironment(text: string, { submitter }: ReadContext): Record<string, string> {
  const own = new Map(Object.entries(submitter?.env ?? {}).filter(([name]) => !name.startsWith("LOADL_")));
  const items = (text.match(/(?:"[^"]*"|[^;])+/g) ?? []).map((item) => item.trim()).filter(Boolean);
  const env = new Map(items.some((item) => /^COPY_ALL$/i.test(item)) ? own : []);
  for (const item of items.filter((each) => !/^COPY_ALL$/i.test(each))) {
    const [, sign, named = "", assigned = "", value = ""] =
      /^(?:([$!])(\w+)|(\w+)\s*=\s*(.*))$/.exec(item) ??
      fail(`${item} is none of COPY_ALL, $NAME, !NAME and NAME=value`);
    if (!sign) env.set(assigned, value.replace(/^"(.*)"$/, "$1"));
    else if (sign === "$" && own.has(named)) env.set(named, own.get(named) as string);
    else env.delete(named);
  }
  return Object.fromEntries(env);
}

/** As the launcher reads it. */
function asPattern(path: string): string {
  return path.includes("\\")
    ? fail("not supported: a backslash in a file's name")
    : path.replaceAll("%", "%%").replaceAll(JOB_ID, "%A");
}

export function readQueue(step: Step, context: ReadContext): string | undefined {
  return step.read("class", (name) =>
    chooseQueue([parseName(name)], "class", context, (text) => step.warn("class", text)),
  );
}

export function readReservation(step: Step, { env }: ReadContext): string | undefined {
  return step.read("ll_res_id", parseName) ?? (env.LL_RES_ID || undefined);
}

/** One step as a job. Its text may hold `JOB_ID`. */
export function readStep(step: Step, script: string, context: ReadContext): JobSpec {
  const value = <T = string>(keyword: string, parse: (text: string) => T = (text) => text as T): T | undefined =>
    step.read(keyword, (text) => parse(expand(text, step, context)));
  const { spec, tasksPerNode } = readResources(step, context);
  const executable = value("executable", (path) => (path.includes("/") ? path : `./${path}`));
  const shell = value("shell") ?? context.submitter?.env.SHELL ?? "/bin/sh";
  const cwd = value("initialdir", (path) => absolutePath(path, context)) ?? context.submitter?.cwd;
  const priority = step.read("user_priority", (text) => parseCount(text, 0));
  const queue = readQueue(step, context);
  const jobName = value("job_name");
  return {
    ...spec,
    command: executable ? [executable] : (interpreterOf(script) ?? [shell]),
    cwd,
    env: {
      ...value("environment", (text) => parseEnvironment(text, context)),
      ...(jobName && { LOADL_JOB_NAME: jobName }),
      ...(cwd && { LOADL_STEP_INITDIR: cwd }),
      LOADLBATCH: "yes",
      LOADL_STEP_NAME: stepName(step),
      LOADL_STEP_CLASS: step.text("class") ?? DEFAULT_PARTITION,
      LOADL_STEP_TYPE: /^(serial)?$/i.test(step.text("job_type") ?? "") ? "SERIAL" : "PARALLEL",
      LOADL_TOTAL_TASKS: String(tasksPerNode.reduce((total, count) => total + count)),
    },
    output: value("output", asPattern),
    queue,
    reservation: readReservation(step, context),
    priority: priority === undefined ? undefined : priority - MIDDLE_PRIORITY,
    atMostOnce: step.read("restart", (text) =>
      /^(yes|no)$/i.test(text) ? /^no/i.test(text) : fail("write yes or no"),
    ),
    batch: {
      system: "loadleveler",
      host: context.submitter?.host ?? "localhost",
      script: executable ? undefined : script,
      arguments: value("arguments", (text) => splitWords(text, { comments: false })),
      input: value("input", asPattern),
      error: value("error", asPattern) ?? "/dev/null",
      tasksPerNode,
    },
  };
}

export function readJobName(step: Step, context: ReadContext): string {
  const name = step.read("job_name", (text) => parseName(expand(text, step, context).replaceAll(JOB_ID, "") || text));
  return name ?? nameAfter(context.fileName);
}
