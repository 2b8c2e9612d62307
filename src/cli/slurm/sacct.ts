import { partitionOf } from "../../formats/batch/cluster.ts";
import { type Grammar, type Options, splitList } from "../../formats/slurm/options.ts";
import { parseInstant } from "../../formats/slurm/values.ts";
import { fail } from "../../model/base/refusal.ts";
import { formatHosts } from "../../model/job/slurm-names.ts";
import { print, safe } from "../terminal/output.ts";
import type { CommandDefinition, Invocation } from "./invocation.ts";
import { parseTarget } from "./jobs/ids.ts";
import { mapInBatches, readFilters, selectSlurmJobs } from "./jobs/select.ts";
import type { SlurmJob } from "./jobs/slurm-job.ts";
import { parseStates } from "./jobs/states.ts";
import { clock, size, timestamp } from "./notation.ts";

const GRAMMAR: Grammar = {
  honoured: `a,allusers b,brief delimiter= E,endtime= o,format= fields= e,helpformat j,jobs= name= n,noheader N,nodelist=
    p,parsable P,parsable2 r,partition= S,starttime= s,state= u,user=`,
  redundant: "X,allocations L,allclusters D,duplicates local noconvert v,verbose",
  refused: "A,accounts= M,clusters= json l,long q,qos= T,truncate units= yaml",
};

const USUAL = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
const BRIEF = "JobID,State,ExitCode";

type Value = (slurmJob: SlurmJob) => string | number | Promise<string>;

const seconds = (ms: number): number => Math.floor(ms / 1000);
const allocated = ({ attempts, cpus }: SlurmJob): number => (attempts.length > 0 ? cpus : 0);

function trackable({ job, cpus, nodeCount }: SlurmJob): string {
  const { gpus = 0, memory = 0 } = job.resources;
  return `cpu=${cpus},${gpus > 0 ? `gres/gpu=${gpus * nodeCount},` : ""}mem=${size(memory * nodeCount)},node=${nodeCount}`;
}

function peakMemory({ attempts }: SlurmJob): string {
  const peak = Math.max(0, ...attempts.map((attempt) => attempt.peakMemory ?? 0));
  return peak > 0 ? `${Math.ceil(peak / 1024)}K` : "";
}

/** Each has its usual width, which is negative for text that starts at the left. */
const FIELDS: Record<string, [width: number, value: Value]> = {
  JobID: [-12, ({ id }) => id],
  JobIDRaw: [-12, ({ rawId }) => rawId],
  JobName: [10, ({ job }) => job.name],
  User: [9, ({ job }) => job.user],
  Partition: [10, ({ job }) => partitionOf(job.queue)],
  Cluster: [10, () => "berth"],
  Reservation: [20, ({ job }) => job.reservation ?? ""],
  State: [10, ({ state }) => (state === "COMPLETING" ? "RUNNING" : state)],
  ExitCode: [8, ({ exitCode }) => exitCode],
  Reason: [22, (slurmJob) => slurmJob.reason()],
  NodeList: [15, ({ nodes }) => formatHosts(nodes) || "None assigned"],
  NNodes: [8, ({ nodeCount }) => nodeCount],
  AllocNodes: [10, ({ nodes }) => nodes.length],
  AllocCPUS: [10, allocated],
  NCPUS: [10, ({ cpus }) => cpus],
  ReqCPUS: [8, ({ cpus }) => cpus],
  ReqMem: [10, ({ job, nodeCount }) => size((job.resources.memory ?? 0) * nodeCount)],
  ReqTRES: [10, trackable],
  AllocTRES: [10, (slurmJob) => (allocated(slurmJob) > 0 ? trackable(slurmJob) : "")],
  MaxRSS: [10, peakMemory],
  Submit: [19, ({ job }) => timestamp(job.submittedAt)],
  Start: [19, ({ startedAt }) => timestamp(startedAt)],
  End: [19, ({ endedAt }) => timestamp(endedAt)],
  Elapsed: [10, ({ elapsedMs }) => clock(elapsedMs)],
  ElapsedRaw: [10, ({ elapsedMs }) => seconds(elapsedMs)],
  Timelimit: [10, ({ job }) => clock(job.timeLimitMs)],
  TimelimitRaw: [12, ({ job }) => (job.timeLimitMs === null ? "UNLIMITED" : Math.ceil(job.timeLimitMs / 60_000))],
  CPUTime: [10, ({ elapsedMs, cpus }) => clock(seconds(elapsedMs) * cpus * 1000)],
  CPUTimeRAW: [10, ({ elapsedMs, cpus }) => seconds(elapsedMs) * cpus],
  TotalCPU: [10, ({ attempts }) => clock(attempts.reduce((total, { cpuMs }) => total + (cpuMs ?? 0), 0))],
  Priority: [10, ({ job }) => job.priority],
  Account: [10, async (slurmJob) => (await slurmJob.spec())?.env.SLURM_JOB_ACCOUNT ?? ""],
  QOS: [10, async (slurmJob) => (await slurmJob.spec())?.env.SLURM_JOB_QOS ?? ""],
  Comment: [14, async (slurmJob) => (await slurmJob.spec())?.batch?.comment ?? ""],
  WorkDir: [20, async (slurmJob) => (await slurmJob.spec())?.cwd ?? ""],
};

