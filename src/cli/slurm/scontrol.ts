import type { Berth } from "../../client/berth.ts";
import { partitionOf } from "../../formats/batch/cluster.ts";
import { parseCount, parseName } from "../../formats/batch/values.ts";
import { parsePriority } from "../../formats/slurm/job.ts";
import { type Grammar, splitList } from "../../formats/slurm/options.ts";
import { parseTimeLimit } from "../../formats/slurm/values.ts";
import { formatRanges } from "../../model/base/ranges.ts";
import { fail, InputError } from "../../model/base/refusal.ts";
import { formatHosts, parseHosts } from "../../model/job/slurm-names.ts";
import type { ChangeBody } from "../../model/wire/api.ts";
import type { JobView } from "../../model/wire/views.ts";
import { print, safe } from "../terminal/output.ts";
import type { CommandDefinition, Invocation } from "./invocation.ts";
import { findOne } from "./jobs/ids.ts";
import { mapInBatches, selectSlurmJobs } from "./jobs/select.ts";
import { slurmJobsOf } from "./jobs/slurm-job.ts";
import { LIVE_STATES } from "./jobs/states.ts";
import { NULL } from "./notation.ts";
import { jobRecord, nodeRecord, partitionRecord, reservationRecord, type ShownRecord } from "./records.ts";

const GRAMMAR: Grammar = {
  honoured: "o,oneliner",
  redundant: "a,all d,details hide local Q,quiet v,verbose",
  refused: "M,clusters= json u,uid= yaml",
};

const COMMANDS = "show, hold, release, requeue, update and ping";

async function recordsOf(berth: Berth, kind: string, name: string | undefined): Promise<ShownRecord[]> {
  const named = <T>(all: T[], nameOf: (one: T) => string, noun: string): T[] =>
    name === undefined
      ? all
      : parseHosts(name).map((each) => all.find((one) => nameOf(one) === each) ?? fail(`${noun} ${each} not found`));
  if (/^job(s|id)?$/.test(kind)) {
    const slurmJobs = name
      ? await slurmJobsOf(berth, await findOne(berth, name))
      : await selectSlurmJobs(berth, { states: LIVE_STATES });
    return name && slurmJobs.length === 0
      ? fail(`Invalid job id specified: ${name}`)
      : mapInBatches(slurmJobs, jobRecord);
  }
  if (/^nodes?$/.test(kind)) return named(await berth.nodes(), (node) => node.name, "Node").map(nodeRecord);
  if (/^res(ervations?)?$/.test(kind))
    return named(await berth.reservations(), (each) => each.name, "Reservation").map(reservationRecord);
  if (!/^part(itions?)?$/.test(kind))
    fail(`not supported: show ${kind}; choose from job, node, partition, reservation, hostnames and hostlist`);
  const [queues, nodes] = await Promise.all([berth.queues(), berth.nodes()]);
  const leaves = queues.filter(({ leaf }) => leaf);
  return named(leaves, (queue) => partitionOf(queue.name), "Partition").map((queue) => partitionRecord(queue, nodes));
}

function describeRecord(record: ShownRecord, onOneLine: boolean): string {
  const lines = record.map((line) =>
    Object.entries(line)
      .flatMap(([key, value]) => (value === undefined ? [] : `${key}=${safe(String(value ?? NULL))}`))
      .join(" "),
  );
  return onOneLine ? lines.filter(Boolean).join(" ") : `${lines.filter(Boolean).join("\n   ")}\n`;
}

async function show(invocation: Invocation, words: string[], onOneLine: boolean): Promise<void> {
  const [kind = "", name] = words.flatMap((word, position) => (position === 0 ? word.toLowerCase().split("=") : word));
  if (/^host(names?|list)$/.test(kind)) {
    const hosts = parseHosts(
      name ?? process.env.SLURM_JOB_NODELIST ?? fail("name the hosts; SLURM_JOB_NODELIST is not set"),
    );
    for (const line of kind === "hostlist" ? [formatHosts(hosts)] : hosts) print(safe(line));
  } else
    for (const record of await recordsOf(await invocation.berth(), kind, name))
      print(describeRecord(record, onOneLine));
}

