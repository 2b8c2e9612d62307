import { spread } from "../../../formats/batch/layout.ts";
import { parseCount } from "../../../formats/batch/values.ts";
import type { Options } from "../../../formats/slurm/options.ts";
import { parseCounted, readTasksPerNode } from "../../../formats/slurm/resources.ts";
import { parseDevices, parseNodes } from "../../../formats/slurm/values.ts";
import { fail } from "../../../model/base/refusal.ts";
import { parseCounts, parseHosts } from "../../../model/job/slurm-names.ts";

/** A step is one `srun` inside a job: some tasks, on some of the job's nodes. */

type Variables = Readonly<Record<string, string | undefined>>;

/** One of the job's nodes, with all that the job has there, or with what of that is free. */
export interface NodeResources {
  rank: number;
  name: string;
  cpus: number;
  gpus: string[];
}

/** What a step takes of a node. */
export interface Share extends NodeResources {
  tasks: number;
}

export interface StepPlan {
  /** The ranks that it may use, in order of preference. It must have the first `required` of them. */
  candidates: number[];
  required: number;
  tasksPerNode: number[];
  cpusPerTask: number;
  /** None if it only sees the job's, as every step may. */
  gpusFor(tasks: number): number;
  /** Whether each task sees only its own. */
  bindsGpus: boolean;
}

export const TOO_MANY = "More processors requested than permitted";

export function jobNodesOf(env: Variables): NodeResources[] {
  const cpus = parseCounts(env.SLURM_JOB_CPUS_PER_NODE ?? "");
  const hosts = parseHosts(env.SLURM_JOB_NODELIST ?? "");
  return hosts.map((name, rank) => ({ rank, name, cpus: cpus[rank] ?? 1, gpus: [] }));
}

function readCandidates(options: Options, jobNodes: NodeResources[]): Pick<StepPlan, "candidates" | "required"> {
  const rankOf = (host: string): number =>
    jobNodes.find(({ name }) => name === host)?.rank ?? fail(`the node ${host} is not among the job's`);
  const named = [...new Set(options.read("nodelist", parseHosts))].map(rankOf);
  const excluded = options.read("exclude", parseHosts) ?? [];
  const first = options.read("relative", (text) => parseCount(text, 0)) ?? 0;
  const others = jobNodes.filter(
    ({ rank, name }) => rank >= first && !named.includes(rank) && !excluded.includes(name),
  );
  return { candidates: [...named, ...others.map(({ rank }) => rank)], required: named.length };
}

function readGpus(options: Options, env: Variables, nodes: number): Pick<StepPlan, "gpusFor" | "bindsGpus"> {
  const inAll = options.read("gpus", parseDevices);
  const perNode =
    options.read("gpus-per-node", parseDevices)?.count ??
    options.read("gres", parseCounted)?.get("gpu")?.count ??
    (inAll && Math.ceil(inAll.count / nodes));
  const inherited =
    perNode === undefined && env.SLURM_GPUS_PER_TASK ? parseDevices(env.SLURM_GPUS_PER_TASK) : undefined;
  const perTask = (options.read("gpus-per-task", parseDevices) ?? inherited)?.count;
  return { gpusFor: (tasks) => (perTask ? perTask * tasks : (perNode ?? 0)), bindsGpus: Boolean(perTask) };
}

/** The job's variables supply whatever the step's options leave out. */
export function planStep(options: Options, env: Variables, jobNodes: NodeResources[]): StepPlan {
  const inherited = (name: string): number | undefined => (env[name] ? parseCount(env[name]) : undefined);
  const { candidates, required } = readCandidates(options, jobNodes);
  const span = options.read("nodes", parseNodes);
  if (span && span.min > candidates.length) fail(`Only allocated ${candidates.length} nodes asked for ${span.min}`);
  const most = Math.min(span?.max ?? (required || candidates.length), candidates.length);
  if (most === 0) fail("none of the job's nodes is left for it");

  const ownPerNode = readTasksPerNode(options);
  const perNode = ownPerNode ?? (most < jobNodes.length ? inherited("SLURM_NTASKS_PER_NODE") : undefined);
  const tasks = options.read("ntasks", parseCount) ?? (perNode ? perNode * most : (inherited("SLURM_NTASKS") ?? most));
  const nodes = Math.min(most, ownPerNode && !span ? Math.ceil(tasks / ownPerNode) : tasks);
  const tasksPerNode = spread(tasks, nodes);

  const mostCpusPerTask = Math.floor(Math.max(...jobNodes.map(({ cpus }) => cpus)) / (tasksPerNode[0] as number));
  const cpusPerTask =
    options.read("cpus-per-task", parseCount) ??
    inherited("SRUN_CPUS_PER_TASK") ??
    Math.max(1, Math.min(inherited("SLURM_CPUS_PER_TASK") ?? 1, mostCpusPerTask));
  const overcommits = options.has("overcommit") || env.SLURM_OVERCOMMIT === "1";
  return {
    candidates,
    required: Math.min(required, nodes),
    tasksPerNode,
    cpusPerTask: overcommits ? 0 : cpusPerTask,
    ...readGpus(options, env, nodes),
  };
}

/** In the order of the job's nodes. Undefined if the step does not fit in `free`. */
export function place(plan: StepPlan, free: NodeResources[]): Share[] | undefined {
  const shares: Share[] = [];
  for (const [position, rank] of plan.candidates.entries()) {
    const [node, tasks] = [free[rank] as NodeResources, plan.tasksPerNode[shares.length]];
    if (tasks === undefined) break;
    const [cpus, gpus] = [tasks * plan.cpusPerTask, plan.gpusFor(tasks)];
    if (cpus <= node.cpus && gpus <= node.gpus.length)
      shares.push({ ...node, tasks, cpus, gpus: node.gpus.slice(0, gpus) });
    else if (position < plan.required) return undefined;
  }
  return shares.length === plan.tasksPerNode.length ? shares.sort((a, b) => a.rank - b.rank) : undefined;
}
