import type { Command } from "commander";
import type { Berth } from "../../client/berth.ts";
import type { JobEnd } from "../../client/follow.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { isLoneTask } from "../../model/submission/job-checks.ts";
import { clientCommand, connect } from "../connection/connect.ts";
import { RunPrinter } from "../follow/printer.ts";
import { watchJob } from "../follow/watch.ts";
import type { InteractiveRun } from "../interactive/interactive-run.ts";
import {
  describeApplied,
  describeOutcome,
  describeScheduled,
  explainFailures,
  isIncomplete,
  type Submitted,
} from "../jobs/outcome.ts";
import { uploadFiles } from "../submit/local-files.ts";
import { addJobOptions, type JobOptions } from "../submit/options.ts";
import { readSpecs, submitSpec } from "../submit/specs.ts";
import { EXIT, exit, exitWithError } from "../terminal/exit.ts";
import { inform, print, toJson } from "../terminal/output.ts";
import { hasRedirectedInput } from "../terminal/standard-streams.ts";
import { addTerminalOptions } from "./interactive.ts";

export function register(program: Command): void {
  const running = clientCommand(program, "run", "run a job and show its output; Ctrl-C cancels it");
  addJobOptions(addTerminalOptions(running)).action(run);
  addJobOptions(clientCommand(program, "submit", "queue a job and print its id")).action(submit);
}

async function submit(command: string[], options: JobOptions): Promise<void> {
  await submitAll(await readSpecs(command, options), options);
}

async function submitAll(specs: JobSpec[], options: JobOptions): Promise<void> {
  if (options.dryRun) return (await import("../submit/dry-run.ts")).dryRun(specs, options.json);
  const berth = await connect(options, { start: true });
  // If the reader leaves before the last job is submitted, that must not pass for success.
  process.exitCode = EXIT.closedPipe;
  // Each id is printed at once, so that it is known even if a later job of the file is refused.
  for (const spec of specs) {
    const job = await submitSpec(berth, spec, options);
    print(options.json ? toJson(job, specs.length === 1 ? 2 : 0) : String(job.id));
    if (job.service) inform(describeApplied(job, job.service));
    if (job.schedule) inform(describeScheduled(job, job.schedule));
  }
  process.exitCode = 0;
}

type RunOptions = JobOptions & { interactive?: boolean; tty?: boolean };

/** Undefined, with nothing loaded, for a job that needs only its output shown. */
async function prepareInteractiveRun(spec: JobSpec, options: RunOptions): Promise<InteractiveRun | undefined> {
  const { tty, interactive, file } = options;
  if ((tty || interactive) && !isLoneTask(spec)) {
    throw new InputError("-i and -t are for a single task; submit the job, and enter a task with `berth exec -it`");
  }
  // A verified task can have no input, but whoever pipes into it must hear of that.
  const isOneTask = isLoneTask({ ...spec, verify: undefined });
  const isPiped = isOneTask && file !== "-" && (interactive || hasRedirectedInput());
  const source = tty ? "terminal" : isPiped ? "pipe" : undefined;
  if (!source && !spec.ports?.length) return undefined;
  return (await import("../interactive/interactive-run.ts")).InteractiveRun.prepare(spec, source);
}

