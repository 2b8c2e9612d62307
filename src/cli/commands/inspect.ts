import { type Command, Option } from "commander";
import type { Berth } from "../../client/berth.ts";
import { parseRanges } from "../../model/base/ranges.ts";
import type { JobState, TaskState } from "../../model/base/states.ts";
import type { JobDetail, JobsQuery } from "../../model/wire/api.ts";
import type { TaskView } from "../../model/wire/views.ts";
import { firstFew, localTime } from "../../wording/values.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { integer, range, states, taskStates } from "../input/flags.ts";
import { jobIds, specIfAllowed } from "../jobs/selection.ts";
import { printSteps } from "../jobs/steps.ts";
import { ATTEMPT_COLUMNS, JOB_COLUMNS, printJob, REPLICA_COLUMNS, TASK_COLUMNS } from "../jobs/tables.ts";
import { printTaskCsv } from "../jobs/task-csv.ts";
import { usageFields } from "../jobs/usage.ts";
import { note, paint, print, report, safe, toJson, write } from "../terminal/output.ts";
import { type Cell, type Column, printTable, stateColour } from "../terminal/table.ts";

interface ListOptions<State = TaskState> extends ClientOptions {
  state?: State[];
  limit?: number;
}

type PsOptions = ListOptions<JobState> &
  Pick<JobsQuery, "user" | "queue" | "name" | "app"> & { all?: boolean; parent?: string };

interface TasksOptions extends ListOptions {
  task?: string;
  csv?: boolean;
}

const TABLE_ROWS = 1_000;
const TASKS_SHOWN = 20;
const LIMIT_HELP = `at most this many (default: ${TABLE_ROWS}, or all with --json)`;

export function register(program: Command): void {
  clientCommand(program, "ps", "list jobs that have not ended, newest first")
    .option("-a, --all", "those that have ended too")
    .option("--user <name>", "only that user's")
    .option("--queue <queue>", "only those in that queue, or below it")
    .option("--state <states>", "only those in these states, ended or not", states)
    .option("--name <name>", "only those of that name")
    .option("--app <id>", "only those of that application")
    .option("--parent <id>", "that schedule's runs, or the jobs of that workflow's steps, ended or not")
    .option("--limit <n>", LIMIT_HELP, integer(1))
    .action(ps);
  clientCommand(program, "show <id>", "describe a job").action(show);
  clientCommand(program, "tasks <id>", "list a job's tasks")
    .option("--state <states>", "only those in these states", taskStates)
    .option("--task <range>", "only these, such as 3 or 1-5,9", range)
    .addOption(new Option("--csv", "print all of them as CSV that is safe to open in a spreadsheet").conflicts("json"))
    .option("--limit <n>", LIMIT_HELP, integer(1))
    .action(tasks);
  clientCommand(program, "why <id>", "say why a job waits, and what would let it start").action(why);
}

async function ps(options: PsOptions): Promise<void> {
  const { all, user, queue, state, name, app } = options;
  const live = all || state || options.parent ? undefined : true;
  const berth = await connect(options);
  const [parent] = await jobIds(berth, options.parent ? [options.parent] : []);
  let whenEmpty = "No jobs yet. Try: berth run -- echo hello";
  if (user || queue || state || name || app || parent) whenEmpty = `No ${live ? "live " : ""}jobs match.`;
  else if (live) whenEmpty = "No jobs are waiting or running. `berth ps -a` lists those that have ended.";
  await printList(berth.allJobs({ user, queue, state, name, app, parent, live }), options, JOB_COLUMNS, whenEmpty);
}

async function* tasksIn(berth: Berth, id: number, { state, task }: TasksOptions): AsyncGenerator<TaskView> {
  if (task === undefined) return yield* berth.allTasks(id, { state });
  for (const [from, last, step] of parseRanges(task)) {
    for await (const found of berth.allTasks(id, { state, from })) {
      if (found.index > last) break;
      if ((found.index - from) % step === 0) yield found;
    }
  }
}

async function tasks(ref: string, options: TasksOptions): Promise<void> {
  const berth = await connect(options);
  const { id, schedule } = await berth.job(ref, { tasks: 0 });
  if (options.csv) return printTaskCsv(tasksIn(berth, id, options), options.limit);
  let whenEmpty = `Job ${id} has no tasks yet.`;
  if (schedule) whenEmpty = `Job ${id} is a schedule. \`berth ps --parent ${id}\` lists its runs.`;
  else if (options.task) whenEmpty = `Job ${id} has no such tasks. \`berth tasks ${id}\` lists them all.`;
  else if (options.state) whenEmpty = `Job ${id} has no tasks in that state. \`berth tasks ${id}\` lists them all.`;
  await printList(tasksIn(berth, id, options), options, TASK_COLUMNS, whenEmpty);
}

