import { availableParallelism } from "node:os";
import type { DescriptorLimits } from "../../../model/base/descriptors.ts";
import type { Log } from "../../../model/base/host.ts";
import { LIMITS } from "../../../model/base/limits.ts";
import { systemClock } from "../../../platform/clock.ts";
import { FairLimiter, limiterWithReserve } from "../../../platform/fairness/fair-limiter.ts";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import type { DataDirectory } from "../../ipc/data-directory.ts";
import { Containers } from "../containers/containers.ts";
import { TimeShares } from "../control/time-shares.ts";
import { Captures } from "../output/captures.ts";
import { freeBytesAt, localDisk } from "../output/disk.ts";
import { SharedDisk } from "../output/shared-disk.ts";
import { OutputTurns } from "../output/turns.ts";
import { NodeSpawner } from "../processes/node-spawner.ts";
import { PosixSpawner } from "../processes/posix-spawner.ts";
import { Scratch } from "../processes/scratch.ts";
import type { Spawner } from "../processes/spawner.ts";
import { Syscalls } from "../processes/syscalls.ts";
import { BundleStore } from "../staging/bundle-store.ts";
import { ValueBudget } from "../staging/value-budget.ts";
import { Accounts } from "./account-lookup.ts";
import { ApiRelay } from "./api-relay.ts";
import { Cgroups } from "./cgroups.ts";
import { GpuFence } from "./gpu-fence.ts";

/** Each mover is a process of Node, which counts against no task's memory. */
const MOVERS_PER_USER = Math.max(4, availableParallelism());

/** What all tasks of a launcher share. */
export interface Machine {
  nodeKey: number;
  captures: Captures;
  time: TimeShares;
  spawner: Spawner;
  accounts: Accounts;
  scratch: Scratch;
  cgroups: Cgroups | undefined;
  gpuFence: GpuFence | undefined;
  containers: Containers;
  bundles: BundleStore;
  apiRelay: ApiRelay;
  /** The limits on each user's movers and exec sessions. */
  movers: FairLimiter;
  execs: FairLimiter;
  values: ValueBudget;
  outputTurns: OutputTurns;
  /** Programs that were found a moment ago, by job, directory, name and PATH. */
  programs: Map<string, string>;
}

export function openMachine(data: DataDirectory, limits: DescriptorLimits, log: Log): Machine {
  const nodeKey = data.nodeKey();
  const syscalls = process.env.BERTH_AGENT_SPAWNER === "child_process" ? undefined : Syscalls.load();
  const spawner = syscalls ? new PosixSpawner(syscalls, nodeKey) : new NodeSpawner(nodeKey);
  makeDirectorySync(data.output, 0o700);
  const disk = new SharedDisk(localDisk, () => freeBytesAt(data.output));
  const spooling = { disk: disk.of(""), clock: systemClock };
  const time = new TimeShares(systemClock);
  return {
    nodeKey,
    captures: new Captures(spooling, data.output, LIMITS.outputBytesPerAttempt, (user) => disk.of(user)),
    time,
    spawner,
    accounts: new Accounts(),
    scratch: new Scratch(nodeKey, spawner),
    cgroups: Cgroups.open(nodeKey),
    gpuFence: GpuFence.open(nodeKey),
    containers: new Containers(data, spawner, log),
    bundles: new BundleStore(data),
    apiRelay: new ApiRelay(data.socket("calls"), limits.calls),
    movers: new FairLimiter({ perUser: MOVERS_PER_USER }),
    execs: limiterWithReserve(limits.sessions),
    values: new ValueBudget(),
    outputTurns: new OutputTurns(time),
    programs: new Map(),
  };
}
