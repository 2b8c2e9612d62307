import type { Command } from "commander";
import { InputError } from "../../model/base/refusal.ts";
import { counted } from "../../model/base/words.ts";
import type { JobView } from "../../model/wire/views.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { assignment, range } from "../input/flags.ts";
import { describeCounts, jobTitle } from "../jobs/outcome.ts";
import {
  addSelection,
  applyToJobs,
  isSelection,
  jobIds,
  printAffected,
  type Selection,
  select,
} from "../jobs/selection.ts";
import { note, report } from "../terminal/output.ts";

/** Few enough for the server to take in one turn, between other users' requests. */
const JOBS_PER_REQUEST = 50;

export function register(program: Command): void {
  addSelection(clientCommand(program, "cancel [id...]", "cancel jobs, by id or by selection"))
    .option("--task <range>", "only these tasks, such as 3 or 1-5,9", range)
    .action(cancel);
  clientCommand(program, "retry <id>", "run a job's failed tasks again; a workflow goes on from them")
    .option("--task <range>", "these tasks, such as 3 or 1-5,9", range)
    .action(async (ref: string, options: ClientOptions & { task?: string }) => {
      const { job, reopened } = await (await connect(options)).retry(ref, { tasks: options.task });
      await report(options, { ...job, reopened }, `${jobTitle(job)}: ${counted(reopened, "task")} will run again`);
    });
  addSelection(clientCommand(program, "suspend [id...]", "start no more of jobs' tasks; those running go on")).action(
    suspend,
  );
  addSelection(clientCommand(program, "resume [id...]", "let suspended jobs, or a workflow's paused steps, go on"))
    .option("--step <name>", "only the paused steps of this name")
    .option("--param <name=value>", "a value that a paused step asks for", assignment)
    .action(resume);
}

async function suspend(refs: string[], options: Selection): Promise<void> {
  isSelection(refs, options);
  await applyToJobs(refs, options, {
    appliesTo: (job) => !job.suspended,
    act: (berth, job) => berth.suspend(job.id),
    describe: (job) => `${jobTitle(job)} starts nothing until \`berth resume ${job.id}\``,
  });
}

/** A selection takes only suspended jobs: it must not end a pause at which a workflow waits for someone's approval. */
async function resume(
  refs: string[],
  options: Selection & { step?: string; param?: Record<string, string> },
): Promise<void> {
  const { step, param: values } = options;
  if (isSelection(refs, options) && (step ?? values) !== undefined)
    throw new InputError("--step and --param are for a workflow that is named by its id");
  await applyToJobs(refs, options, {
    appliesTo: (job) => job.suspended,
    act: (berth, job) => berth.resume(job.id, { step, values }),
    describe: (job) => `${jobTitle(job)} is resumed`,
  });
}

async function cancel(refs: string[], options: Selection & { task?: string }): Promise<void> {
  const bySelection = isSelection(refs, options);
  const berth = await connect(options);
  const ids = bySelection ? (await select(berth, options)).map(({ id }) => id) : await jobIds(berth, refs);
  const jobs: JobView[] = [];
  for (let from = 0; from < ids.length; from += JOBS_PER_REQUEST) {
    jobs.push(...(await berth.cancel(ids.slice(from, from + JOBS_PER_REQUEST), { tasks: options.task })).jobs);
  }
  await report(options, jobs, () => {
    if (jobs.length === 0) note("No live jobs match, so nothing was cancelled.");
    printAffected(jobs, (job) => describeCancel(job, options.task));
  });
}

function describeCancel(job: JobView, tasks: string | undefined): string {
  if (tasks !== undefined) return `${jobTitle(job)}, with task ${tasks} cancelled: ${describeCounts(job)}`;
  if (job.state === "succeeded" || job.state === "failed") return `${jobTitle(job)} had already ${job.state}`;
  const isClosing = job.workflow && job.state === "stopping" && !job.suspended;
  return `${jobTitle(job)} is ${job.state}${isClosing ? "; any exit handlers run, unless it is cancelled twice" : ""}`;
}
