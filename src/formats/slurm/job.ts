import { countIndices, formatRanges, IndexMap, type IndexRange } from "../../model/base/ranges.ts";
import { fail, InputError } from "../../model/base/refusal.ts";
import { escapeTags, mapTexts } from "../../model/expressions/escape.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { chooseQueue, DEFAULT_PARTITION, partitionOf } from "../batch/cluster.ts";
import { absolutePath, interpreterOf, parseName } from "../batch/values.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Source } from "../syntax/source.ts";
import { originAt, readDirectives, refuseDecisivePbs } from "./directives.ts";
import type { Options, Origin } from "./options.ts";
import { readResources, refuseTwoMemories } from "./resources.ts";
import {
  parseArray,
  parseDependencies,
  parseExport,
  parseInstant,
  parseSignalOption,
  parseTimeLimit,
} from "./values.ts";

export interface Script {
  text: string;
  /** The job's, unless an option says otherwise. */
  name: string;
  path?: string | undefined;
  arguments: string[];
}

/** An array of jobs on several nodes is a workflow that lists its indices. */
const MOST_GANGS = 10_000;

export function parsePriority(text: string): number {
  return /^[+-]?\d{1,9}$/.test(text) ? Number(text) : fail(`${JSON.stringify(text)} is not a whole number`);
}

export function readOpenMode(options: Options): boolean | undefined {
  return options.read("open-mode", (text) =>
    /^[at]/i.test(text) ? /^a/i.test(text) : fail("write append or truncate"),
  );
}

function readFile(options: Options, name: string): string | undefined {
  return options.read(name, (text) => (/^none$/i.test(text) ? "/dev/null" : text || fail("it names no file")));
}

/** When, and after what, it may start. */
function readOrder(options: Options, name: string, context: ReadContext): JobSpec {
  const { afterAny = [], singleton, ...awaited } = options.read("dependency", parseDependencies, InputError) ?? {};
  if (singleton) afterAny.push(...(context.cluster?.(name)?.jobsOfSameName ?? []));
  const startMs = options.read("begin", (text) => parseInstant(text, context.nowMs, context.timeZone));
  const nice = options.read("nice", (text) => parsePriority(text || "100"));
  return {
    ...awaited,
    afterAny: afterAny.length > 0 ? afterAny : undefined,
    startAt: startMs === undefined ? undefined : new Date(startMs).toISOString(),
    suspended: options.has("hold") || undefined,
    priority: options.read("priority", parsePriority) ?? (nice ? -nice : undefined),
    queue: options.read("partition", (text) => {
      const names = text.split(",").map(parseName);
      return chooseQueue(names, "partition", context, (options.originOf("partition") as Origin).warn);
    }),
    reservation: options.read("reservation", parseName),
  };
}

function arrayVariables(ranges: IndexRange[]): Record<string, string> {
  const [[first, , step], [, last]] = [ranges[0], ranges.at(-1)] as [IndexRange, IndexRange];
  const gaps = new Set(ranges.slice(1).map(([index], before) => index - (ranges[before] as IndexRange)[0]));
  const isEvenList = gaps.size === 1 && ranges.every(([from, to]) => from === to);
  return {
    SLURM_ARRAY_TASK_COUNT: String(countIndices(ranges)),
    SLURM_ARRAY_TASK_MIN: String(first),
    SLURM_ARRAY_TASK_MAX: String(last),
    SLURM_ARRAY_TASK_STEP: String(ranges.length === 1 ? step : isEvenList ? [...gaps][0] : 1),
  };
}

/** Inside a job, the variables that describe it must not pass for those of the next. */
function readVariables(options: Options, { name, queue, reservation }: JobSpec, context: ReadContext): JobSpec["env"] {
  const own = Object.entries(context.submitter?.env ?? {}).filter(([key]) => !/^SLURMD?_/.test(key));
  const inherited = Object.fromEntries(own);
  const told = {
    SLURM_CLUSTER_NAME: "berth",
    SLURM_JOB_NAME: name,
    SLURM_JOB_PARTITION: queue ? partitionOf(queue) : DEFAULT_PARTITION,
    SLURM_JOB_RESERVATION: reservation,
    SLURM_JOB_ACCOUNT: options.text("account"),
    SLURM_JOB_QOS: options.text("qos"),
    SLURM_JOB_DEPENDENCY: options.text("dependency"),
    SLURM_SUBMIT_DIR: context.submitter?.cwd,
    SLURM_EXPORT_ENV: /(^|,)all(,|$)/i.test(options.text("export") ?? "all") ? undefined : options.text("export"),
    SLURM_OPEN_MODE: options.text("open-mode")?.[0]?.toLowerCase(),
  };
  return {
    ...(options.read("export", (text) => parseExport(text, inherited)) ?? inherited),
    ...(Object.fromEntries(Object.entries(told).filter(([, value]) => value)) as Record<string, string>),
  };
}

