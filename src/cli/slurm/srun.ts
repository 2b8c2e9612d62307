import { nameAfter } from "../../formats/batch/values.ts";
import { SRUN } from "../../formats/slurm/grammar.ts";
import { jobFor } from "../../formats/slurm/job.ts";
import type { Options } from "../../formats/slurm/options.ts";
import { fail } from "../../model/base/refusal.ts";
import type { Batch } from "../../model/job/batch-spec.ts";
import { SPOOL_VARIABLE } from "../../model/job/slurm-names.ts";
import { OutputPrinter } from "../follow/printer.ts";
import { EXIT, exitWithError } from "../terminal/exit.ts";
import { note } from "../terminal/output.ts";
import type { CommandDefinition, Invocation } from "./invocation.ts";
import { Step } from "./steps/step.ts";
import { exitCodeOf, readJob, submitJob } from "./submit.ts";

/** Outside a job it submits one, whose script is this same command, and shows its output. */
async function runAsJob(invocation: Invocation, options: Options, program: string): Promise<number> {
  const script = { text: '#!/bin/sh\nexec srun "$@"\n', name: nameAfter(program), arguments: invocation.words };
  const { job, cwd } = await readJob(invocation, "srun", (context) => ({
    job: jobFor(script, options, invocation, context),
    cwd: context.submitter?.cwd,
  }));
  // The files and the directory that the options name are the step's. The job's two streams are only kept apart.
  const batch = { ...(job.batch as Batch), input: undefined, error: "/dev/null" };
  const submitted = submitJob(invocation, { ...job, cwd, output: undefined, batch }, "Unable to allocate resources");
  const cancel = async (): Promise<unknown> => (await invocation.berth()).cancel((await submitted).id);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => cancel().catch(exitWithError));
  const { id, state } = await submitted;
  if (state !== "running" && !options.has("quiet")) note(`srun: job ${id} queued and waiting for resources`);

  const berth = await invocation.berth();
  const printer = new OutputPrinter(true);
  for await (const frame of berth.follow(id, { output: true, pace: true, task: 0 })) await printer.take(frame);
  return printer.whole ? exitCodeOf(berth, await berth.wait(id)) : EXIT.incomplete;
}

async function run(invocation: Invocation): Promise<number> {
  const { options, operands: command } = invocation.parse(SRUN, { interspersed: false });
  const [program = fail("No command given to execute")] = command;
  const { SLURM_JOB_ID, [SPOOL_VARIABLE]: spool } = process.env;
  if (options.has("pty")) fail("not supported: --pty; `berth run -it` and `berth exec -it` give a terminal");
  if ((options.text("mpi") ?? "none") !== "none")
    fail(`not supported: --mpi=${options.text("mpi")}; start MPI programs with mpirun`);
  if (options.has("jobid") && (!spool || options.text("jobid") !== SLURM_JOB_ID)) {
    fail("not supported: --jobid of another job; `berth exec` starts a process in one");
  }
  // Outside a job, the srun that then runs inside it gives the warning.
  if (!spool) return runAsJob(invocation, options, program);
  options.warnOfIgnored();
  return new Step(invocation, await invocation.berth(), options, spool).run(command);
}

export const srun: CommandDefinition = { grammar: SRUN, operands: "COMMAND [ARGUMENT...]", run };