/** Berth holds and changes whole jobs. */
async function wholeJob(berth: Berth, id: string): Promise<JobView> {
  const { job, tasks } = await findOne(berth, id);
  return tasks && job.taskCount > 1 ? fail(`not supported: changing only some tasks of job ${job.id}`) : job;
}

function readChange(key: string, value: string, { timeLimitMs }: JobView): ChangeBody {
  if (key === "name" || key === "jobname") return { name: parseName(value) };
  if (key === "partition") return { queue: value };
  if (key === "priority") return { priority: parsePriority(value) };
  if (key === "nice") return { priority: 0 - parsePriority(value) };
  if (key === "arraytaskthrottle") return { maxParallel: parseCount(value, 0) || null };
  if (!/^timelimit[+-]?$/.test(key)) fail(`not supported: updating ${key}`);
  const [, sign, time = ""] = /^([+-]?)(.*)$/s.exec(`${key.slice("timelimit".length)}${value}`) ?? [];
  const givenMs = parseTimeLimit(time);
  if (!sign) return { timeLimitMs: givenMs ?? fail("not supported: taking a job's time limit away") };
  return { timeLimitMs: (timeLimitMs ?? fail("the job has no time limit")) + (sign === "+" ? 1 : -1) * (givenMs ?? 0) };
}

async function update(berth: Berth, words: string[]): Promise<void> {
  const pairs = words.map((word) => /^([^=]+)=(.*)$/s.exec(word) ?? fail(`${JSON.stringify(word)} is not KEY=VALUE`));
  const settings = pairs.map(([, key = "", value = ""]) => ({ key: key.toLowerCase(), value }));
  const subject =
    settings.find(({ key }) => key === "jobid" || key === "job") ??
    fail("not supported: updating anything but a JobId");
  for (const id of splitList(subject.value)) {
    const job = await wholeJob(berth, id);
    const changes = settings
      .filter((setting) => setting !== subject)
      .map(({ key, value }) => readChange(key, value, job));
    await berth.change(job.id, Object.assign({}, ...changes));
  }
}

/** What is running is stopped to run again, and what has failed is retried. */
async function requeue(berth: Berth, id: string): Promise<void> {
  const found = await findOne(berth, id);
  const { job } = found;
  const body = { tasks: found.tasks && formatRanges(found.tasks) };
  const states = (await slurmJobsOf(berth, found)).map(({ state }) => state);
  if (states.every((state) => state === "COMPLETED")) throw new InputError(`job ${id} has succeeded; submit it anew`);
  const ended = states.filter((state) => !LIVE_STATES.includes(state));
  const hasFailures = ended.some((state) => state !== "COMPLETED" && state !== "CANCELLED");
  if (hasFailures || ended.length === states.length) await berth.retry(job.id, body);
  // Last, since a job that requeues itself may not outlive this.
  if (states.includes("RUNNING")) await berth.requeue(job.id, body);
}

const ON_JOBS: Record<string, (berth: Berth, id: string) => Promise<unknown>> = {
  hold: async (berth, id) => berth.suspend((await wholeJob(berth, id)).id),
  release: async (berth, id) => berth.resume((await wholeJob(berth, id)).id),
  requeue,
};

async function run(invocation: Invocation): Promise<number> {
  const { options, operands } = invocation.parse(GRAMMAR);
  const [first = fail(`name a command, from ${COMMANDS}`), ...words] = operands;
  const command = first.toLowerCase().replace(/^uhold$/, "hold");
  const act = Object.hasOwn(ON_JOBS, command) ? ON_JOBS[command] : undefined;
  if (command === "show") await show(invocation, words, options.has("oneliner"));
  else if (command === "update") await update(await invocation.berth(), words);
  else if (command === "ping") {
    await (await invocation.berth()).me();
    print("Slurmctld(primary) at berth is UP");
  } else if (!act) fail(`not supported: ${first}; there are ${COMMANDS}, and \`berth reserve\` makes reservations`);
  else if (words.length === 0) fail(`${command} needs a job's id`);
  else for (const id of words.flatMap(splitList)) await act(await invocation.berth(), id.replace(/^job(id)?=/i, ""));
  return 0;
}

export const scontrol: CommandDefinition = { grammar: GRAMMAR, operands: "COMMAND [ARGUMENT...]", run };
