import { DEFAULT_PARTITION, partitionOf } from "../../formats/batch/cluster.ts";
import { expandFilePattern, formatHosts, NO_INDEX } from "../../model/job/slurm-names.ts";
import type { NodeView, QueueView, ReservationView } from "../../model/wire/views.ts";
import type { SlurmJob } from "./jobs/slurm-job.ts";
import { clock, megabytes, size, timestamp } from "./notation.ts";
import { featuresOf, gresOf, nodeState } from "./sinfo.ts";
import { expectedEnd } from "./squeue.ts";

/** What `scontrol show` prints of one thing: lines of keys and values. Null is `(null)`, and undefined is left out. */
export type ShownRecord = Record<string, string | number | null | undefined>[];

async function filesOf(slurmJob: SlurmJob): Promise<ShownRecord> {
  const spec = await slurmJob.spec();
  if (!spec) return [];
  const { job, rawId, indices = NO_INDEX, nodes } = slurmJob;
  const { cwd, output, batch } = spec;
  const user = spec.env.USER ?? job.user;
  const names = { j: rawId, J: rawId, A: `${job.id}`, x: job.name, u: user, n: "0", t: "0", s: "batch" };
  const known = { ...names, ...(/^\d+$/.test(indices) && { a: indices }), ...(nodes[0] && { N: nodes[0] }) };
  const pathOf = (pattern: string | null | undefined): string => {
    const path = expandFilePattern(pattern ?? "/dev/null", known);
    return path.startsWith("/") ? path : `${cwd}/${path}`;
  };
  return [
    { Command: batch?.path ?? null },
    { WorkDir: cwd },
    { Comment: batch?.comment },
    { StdErr: pathOf(batch?.error ?? output) },
    { StdIn: pathOf(batch?.input) },
    { StdOut: pathOf(output) },
  ];
}

export async function jobRecord(slurmJob: SlurmJob): Promise<ShownRecord> {
  const { job, indices, nodes, nodeCount, cpus } = slurmJob;
  const { env = {}, batch } = (await slurmJob.spec()) ?? {};
  const { memory = 0, gpus = 0 } = job.resources;
  const tasks = batch?.tasksPerNode.reduce((total, count) => total + count) ?? nodeCount;
  const gres = gpus ? `,gres/gpu=${gpus * nodeCount}` : "";
  const array = indices && { ArrayJobId: job.id, ArrayTaskId: indices.replace(/[[\]]/g, "") };
  return [
    { JobId: slurmJob.rawId, ...array, ArrayTaskThrottle: job.maxParallel ?? undefined, JobName: job.name },
    { UserId: job.user },
    { Priority: job.priority, Account: env.SLURM_JOB_ACCOUNT ?? null, QOS: env.SLURM_JOB_QOS ?? null },
    { JobState: slurmJob.state, Reason: await slurmJob.reason(), Dependency: env.SLURM_JOB_DEPENDENCY ?? null },
    { Restarts: slurmJob.restarts, BatchFlag: batch ? 1 : 0, ExitCode: slurmJob.exitCode },
    { RunTime: clock(slurmJob.elapsedMs), TimeLimit: clock(job.timeLimitMs) },
    { SubmitTime: timestamp(job.submittedAt) },
    { StartTime: timestamp(slurmJob.startedAt), EndTime: timestamp(expectedEnd(slurmJob)) },
    { Partition: partitionOf(job.queue), Reservation: job.reservation ?? undefined },
    { NodeList: formatHosts(nodes) || null },
    { BatchHost: nodes[0] },
    { NumNodes: nodeCount, NumCPUs: cpus, NumTasks: tasks, "CPUs/Task": env.SLURM_CPUS_PER_TASK ?? 1 },
    { TRES: `cpu=${cpus},mem=${size(memory * nodeCount)},node=${nodeCount}${gres}` },
    { MinCPUsNode: cpus / nodeCount, MinMemoryNode: size(memory) },
    ...(await filesOf(slurmJob)),
  ];
}

export function nodeRecord(node: NodeView): ShownRecord {
  const { name, labels, used, capacity, address } = node;
  return [
    { NodeName: name, Arch: labels.arch },
    { CPUAlloc: Math.ceil(used.cpus ?? 0), CPUTot: Math.ceil(capacity.cpus ?? 0) },
    { AvailableFeatures: featuresOf(node) },
    { Gres: gresOf(node) },
    { NodeAddr: address, NodeHostName: name },
    { RealMemory: megabytes(capacity.memory), AllocMem: megabytes(used.memory) },
    { State: nodeState(node).toUpperCase() },
  ];
}

export function partitionRecord(queue: QueueView, nodes: NodeView[]): ShownRecord {
  const name = partitionOf(queue.name);
  const cpus = nodes.reduce((total, { capacity }) => total + Math.ceil(capacity.cpus ?? 0), 0);
  return [
    { PartitionName: name },
    { Default: name === DEFAULT_PARTITION ? "YES" : "NO", MaxTime: clock(queue.maxTimeMs) },
    { Nodes: formatHosts(nodes.map((node) => node.name)) || null },
    { State: queue.state === "active" ? "UP" : "DRAIN", TotalCPUs: cpus, TotalNodes: nodes.length },
  ];
}

export function reservationRecord({ name, start, end, nodes, users, groups, state }: ReservationView): ShownRecord {
  const duration = clock(Date.parse(end) - Date.parse(start));
  const shownState = state === "active" ? "ACTIVE" : "INACTIVE";
  return [
    { ReservationName: name, StartTime: timestamp(start), EndTime: timestamp(end), Duration: duration },
    { Nodes: formatHosts(nodes) || null, NodeCnt: nodes.length },
    { Users: users.join(",") || null, Groups: groups.join(",") || null, State: shownState },
  ];
}