async function run(command: string[], options: RunOptions): Promise<void> {
  const specs = await readSpecs(command, options);
  if (specs.length > 1) throw new InputError(`${options.file} has ${specs.length} jobs; use \`berth submit -f\``);
  // Neither has any output, or an end to wait for.
  if (specs[0]?.schedule || options.dryRun) return submitAll(specs, options);
  const interactiveRun = await prepareInteractiveRun(specs[0] as JobSpec, options);
  const berth = await connect(options, { start: true });
  // Before signals are handled, so that Ctrl-C ends a long upload at once.
  const spec = await uploadFiles(berth, interactiveRun?.spec ?? (specs[0] as JobSpec));
  const submitted = submitSpec(berth, spec, options);
  const interrupts = handleSignals(berth, submitted, interactiveRun);
  const job = await submitted;
  const { id, service } = job;
  if (service) inform(describeApplied(job, service));

  // If the reader leaves before the job has ended, that must not pass for success.
  process.exitCode = EXIT.closedPipe;
  const printer = new RunPrinter(false, options.json ? { stdout: process.stderr, stderr: process.stderr } : process);
  const end = await (interactiveRun?.watch(berth, id, printer) ?? watchJob(berth, id, { printer }));
  const downloads = interrupts.seen ? undefined : spec.downloads;
  // The job has ended, so from here on a signal has nothing to cancel.
  if (downloads) for (const signal of ["SIGINT", "SIGTERM"]) process.removeAllListeners(signal);
  const arrived =
    !downloads || (await (await import("../transfers/downloads.ts")).downloadResults(berth, end.job, downloads));
  const whole = arrived && printer.whole;
  const code = interrupts.seen && end.job.state === "cancelled" ? EXIT.interrupted : exitCodeOf(end, whole);
  process.exitCode = code;
  if (needsComment(end)) inform(describeOutcome(end.job, end.task));
  if (end.job.taskCount > 1 || end.job.workflow) await explainFailures(berth, end.job);
  if (options.json) print(toJson(await berth.job(id), 2));
  exit(code);
}

/** A signal that comes while the submission is under way waits for the job's id, so that no job is left unknown. */
function handleSignals(
  berth: Berth,
  submitted: Promise<Submitted>,
  interactiveRun?: InteractiveRun,
): { seen: boolean } {
  const interrupts = { seen: false };
  let cancelled = false;
  const interrupt = async (): Promise<void> => {
    if (interrupts.seen) {
      inform(`leaving; the job ${cancelled ? "is still stopping" : "may not be cancelled: see `berth ps`"}`);
      return exit(EXIT.interrupted);
    }
    interrupts.seen = true;
    const job = await submitted.catch(() => undefined);
    if (!job) return;
    // A service that was there before this command is not this command's to end.
    if (job.change !== "created") return detach(EXIT.interrupted);
    await berth.cancel(job.id);
    interactiveRun?.hangUp();
    cancelled = true;
    inform(`cancelling job ${job.id}; press Ctrl-C again to leave without waiting`);
  };
  const detach = async (code: number): Promise<void> => {
    const job = await submitted.catch(() => undefined);
    process.exitCode = code;
    if (job) inform(`detached; job ${job.id} runs on, and \`berth logs -f ${job.id}\` follows it`);
    exit(code);
  };
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => interrupt().catch(exitWithError));
  // Nothing can attach later to a job's terminal or send the rest of its input, so such a job ends with this command.
  const hangUp = async (): Promise<void> => {
    process.exitCode = EXIT.hungUp;
    await berth.cancel((await submitted).id);
    interactiveRun?.hangUp();
    exit(EXIT.hungUp);
  };
  process.on("SIGHUP", () => (interactiveRun?.isNeeded ? hangUp().catch(exitWithError) : detach(EXIT.hungUp)));
  return interrupts;
}

/** A task that was stopped may exit 0, and still did not succeed. */
function exitCodeOf({ job, task }: JobEnd, delivered: boolean): number {
  if (!delivered || isIncomplete(job)) return EXIT.incomplete;
  if (job.state === "succeeded") return 0;
  return (job.taskCount === 1 && task?.attempts.at(-1)?.exitCode) || EXIT.failed;
}

/** As in a shell, nothing is added to the output of a single command that exited by itself. */
function needsComment({ job, task }: JobEnd): boolean {
  if (job.taskCount > 1 || job.workflow || job.state === "cancelled") return true;
  const last = task?.attempts.at(-1);
  if (last?.message) return true;
  return job.state === "failed" && (task?.verification?.accepted === null || last?.reason !== "exit");
}
