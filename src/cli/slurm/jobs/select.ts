import type { Berth } from "../../../client/berth.ts";
import { partitionOf } from "../../../formats/batch/cluster.ts";
import type { Options } from "../../../formats/slurm/options.ts";
import { parseHosts } from "../../../model/job/slurm-names.ts";
import type { JobView } from "../../../model/wire/views.ts";
import { type FoundJob, find, type Target } from "./ids.ts";
import { type SlurmJob, slurmJobsOf } from "./slurm-job.ts";
import { LIVE_STATES, type SlurmState } from "./states.ts";

/** A job must match every field that is given. */
export interface Selection {
  targets?: Target[] | undefined;
  users?: string[] | undefined;
  names?: string[] | undefined;
  partitions?: string[] | undefined;
  reservations?: string[] | undefined;
  nodes?: string[] | undefined;
  states?: SlurmState[] | undefined;
  /** Leaves out the jobs that had ended by then. */
  sinceMs?: number | undefined;
  unfold?: boolean;
}

const REQUESTS_AT_ONCE = 16;

export async function mapInBatches<T, U>(items: readonly T[], work: (item: T) => Promise<U>): Promise<U[]> {
  const results: U[] = [];
  for (let at = 0; at < items.length; at += REQUESTS_AT_ONCE) {
    results.push(...(await Promise.all(items.slice(at, at + REQUESTS_AT_ONCE).map(work))));
  }
  return results;
}

/** Scripts say `-u $USER`, and their owner may have another name in Berth. */
async function resolveUsers(berth: Berth, users: string[] | undefined, me: boolean): Promise<string[] | undefined> {
  const account = process.env.USER ?? process.env.LOGNAME;
  if (!me && !users?.some((user) => user === account)) return users;
  return [...(users ?? []).filter((user) => user !== account), (await berth.me()).name];
}

/** The options that `squeue`, `sacct` and `scancel` share. With `me`, the caller is among the users. */
export async function readFilters(berth: Berth, options: Options, me: boolean): Promise<Selection> {
  return {
    users: await resolveUsers(berth, options.list("user"), me),
    names: options.list("name"),
    partitions: options.list("partition"),
    reservations: options.list("reservation"),
    nodes: options.read("nodelist", parseHosts),
  };
}

const isAmong = (list: string[] | undefined, value: string | null): boolean => !list || list.includes(value ?? "");
const only = (list: string[] | undefined): string | undefined => (list?.length === 1 ? list[0] : undefined);

function matches(job: JobView, { users, names, partitions, reservations, sinceMs = 0 }: Selection): boolean {
  const wanted = partitions?.map((name) => partitionOf(name.toLowerCase()));
  return (
    isAmong(users, job.user) &&
    isAmong(names, job.name) &&
    isAmong(wanted, partitionOf(job.queue)) &&
    isAmong(reservations, job.reservation) &&
    (job.endedAt === null || Date.parse(job.endedAt) >= sinceMs)
  );
}

function wantsOnlyLive({ states }: Selection): boolean {
  return states?.every((state) => LIVE_STATES.includes(state)) ?? false;
}

/** Oldest first. Services, schedules and pods are nothing that Slurm has, and are found only by their ids. */
export async function selectJobs(berth: Berth, selection: Selection): Promise<FoundJob[]> {
  const { targets, users, names } = selection;
  const found: FoundJob[] = [];
  if (targets)
    found.push(...(await mapInBatches(targets, (target) => find(berth, target))).flatMap((each) => each ?? []));
  else {
    const query = { user: only(users), name: only(names), live: wantsOnlyLive(selection) || undefined };
    for await (const job of berth.allJobs(query))
      if (job.kind === "batch" || job.kind === "workflow") found.push({ job });
  }
  return found.filter(({ job }) => matches(job, selection)).sort((a, b) => a.job.id - b.job.id);
}

export async function selectSlurmJobs(berth: Berth, selection: Selection): Promise<SlurmJob[]> {
  const { states, nodes, unfold } = selection;
  const reading = { live: wantsOnlyLive(selection), unfold };
  const jobs = await selectJobs(berth, selection);
  const slurmJobs = await mapInBatches(jobs, (found) => slurmJobsOf(berth, found, reading));
  return [...new Map(slurmJobs.flat().map((slurmJob) => [slurmJob.id, slurmJob])).values()].filter(
    (slurmJob) => isAmong(states, slurmJob.state) && (!nodes || slurmJob.nodes.some((node) => nodes.includes(node))),
  );
}