/** JSON is written as it arrives, since a job may have millions of tasks. */
async function printList<Row>(
  source: AsyncIterable<Row>,
  { json, limit = json ? Number.POSITIVE_INFINITY : TABLE_ROWS }: ListOptions,
  columns: Column<Row>[],
  whenEmpty: string,
): Promise<void> {
  const rows: Row[] = [];
  let count = 0;
  for await (const row of source) {
    if (++count > limit) break;
    if (json) await write(process.stdout, `${count === 1 ? "[" : ","}\n  ${toJson(row, 2).replaceAll("\n", "\n  ")}`);
    else rows.push(row);
  }
  if (json) return print(count === 0 ? "[]" : "\n]");
  await printTable(rows, columns, whenEmpty);
  if (count > limit) note(`These are the first ${limit}. --limit shows more, and --json all.`);
}

async function show(ref: string, options: ClientOptions): Promise<void> {
  const berth = await connect(options);
  const job = await berth.job(ref);
  await report(options, job, async () => {
    // What a pod runs is for kubectl to say.
    const spec = job.kind === "pod" ? undefined : await specIfAllowed(berth, job.id);
    printJob(job, spec, berth.serviceUrl(job), await usageOf(berth, job));
    if (job.missing.length > 0) print("\nMissing from its results:");
    for (const { task, attempt, message } of job.missing) print(safe(`  task ${task}, attempt ${attempt}: ${message}`));
    if (job.service) return showReplicas(berth, job.id);
    if (job.schedule) return showRuns(berth, job.id);
    if (job.workflow) return printSteps(berth, job.id);
    const attempts = job.tasks[0]?.attempts ?? [];
    if (job.taskCount === 1 && attempts.length === 0) return;
    print("");
    if (job.taskCount === 1) return printTable(attempts, ATTEMPT_COLUMNS);
    await printTable(job.tasks.slice(0, TASKS_SHOWN), TASK_COLUMNS);
    const more = job.taskCount - TASKS_SHOWN;
    if (more > 0) print(`… and ${more} more: berth tasks ${job.id}`);
  });
}

/** A workflow's steps each ask for their own, and their jobs say what they used. */
async function usageOf(berth: Berth, job: JobDetail): Promise<[string, Cell][]> {
  if (job.kind !== "batch") return [];
  const isWhole = job.counts.failed === 0 || job.tasks.length === job.taskCount;
  return usageFields(job, job.tasks, isWhole ? job.tasks : await berth.tasks(job.id, { state: ["failed"] }));
}

async function showRuns(berth: Berth, parent: number): Promise<void> {
  const runs = await berth.jobs({ parent, limit: TASKS_SHOWN + 1 });
  if (runs.length === 0) return;
  print("");
  await printTable(runs.slice(0, TASKS_SHOWN), JOB_COLUMNS);
  if (runs.length > TASKS_SHOWN) print(`… and earlier ones: berth ps --parent ${parent}`);
}

/** The tasks that a service has retired are left out. */
async function showReplicas(berth: Berth, id: number): Promise<void> {
  const replicas = await berth.tasks(id, { state: ["pending", "running", "stopping", "suspended"] });
  if (replicas.length === 0) return;
  print("");
  await printTable(replicas, REPLICA_COLUMNS);
}

async function why(ref: string, options: ClientOptions): Promise<void> {
  const answer = await (await connect(options)).why(ref);
  await report(options, answer, () => {
    print(`Job ${answer.job} (${paint(stateColour(answer), safe(answer.state))}): ${safe(answer.reason)}`);
    for (const detail of answer.details) print(`  ${safe(detail)}`);
    if (answer.hold.length > 0) print(`Held for it: ${safe(firstFew(answer.hold, 20))}`);
    if (answer.expectedStart) print(`Expected start: ${localTime(answer.expectedStart)}`);
    if (answer.suggestions.length > 0) print("What would let it start:");
    for (const suggestion of answer.suggestions) print(`  ${safe(suggestion)}`);
  });
}
