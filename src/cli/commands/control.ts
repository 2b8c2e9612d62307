import type { Command } from "commander";
import type { Berth } from "../../client/berth.ts";
import { InputError } from "../../model/refusal.ts";
import type { JobState } from "../../model/states.ts";
import type { JobView } from "../../model/views.ts";
import { connect, jobIds } from "../connect.ts";
import { assignment, type ClientOptions, clientCommand, range, states } from "../flags.ts";
import { describeCounts, jobTitle } from "../jobs/outcome.ts";
import { note, print, report, safe } from "../output.ts";
import { plural } from "../words.ts";

interface CancelOptions extends ClientOptions {
  user?: string;
  queue?: string;
  state?: JobState[];
  task?: string;
}

const JOBS_PER_REQUEST = 10_000;
const JOBS_LISTED = 20;

export function register(program: Command): void {
  clientCommand(program, "cancel [id...]", "cancel jobs, by id or by selection")
    .option("--user <name>", "that user's live jobs (default: yours; for an administrator, everyone's)")
    .option("--queue <queue>", "the live jobs in that queue, or below it")
    .option("--state <states>", "the live jobs in these states", states)
    .option("--task <range>", "only these tasks, such as 3 or 1-5,9", range)
    .action(cancel);
  clientCommand(program, "retry <id>", "run a job's failed tasks again; a workflow goes on from them")
    .option("--task <range>", "these tasks, such as 3 or 1-5,9", range)
    .action(async (ref: string, options: ClientOptions & { task?: string }) => {
      const { job, reopened } = await (await connect(options)).retry(ref, { tasks: options.task });
      await report(options, { ...job, reopened }, `${jobTitle(job)}: ${plural(reopened, "task")} will run again`);
    });
  clientCommand(program, "suspend <id>", "start no more of a job's tasks; those running go on").action(
    async (ref: string, options: ClientOptions) => {
      const job = await (await connect(options)).suspend(ref);
      await report(options, job, `${jobTitle(job)} starts nothing until \`berth resume ${job.id}\``);
    },
  );
  clientCommand(program, "resume <id>", "let a suspended job, or a workflow's paused steps, go on")
    .option("--step <name>", "only the paused steps of this name")
    .option("--param <name=value>", "a value that a paused step asks for", assignment)
    .action(async (ref: string, options: ClientOptions & { step?: string; param?: Record<string, string> }) => {
      const job = await (await connect(options)).resume(ref, { step: options.step, values: options.param });
      await report(options, job, `${jobTitle(job)} is resumed`);
    });
}

async function cancel(refs: string[], options: CancelOptions): Promise<void> {
  const selects = (options.user ?? options.queue ?? options.state) !== undefined;
  if (selects === refs.length > 0) throw new InputError("give either ids, or --user, --queue or --state");
  const berth = await connect(options);
  const ids = selects ? await select(berth, options) : await jobIds(berth, refs);
  const jobs: JobView[] = [];
  for (let from = 0; from < ids.length; from += JOBS_PER_REQUEST) {
    jobs.push(...(await berth.cancel(ids.slice(from, from + JOBS_PER_REQUEST), { tasks: options.task })).jobs);
  }
  await report(options, jobs, () => {
    if (jobs.length === 0) note("No live jobs match, so nothing was cancelled.");
    for (const job of jobs.slice(0, JOBS_LISTED)) print(safe(describeCancel(job, options.task)));
    if (jobs.length > JOBS_LISTED) print(`… and ${jobs.length - JOBS_LISTED} more`);
  });
}

async function select(berth: Berth, { user, queue, state }: CancelOptions): Promise<number[]> {
  const me = await berth.me();
  const ids: number[] = [];
  const query = { user: user ?? (me.admin ? undefined : me.name), queue, state, live: true };
  for await (const job of berth.allJobs(query)) ids.push(job.id);
  if (ids.length === 0 && queue !== undefined) await requireQueue(berth, queue);
  return ids;
}

/** A mistyped queue must not look like one that has been emptied. */
async function requireQueue(berth: Berth, name: string): Promise<void> {
  const paths = [name, `root.${name}`].map((path) => path.toLowerCase());
  if ((await berth.queues()).some((queue) => paths.includes(queue.name))) return;
  throw new Error(`there is no queue ${name}; berth queues lists them`);
}

function describeCancel(job: JobView, tasks: string | undefined): string {
  if (tasks !== undefined) return `${jobTitle(job)}, with task ${tasks} cancelled: ${describeCounts(job)}`;
  if (job.state === "succeeded" || job.state === "failed") return `${jobTitle(job)} had already ${job.state}`;
  const isClosing = job.workflow && job.state === "stopping";
  return `${jobTitle(job)} is ${job.state}${isClosing ? "; any exit handlers run, unless it is cancelled twice" : ""}`;
}
