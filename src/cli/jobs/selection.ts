import type { Command } from "commander";
import type { Berth } from "../../client/berth.ts";
import type { JobRef } from "../../client/job-client.ts";
import { RefusedError } from "../../client/transport/errors.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { JobState } from "../../model/base/states.ts";
import type { SpecView } from "../../model/wire/api.ts";
import type { JobView } from "../../model/wire/views.ts";
import { type ClientOptions, connect } from "../connection/connect.ts";
import { states } from "../input/flags.ts";
import { EXIT } from "../terminal/exit.ts";
import { inform, note, print, report, safe } from "../terminal/output.ts";

/** Commands that act on jobs take their ids, or a description of them. */

export interface Selection extends ClientOptions {
  user?: string;
  queue?: string;
  state?: JobState[];
}

export interface JobAction {
  /** Of a selection, the jobs to which it applies. */
  appliesTo(job: JobView): boolean;
  act(berth: Berth, job: JobView): Promise<JobView>;
  describe(job: JobView): string;
}

const JOBS_LISTED = 20;

/** Ids are taken as they are, for the request that uses them to check; names are looked up. */
export async function jobIds(berth: Berth, refs: readonly JobRef[]): Promise<number[]> {
  const ids = new Set<number>();
  for (const ref of refs) {
    ids.add(/^[1-9]\d{0,14}$/.test(String(ref)) ? Number(ref) : (await berth.job(ref, { tasks: 0 })).id);
  }
  return [...ids];
}

/** Undefined for someone else's job. */
export function specIfAllowed(berth: Berth, id: number): Promise<SpecView | undefined> {
  return berth.spec(id).catch((error) => {
    if (error instanceof RefusedError && error.code === "forbidden") return undefined;
    throw error;
  });
}

export function addSelection(command: Command, queueFlag = "--queue"): Command {
  return command
    .option("--user <name>", "that user's live jobs (default: yours; for an administrator, everyone's)")
    .option(`${queueFlag} <queue>`, "the live jobs in that queue, or below it")
    .option("--state <states>", "the live jobs in these states", states);
}

/** Whether jobs are chosen by filters. Either ids or filters must be given, so that a missing id never means all jobs. */
export function isSelection(refs: string[], { user, queue, state }: Selection, queueFlag = "--queue"): boolean {
  const describes = (user ?? queue ?? state) !== undefined;
  if (describes === refs.length > 0) throw new InputError(`give either ids, or --user, ${queueFlag} or --state`);
  return describes;
}

/** Pods are passed over: they are for kubectl, and one among them would have the whole request refused. */
export async function select(berth: Berth, { user, queue, state }: Selection): Promise<JobView[]> {
  const me = await berth.me();
  const jobs: JobView[] = [];
  const query = { user: user ?? (me.admin ? undefined : me.name), queue, state, live: true };
  for await (const job of berth.allJobs(query)) if (job.kind !== "pod") jobs.push(job);
  if (jobs.length === 0 && queue !== undefined) await requireQueue(berth, queue);
  return jobs;
}

/** A mistyped queue must not look like one that has been emptied. */
async function requireQueue(berth: Berth, name: string): Promise<void> {
  const paths = [name, `root.${name}`].map((path) => path.toLowerCase());
  if ((await berth.queues()).some((queue) => paths.includes(queue.name))) return;
  throw new Error(`there is no queue ${name}; berth queues lists them`);
}

export function printAffected(jobs: JobView[], describe: (job: JobView) => string): void {
  for (const job of jobs.slice(0, JOBS_LISTED)) print(safe(describe(job)));
  if (jobs.length > JOBS_LISTED) print(`… and ${jobs.length - JOBS_LISTED} more`);
}

/** One unknown id refuses them all. After that, each job is a request of its own, and one refusal stops no other. */
export async function applyToJobs(refs: string[], selection: Selection, action: JobAction): Promise<void> {
  const berth = await connect(selection);
  const named: JobView[] = [];
  for (const ref of refs) named.push(await berth.job(ref, { tasks: 0 }));
  if (named.length === 1) {
    const job = await action.act(berth, named[0] as JobView);
    return report(selection, job, action.describe(job));
  }
  const jobs = refs.length > 0 ? named : (await select(berth, selection)).filter(action.appliesTo).reverse();
  const changed: JobView[] = [];
  for (const job of new Map(jobs.map((each) => [each.id, each])).values()) {
    try {
      changed.push(await action.act(berth, job));
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      inform(`job ${job.id} stays as it is: ${error.message}`);
      process.exitCode = EXIT.failed;
    }
  }
  if (jobs.length === 0) note("No live jobs match, so nothing was changed.");
  await report(selection, changed, () => printAffected(changed, action.describe));
}
