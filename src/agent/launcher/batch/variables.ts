import { hostname } from "node:os";
import { LOCAL_NODE } from "../../../model/base/limits.ts";
import { MILLI_CPUS } from "../../../model/base/resources.ts";
import type { Batch } from "../../../model/job/batch-spec.ts";
import {
  type FileNames,
  formatCounts,
  formatHosts,
  NO_INDEX,
  SPOOL_VARIABLE,
  taskJobId,
} from "../../../model/job/slurm-names.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import { type Account, ownIdentity } from "../../os/accounts.ts";

type Variables = Record<string, string>;

/** What is known of a batch script's job only once it has an id and its nodes. Its reader has set the rest. */

export const HOSTS_FILE = "hosts";

/** LoadLeveler leaves its variable unset for more tasks than this, as it would grow too long. */
const MOST_LISTED_TASKS = 128;

const OWN = { name: ownIdentity().name, uid: process.getuid?.(), gid: process.getgid?.() };

/** Scripts connect to these names, and that of a local cluster's node leads nowhere. */
function nodesOf({ order, node }: Launch): string[] {
  return order.gang?.peers.map((peer) => peer.node) ?? [node === LOCAL_NODE ? "localhost" : node];
}

function tasksOf(launch: Launch, { tasksPerNode }: Batch): number[] {
  return nodesOf(launch).map((_, rank) => tasksPerNode[rank] ?? 1);
}

/** Each task's node, in the order of their ranks. */
export function hostsOfTasks(launch: Launch, batch: Batch): string[] {
  const nodes = nodesOf(launch);
  return tasksOf(launch, batch).flatMap((tasks, rank) => new Array<string>(tasks).fill(nodes[rank] as string));
}

function identityOf({ order, payload }: Launch, { member }: Batch): { id: string; job: string; index?: string } {
  const id = String(order.job);
  if (member) return { id, ...member };
  const isArray = order.gang === null && (order.taskCount > 1 || "SLURM_ARRAY_TASK_COUNT" in payload.env);
  return isArray ? { id: taskJobId(id, order.index), job: id, index: String(order.index) } : { id, job: id };
}

/** A workflow's run is named after its step, and its script expects the name that it chose. */
function nameOf({ order, payload }: Launch, { member }: Batch): string {
  return (member && payload.env.SLURM_JOB_NAME) ?? order.jobName;
}

export function fileNames(launch: Launch, batch: Batch, account: Account | null): FileNames {
  const { id, job, index = NO_INDEX } = identityOf(launch, batch);
  const [x, u] = [nameOf(launch, batch), (account ?? OWN).name];
  return { j: id, J: id, A: job, a: index, x, u, N: launch.node, n: "0", t: "0", s: "batch" };
}

function slurmVariables(launch: Launch, batch: Batch, account: Account | null): Variables {
  const { order, node } = launch;
  const { id, job, index } = identityOf(launch, batch);
  const { name, uid, gid } = account ?? OWN;
  const [nodes, tasks] = [nodesOf(launch), tasksOf(launch, batch)];
  const rank = order.gang ? order.index : 0;
  const cpus = Math.ceil((order.resources[MILLI_CPUS] ?? 0) / 1000);
  const cpusPerNode = tasks.map((count) => Math.ceil((cpus * count) / (tasks[rank] ?? 1)));
  const [nodeList, nodeCount] = [formatHosts(nodes), String(nodes.length)];
  return {
    ENVIRONMENT: "BATCH",
    HOSTNAME: hostname(),
    SLURMD_NODENAME: nodes[rank] ?? node,
    SLURM_JOB_ID: id,
    SLURM_JOBID: id,
    SLURM_JOB_NAME: nameOf(launch, batch),
    SLURM_JOB_USER: name,
    SLURM_JOB_UID: String(uid),
    SLURM_JOB_GID: String(gid),
    SLURM_SUBMIT_HOST: batch.host,
    SLURM_JOB_NODELIST: nodeList,
    SLURM_NODELIST: nodeList,
    SLURM_JOB_NUM_NODES: nodeCount,
    SLURM_NNODES: nodeCount,
    SLURM_TASKS_PER_NODE: formatCounts(tasks),
    SLURM_JOB_CPUS_PER_NODE: formatCounts(cpusPerNode),
    SLURM_CPUS_ON_NODE: String(cpus),
    SLURM_NODEID: String(rank),
    SLURM_PROCID: "0",
    SLURM_LOCALID: "0",
    SLURM_GTIDS: "0",
    ...(index !== undefined && { SLURM_ARRAY_JOB_ID: job, SLURM_ARRAY_TASK_ID: index }),
    ...(order.restartCount > 0 && { SLURM_RESTART_COUNT: String(order.restartCount) }),
    ...(order.gpus.length > 0 && { SLURM_JOB_GPUS: order.gpus.join(","), SLURM_GPUS_ON_NODE: `${order.gpus.length}` }),
  };
}

function loadLevelerVariables(launch: Launch, batch: Batch, spool: string): Variables {
  const { job, index = "0" } = identityOf(launch, batch);
  const hosts = hostsOfTasks(launch, batch);
  return {
    LOADL_JOB_NAME: launch.payload.env.LOADL_JOB_NAME ?? `${batch.host}.${job}`,
    LOADL_STEP_ID: `${batch.host}.${job}.${index}`,
    LOADL_HOSTFILE: `${spool}/${HOSTS_FILE}`,
    ...(hosts.length <= MOST_LISTED_TASKS && { LOADL_PROCESSOR_LIST: hosts.join(" ") }),
  };
}

export function batchVariables(launch: Launch, batch: Batch, account: Account | null, spool: string): Variables {
  return batch.system === "slurm"
    ? { ...slurmVariables(launch, batch, account), [SPOOL_VARIABLE]: spool }
    : loadLevelerVariables(launch, batch, spool);
}
