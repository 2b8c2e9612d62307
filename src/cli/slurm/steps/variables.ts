import { formatCounts, formatHosts } from "../../../model/job/slurm-names.ts";
import type { Share } from "./plan.ts";

type Variables = Record<string, string>;

/** What the launcher sets for each node, and a task on another node must not get from this one. */
const OF_ONE_NODE =
  /^(DSTACK_|(CUDA|HIP|ROCR)_VISIBLE_DEVICES$|HOSTNAME$|SLURMD_|SLURM_(CPUS_ON_NODE|GPUS_ON_NODE|JOB_GPUS)$)/;

export interface StepTask {
  rank: number;
  localRank: number;
  /** Its node's place among the step's. */
  nodeRank: number;
  share: Share;
}

/** In blocks: a node's tasks have ranks in a row. */
export function tasksOf(shares: Share[]): StepTask[] {
  return shares
    .flatMap((share, nodeRank) =>
      Array.from({ length: share.tasks }, (_, localRank) => ({ localRank, nodeRank, share })),
    )
    .map((task, rank) => ({ ...task, rank }));
}

export function forOtherNode(env: Variables): Variables {
  const isUntouchedRank = (name: string): boolean => name === "NODE_RANK" && env[name] === process.env.BERTH_RANK;
  return Object.fromEntries(Object.entries(env).filter(([name]) => !OF_ONE_NODE.test(name) && !isUntouchedRank(name)));
}

export function stepVariables(number: number, shares: Share[]): Variables {
  const tasks = String(shares.reduce((total, share) => total + share.tasks, 0));
  const perNode = formatCounts(shares.map((share) => share.tasks));
  return {
    SLURM_STEP_ID: String(number),
    SLURM_STEPID: String(number),
    SLURM_NTASKS: tasks,
    SLURM_NPROCS: tasks,
    SLURM_NNODES: String(shares.length),
    SLURM_TASKS_PER_NODE: perNode,
    SLURM_STEP_NUM_TASKS: tasks,
    SLURM_STEP_NUM_NODES: String(shares.length),
    SLURM_STEP_TASKS_PER_NODE: perNode,
    SLURM_STEP_NODELIST: formatHosts(shares.map(({ name }) => name)),
    SLURM_LAUNCH_NODE_IPADDR:
      process.env.BERTH_NODE_ADDRESSES?.split(",")[Number(process.env.BERTH_RANK)] ?? "127.0.0.1",
  };
}

export function taskVariables({ rank, localRank, nodeRank, share }: StepTask, bindsGpus: boolean): Variables {
  const each = share.gpus.length / share.tasks;
  const gpus = bindsGpus ? share.gpus.slice(localRank * each, (localRank + 1) * each) : share.gpus;
  return {
    SLURM_PROCID: String(rank),
    SLURM_LOCALID: String(localRank),
    SLURM_NODEID: String(nodeRank),
    SLURM_GTIDS: Array.from({ length: share.tasks }, (_, other) => rank - localRank + other).join(","),
    ...(gpus.length > 0 && { CUDA_VISIBLE_DEVICES: gpus.join(","), SLURM_STEP_GPUS: share.gpus.join(",") }),
  };
}
