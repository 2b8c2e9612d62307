import { partitionOf } from "../../formats/batch/cluster.ts";
import { type Grammar, splitList } from "../../formats/slurm/options.ts";
import { InputError } from "../../model/base/refusal.ts";
import { formatHosts } from "../../model/job/slurm-names.ts";
import { print } from "../terminal/output.ts";
import { type Field, parseFormat, printRows, readColumns } from "./columns.ts";
import type { CommandDefinition, Invocation } from "./invocation.ts";
import { find, parseTarget } from "./jobs/ids.ts";
import { mapInBatches, readFilters, selectSlurmJobs } from "./jobs/select.ts";
import type { SlurmJob } from "./jobs/slurm-job.ts";
import { LIVE_STATES, parseStates, STATE_CODES } from "./jobs/states.ts";
import { dateLine, NULL, shortClock, size, timestamp } from "./notation.ts";

const GRAMMAR: Grammar = {
  honoured: `r,array o,format= O,Format= j,jobs? l,long me n,name= h,noheader w,nodelist= p,partition= R,reservation=
    S,sort= start t,states= u,user=`,
  redundant: "a,all hide local noconvert v,verbose",
  refused: "A,account= M,clusters= federation i,iterate= json L,licenses= P,priority q,qos= s,steps? yaml",
};

const FORMATS = {
  usual: "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R",
  long: "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R",
  start: "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R",
};

/** Slurm forgets a job this long after its end. One that is asked for by id is shown however old it is. */
const REMEMBERED_MS = 300_000;

export function expectedEnd({ job, startedAt, endedAt }: SlurmJob): string | null {
  if (endedAt || !startedAt || job.timeLimitMs === null) return endedAt;
  return new Date(Date.parse(startedAt) + job.timeLimitMs).toISOString();
}

async function nodesOrReason(slurmJob: SlurmJob): Promise<string> {
  return ["PENDING", "FAILED", "TIMEOUT"].includes(slurmJob.state)
    ? `(${await slurmJob.reason()})`
    : formatHosts(slurmJob.nodes);
}

const FIELDS: Field<SlurmJob>[] = [
  ["i", "jobarrayid", "JOBID", ({ id }) => id],
  ["A", "jobid", "JOBID", ({ rawId }) => rawId],
  ["F", "arrayjobid", "ARRAY_JOB_ID", ({ job }) => job.id],
  ["K", "arraytaskid", "ARRAY_TASK_ID", ({ indices }) => indices?.replace(/[[\]]/g, "") ?? "N/A"],
  ["j", "name", "NAME", ({ job }) => job.name],
  ["u", "username", "USER", ({ job }) => job.user],
  ["P", "partition", "PARTITION", ({ job }) => partitionOf(job.queue)],
  ["t", "statecompact", "ST", ({ state }) => STATE_CODES[state]],
  ["T", "state", "STATE", ({ state }) => state],
  ["r", "reason", "REASON", (slurmJob) => slurmJob.reason()],
  ["R", "reasonlist", "NODELIST(REASON)", nodesOrReason],
  ["N", "nodelist", "NODELIST", ({ nodes }) => formatHosts(nodes)],
  ["Y", "schednodes", "SCHEDNODES", () => NULL],
  ["B", "batchhost", "EXEC_HOST", ({ nodes }) => nodes[0] ?? "n/a"],
  ["D", "numnodes", "NODES", ({ nodeCount }) => nodeCount],
  ["C", "numcpus", "CPUS", ({ cpus }) => cpus],
  ["c", "mincpus", "MIN_CPUS", ({ cpus, nodeCount }) => cpus / nodeCount],
  ["m", "minmemory", "MIN_MEMORY", ({ job }) => size(job.resources.memory)],
  ["b", "tres-per-node", "TRES_PER_NODE", ({ job }) => (job.resources.gpus ? `gres:gpu:${job.resources.gpus}` : "N/A")],
  ["M", "timeused", "TIME", ({ elapsedMs }) => shortClock(elapsedMs)],
  ["l", "timelimit", "TIME_LIMIT", ({ job }) => shortClock(job.timeLimitMs)],
  [
    "L",
    "timeleft",
    "TIME_LEFT",
    ({ job, elapsedMs }) => shortClock(job.timeLimitMs && Math.max(0, job.timeLimitMs - elapsedMs)),
  ],
  ["V", "submittime", "SUBMIT_TIME", ({ job }) => timestamp(job.submittedAt)],
  ["S", "starttime", "START_TIME", async (slurmJob) => timestamp(await slurmJob.expectedStart(), "N/A")],
  ["e", "endtime", "END_TIME", (slurmJob) => timestamp(expectedEnd(slurmJob), "N/A")],
  ["Q", "prioritylong", "PRIORITY", ({ job }) => job.priority],
  ["v", "reservation", "RESERVATION", ({ job }) => job.reservation ?? NULL],
  ["Z", "workdir", "WORK_DIR", async (slurmJob) => (await slurmJob.spec())?.cwd ?? NULL],
  ["o", "command", "COMMAND", async (slurmJob) => (await slurmJob.spec())?.batch?.path ?? NULL],
  ["k", "comment", "COMMENT", async (slurmJob) => (await slurmJob.spec())?.batch?.comment ?? NULL],
  ["a", "account", "ACCOUNT", async (slurmJob) => (await slurmJob.spec())?.env.SLURM_JOB_ACCOUNT ?? NULL],
  ["q", "qos", "QOS", async (slurmJob) => (await slurmJob.spec())?.env.SLURM_JOB_QOS ?? NULL],
  ["E", "dependency", "DEPENDENCY", async (slurmJob) => (await slurmJob.spec())?.env.SLURM_JOB_DEPENDENCY ?? NULL],
];