interface Column {
  name: string;
  width: number;
  value: Value;
}

/** `JobID%20`. As in Slurm, the start of a field's name will do. */
function parseColumn(text: string): Column {
  const [, written = "", width] =
    /^([^%]+)(?:%(-?\d{1,4}))?$/.exec(text.trim()) ?? fail(`Invalid field requested: ${text}`);
  const wanted = written.toLowerCase();
  const fields = Object.entries(FIELDS);
  const [name, [usualWidth, value]] =
    fields.find(([known]) => known.toLowerCase() === wanted) ??
    fields.find(([known]) => known.toLowerCase().startsWith(wanted)) ??
    fail(`not supported: the field ${written}; --helpformat lists the fields`);
  return { name, width: Number(width) || usualWidth, value };
}

function fit(text: string, width: number): string {
  const length = Math.abs(width);
  if (text.length > length) return `${text.slice(0, length - 1)}+`;
  return width < 0 ? text.padEnd(length) : text.padStart(length);
}

function linesOf(rows: string[][], columns: Column[], options: Options): string[] {
  const style = options.latest("parsable", "parsable2");
  const delimiter = options.text("delimiter") ?? "|";
  const headings = [columns.map(({ name }) => name)];
  if (!style) headings.push(columns.map(({ width }) => "-".repeat(Math.abs(width))));
  return [...(options.has("noheader") ? [] : headings), ...rows].map((cells) =>
    style
      ? `${cells.join(delimiter)}${style === "parsable" ? delimiter : ""}`
      : columns.map(({ width }, position) => `${fit(cells[position] as string, width)} `).join(""),
  );
}

async function run(invocation: Invocation): Promise<number> {
  const options = invocation.options(GRAMMAR);
  if (options.has("helpformat")) {
    print(Object.keys(FIELDS).sort().join("\n"));
    return 0;
  }
  const usual = options.has("brief") ? BRIEF : process.env.SACCT_FORMAT || USUAL;
  const columns = (options.list("format") ?? options.list("fields") ?? splitList(usual)).map(parseColumn);
  const targets = options.list("jobs")?.map((id) => parseTarget(id.replace(/\.batch$/, "")));
  const [sinceMs, untilMs = Number.POSITIVE_INFINITY] = ["starttime", "endtime"].map((name) =>
    options.read(name, (text) => parseInstant(text, Date.now(), undefined, { past: true })),
  );
  const berth = await invocation.berth();
  const isMine = !(targets || options.has("allusers") || options.has("user"));
  const states = options.list("state");
  const slurmJobs = await selectSlurmJobs(berth, {
    targets,
    ...(await readFilters(berth, options, isMine)),
    states: states && parseStates(states),
    sinceMs: sinceMs ?? (targets ? undefined : new Date().setHours(0, 0, 0, 0)),
  });
  const rows = await mapInBatches(
    slurmJobs.filter(({ job }) => Date.parse(job.submittedAt) <= untilMs),
    (slurmJob) => Promise.all(columns.map(async ({ value }) => safe(String(await value(slurmJob))))),
  );
  const lines = linesOf(rows, columns, options);
  if (lines.length > 0) print(lines.join("\n"));
  return 0;
}

export const sacct: CommandDefinition = { grammar: GRAMMAR, operands: "", run };
