import type { Command } from "commander";
import { RefusedError } from "../../client/transport/errors.ts";
import { formatDuration, parseDuration } from "../../model/base/quantities.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { ChangeBody } from "../../model/wire/api.ts";
import type { JobView } from "../../model/wire/views.ts";
import { clientCommand } from "../connection/connect.ts";
import { flagValue, given, integer } from "../input/flags.ts";
import { jobTitle } from "../jobs/outcome.ts";
import { addSelection, applyToJobs, isSelection, type Selection } from "../jobs/selection.ts";

interface NewLimit {
  ms: number;
  /** To be added to the present one. */
  isRelative: boolean;
}

/** `--queue` says where a job is to go, so here the selection's queue is `--in-queue`. */
interface ChangeOptions extends Selection {
  inQueue?: string;
  time?: NewLimit;
  priority?: number;
  maxParallel?: number | "none";
  maxFailures?: number | "none";
  name?: string;
}

const newLimit = flagValue((text): NewLimit => {
  const ms = parseDuration(text.replace(/^[+-]/, ""));
  return { ms: text.startsWith("-") ? -ms : ms, isRelative: /^[+-]/.test(text) };
});

function countOrNone(text: string): number | "none" {
  return text === "none" ? text : integer(1)(text);
}

export function register(program: Command): void {
  const command = clientCommand(program, "change [id...]", "change live jobs' limits, priority, queue or name")
    .option("--time <duration>", "each task's limit, running ones too: 4h, or +1h and -30m", newLimit)
    .option("--priority <n>", "higher goes first among your own jobs", integer(-(2 ** 31)))
    .option("--queue <queue>", "move it there, while none of its tasks is running")
    .option("--max-parallel <n|none>", "run no more than this many at once", countOrNone)
    .option("--max-failures <n|none>", "start no more once this many have failed", countOrNone)
    .option("--name <name>", "rename it")
    .optionsGroup("In place of ids:");
  addSelection(command, "--in-queue").action(change);
}

function limitFor({ id, timeLimitMs }: JobView, { ms, isRelative }: NewLimit): number {
  const refuse = (message: string): never => {
    throw new RefusedError({ code: "conflict", message });
  };
  const limitMs = isRelative ? ms + (timeLimitMs ?? refuse(`job ${id} has no time limit; give a whole one`)) : ms;
  return limitMs > 0 ? limitMs : refuse(`that would leave job ${id} no time; berth cancel stops it`);
}

function describeTerms(job: JobView, options: ChangeOptions): string {
  const { timeLimitMs, priority, queue, maxParallel, maxFailures } = job;
  const terms = [
    options.time && timeLimitMs !== null && `time limit ${formatDuration(timeLimitMs)}`,
    options.priority !== undefined && `priority ${priority}`,
    options.queue !== undefined && `queue ${queue}`,
    options.maxParallel && `max parallel ${maxParallel ?? "none"}`,
    options.maxFailures && `max failures ${maxFailures ?? "none"}`,
  ].filter(Boolean);
  return `${jobTitle(job)}: ${terms.join(", ") || "renamed"}`;
}

async function change(refs: string[], options: ChangeOptions): Promise<void> {
  const { time, priority, queue, name } = options;
  const [maxParallel, maxFailures] = [options.maxParallel, options.maxFailures].map((n) => (n === "none" ? null : n));
  const terms: ChangeBody = given({ priority, queue, name, maxParallel, maxFailures });
  if (!time && Object.keys(terms).length === 0)
    throw new InputError("say what to change: --time, --priority, --queue, --max-parallel, --max-failures or --name");
  const selection = { ...options, queue: options.inQueue };
  isSelection(refs, selection, "--in-queue");
  await applyToJobs(refs, selection, {
    appliesTo: (job) => job.kind === "batch",
    act: async (berth, job) => berth.change(job.id, { ...terms, ...(time && { timeLimitMs: limitFor(job, time) }) }),
    describe: (job) => describeTerms(job, options),
  });
}