/** `keys` is like `P,-t`. */
async function sorted(slurmJobs: SlurmJob[], keys: string): Promise<SlurmJob[]> {
  const signs = splitList(keys).map((key) => (key.startsWith("-") ? -1 : 1));
  const columns = parseFormat(keys.replace(/(^|,)[+-]?/g, "%"), FIELDS);
  const rows = await mapInBatches(slurmJobs, async (slurmJob) => ({
    slurmJob,
    values: await Promise.all(columns.map(async ({ field }) => String(await field[3](slurmJob)))),
  }));
  const { compare } = new Intl.Collator("en", { numeric: true });
  const order = (a: string[], b: string[]): number =>
    signs.map((sign, key) => sign * compare(a[key] as string, b[key] as string)).find(Boolean) ?? 0;
  return rows.sort((a, b) => order(a.values, b.values)).map(({ slurmJob }) => slurmJob);
}

async function run(invocation: Invocation): Promise<number> {
  // The list of `--jobs` may stand apart from it.
  const { options, operands } = invocation.parse(GRAMMAR);
  if (operands.length > 0 && !options.has("jobs")) throw new InputError(`Unrecognized option: ${operands[0]}`);
  const ids = [...(options.list("jobs") ?? []), ...operands.flatMap(splitList)];
  const targets = ids.length > 0 ? ids.map(parseTarget) : undefined;
  const style = (options.latest("long", "start") ?? "usual") as keyof typeof FORMATS;
  const columns = readColumns(options, FIELDS, (style === "usual" && process.env.SQUEUE_FORMAT) || FORMATS[style]);
  const berth = await invocation.berth();
  const slurmJobs = await selectSlurmJobs(berth, {
    targets,
    ...(await readFilters(berth, options, options.has("me"))),
    states: parseStates(options.list("states") ?? (style === "start" ? ["PD"] : LIVE_STATES)),
    sinceMs: targets ? undefined : Date.now() - REMEMBERED_MS,
    unfold: options.has("array"),
  });
  const [lone, second] = targets ?? [];
  if (slurmJobs.length === 0 && lone && !second && !(await find(berth, lone))) {
    throw new InputError("Invalid job id specified");
  }
  const keys = options.text("sort");
  const waitingFirst = (a: SlurmJob, b: SlurmJob): number =>
    Number(b.state === "PENDING") - Number(a.state === "PENDING");
  const rows = keys ? await sorted(slurmJobs, keys) : slurmJobs.sort(waitingFirst);
  if (style === "long" && !options.has("noheader")) print(dateLine());
  await printRows(rows, columns, options);
  return 0;
}

export const squeue: CommandDefinition = { grammar: GRAMMAR, operands: "", run };
