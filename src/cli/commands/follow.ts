import type { Command } from "commander";
import type { JobEnd, JobFrame } from "../../client/follow.ts";
import { formatDuration } from "../../model/base/quantities.ts";
import { hasEnded } from "../../model/base/states.ts";
import type { JobView } from "../../model/wire/views.ts";
import { systemClock } from "../../platform/clock.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { OutputPrinter } from "../follow/printer.ts";
import { reportOutage, watchJob } from "../follow/watch.ts";
import { duration, integer } from "../input/flags.ts";
import { describeEnd, describeOutcome, explainFailures, jobTitle } from "../jobs/outcome.ts";
import { EXIT, exit } from "../terminal/exit.ts";
import { inform, print, safe, toJson, warn, write } from "../terminal/output.ts";

export function register(program: Command): void {
  clientCommand(program, "logs <id>", "print a job's output: stdout on stdout, stderr on stderr")
    .option("-f, --follow", "go on until the job ends")
    .option("--task <index>", "only that task", integer(0, Number.MAX_SAFE_INTEGER))
    .action(logs);
  clientCommand(program, "wait <id...>", "wait for jobs to end; exit 0 if all succeeded")
    .option("--timeout <duration>", "give up after this long, with exit code 124", duration)
    .action(wait);
}

async function logs(ref: string, options: ClientOptions & { follow?: boolean; task?: number }): Promise<void> {
  const { follow = false, task } = options;
  const berth = await connect(options);
  const frames = berth.follow(ref, { output: true, follow, task, onOutage: reportOutage });
  if (options.json) return printAsJson(frames, follow);
  const printer = new OutputPrinter(task !== undefined);
  for await (const frame of frames) {
    await printer.take(frame);
    if (frame.type === "end") explainSilence(frame);
    if (isLoss(frame)) process.exitCode = EXIT.incomplete;
  }
}

/** The output of a lost attempt counts only if the task had no later one. */
function isLoss(frame: JobFrame): boolean {
  if (frame.type === "warning") return frame.incomplete === true;
  const task = frame.type === "end" && frame.task?.state === "failed" ? frame.task : undefined;
  return task?.attempts.at(-1)?.missing.some(({ part }) => part === "all") ?? false;
}

function explainSilence({ job, task }: JobEnd): void {
  const last = task?.attempts.at(-1);
  if (job.schedule) inform(`a schedule prints nothing itself; \`berth ps --parent ${job.id}\` lists its runs`);
  else if (job.kind === "pod") inform(`Kubernetes keeps the output of ${job.name}; \`kubectl logs\` prints it`);
  else if (last?.reason === "unstartable") inform(describeEnd(last));
  else if (job.startedAt === null && hasEnded(job.state)) inform(describeOutcome(job, task));
  else if (job.startedAt === null) inform(`job ${job.id} has not started; -f waits for it, and \`berth why\` says why`);
}

/** A list of pieces of text, or while following, one on each line. */
async function printAsJson(frames: AsyncIterable<JobFrame>, follow: boolean): Promise<void> {
  // A character may be split between two pieces.
  const decoders = new Map<string, InstanceType<typeof TextDecoder>>();
  let pieces = 0;
  for await (const frame of frames) {
    if (frame.type === "warning") warn(frame.message);
    if (isLoss(frame)) process.exitCode = EXIT.incomplete;
    if (frame.type === "attempt")
      for (const name of ["stdout", "stderr"]) decoders.delete(`${frame.attempt.id}/${name}`);
    if (frame.type !== "output") continue;
    const { index, name, attempt, stream } = frame;
    const decoder = decoders.get(`${attempt}/${stream}`) ?? new TextDecoder();
    decoders.set(`${attempt}/${stream}`, decoder);
    const text = decoder.decode(Buffer.from(frame.data, "base64"), { stream: true });
    const piece = toJson({ index, name, attempt, stream, text });
    await write(process.stdout, follow ? `${piece}\n` : `${pieces++ === 0 ? "[" : ","}\n  ${piece}`);
  }
  if (!follow) print(pieces === 0 ? "[]" : "\n]");
}

async function wait(refs: string[], options: ClientOptions & { timeout?: number }): Promise<void> {
  const timeout = new AbortController();
  if (options.timeout !== undefined) systemClock.after(options.timeout, () => timeout.abort());
  const berth = await connect(options);
  // All are looked up first, so that a mistyped one is refused at once.
  const jobs: JobView[] = [];
  for (const ref of refs) jobs.push(await berth.job(ref, { tasks: 0 }));

  process.exitCode = EXIT.closedPipe;
  const ended: JobView[] = [];
  for (const job of jobs) {
    // The limit is on waiting, so a job that has already ended is reported whatever the time.
    const signal = hasEnded(job.state) ? undefined : timeout.signal;
    const end = await watchJob(berth, job.id, { signal }).catch((error) => {
      if (error !== timeout.signal.reason) throw error;
    });
    if (!end) {
      inform(`timed out: ${jobTitle(job)} has not ended after ${formatDuration(options.timeout ?? 0)}`);
      return exit(EXIT.timeout);
    }
    ended.push(end.job);
    if (!options.json) print(safe(describeOutcome(end.job, end.task)));
    else if (end.job.state === "failed") inform(describeOutcome(end.job, end.task));
    await explainFailures(berth, end.job);
  }
  if (options.json) print(toJson(ended, 2));
  exit(ended.every((job) => job.state === "succeeded") ? 0 : EXIT.failed);
}