/** An array's tasks have one node each, so an array of gangs becomes a loop in a workflow. */
function asLoop(job: JobSpec, ranges: IndexRange[], parallelism: number | undefined): JobSpec {
  const { command, groups, stopWhen, batch, ...shared } = job;
  const [count, indices] = [countIndices(ranges), new IndexMap(ranges)];
  if (count > MOST_GANGS) fail(`an array of jobs on several nodes has at most ${MOST_GANGS} tasks, not ${count}`);
  const run = mapTexts({ command, groups, stopWhen, batch }, escapeTags);
  const member = { job: "{{workflow.uid}}", index: "{{inputs.parameters.index}}" };
  const items = Array.from({ length: count }, (_, position) => indices.indexAt(position));
  const templates = {
    array: { graph: [{ name: "task", template: "task", loop: { items }, arguments: { index: "{{item}}" } }] },
    task: { inputs: { index: {} }, run: { ...run, batch: { ...run.batch, member } } },
  };
  return { ...shared, workflow: { entry: { template: "array" }, templates, parallelism } };
}

/** The job that runs `script` with these options. `whole` is where a fault of no one option is shown. */
export function jobFor(script: Script, options: Options, whole: Origin, context: ReadContext): JobSpec {
  const command = interpreterOf(script.text);
  if (!command) {
    throw new InputError(whole.locate("a batch script starts with the line of its interpreter, such as #!/bin/bash"));
  }
  const name = options.read("job-name", parseName) ?? script.name;
  const resources = readResources(options, whole, context);
  const array = options.read("array", parseArray, InputError);
  const timeLimitMs = options.read("time", parseTimeLimit);
  const signal = options.read("signal", (text) => parseSignalOption(text, timeLimitMs));
  const order = { name, ...readOrder(options, name, context) };
  const job: JobSpec = {
    ...order,
    ...resources.spec,
    command,
    cwd: options.read("chdir", (text) => absolutePath(text, context)) ?? context.submitter?.cwd,
    env: { ...readVariables(options, order, context), ...resources.env, ...(array && arrayVariables(array.ranges)) },
    output: readFile(options, "output") ?? (array ? "slurm-%A_%a.out" : "slurm-%j.out"),
    timeLimitMs,
    warning: signal?.warning,
    atMostOnce: options.latest("requeue", "no-requeue") === "no-requeue" || undefined,
    batch: {
      system: "slurm",
      host: context.submitter?.host ?? "localhost",
      script: script.text,
      path: script.path,
      comment: options.text("comment"),
      arguments: script.arguments,
      input: readFile(options, "input"),
      error: readFile(options, "error"),
      append: readOpenMode(options),
      tasksPerNode: resources.tasksPerNode,
      warns: signal && (signal.toScript ? "script" : "steps"),
    },
  };
  if (!array) return job;
  if (!job.groups) return { ...job, array: formatRanges(array.ranges), maxParallel: array.maxParallel };
  return options.read("array", () => asLoop(job, array.ranges, array.maxParallel), InputError) as JobSpec;
}

/** Also gives the options, of which some are for `sbatch` itself. Those of its `commandLine` override the script's. */
export function readSlurm(
  script: Script,
  source: Source,
  context: ReadContext,
  commandLine?: Options,
): { spec: JobSpec; options: Options } {
  const options = readDirectives(script.text, source, context.env);
  refuseTwoMemories(options);
  if (commandLine) {
    refuseTwoMemories(commandLine);
    options.overrideWith(commandLine);
  }
  refuseDecisivePbs(script.text, source, options);
  options.warnOfIgnored();
  return { spec: jobFor(script, options, originAt(source, 1), context), options };
}
