import type { FairLimiter } from "../../../platform/fairness/fair-limiter.ts";
import type { Containers } from "../containers/containers.ts";
import type { OutputTurns } from "../output/turns.ts";
import type { Scratch } from "../processes/scratch.ts";
import type { Spawner } from "../processes/spawner.ts";
import type { BundleStore } from "../staging/bundle-store.ts";
import type { ValueBudget } from "../staging/value-budget.ts";
import type { Accounts } from "./account-lookup.ts";
import type { ApiRelay } from "./api-relay.ts";
import type { Cgroups } from "./cgroups.ts";
import type { GpuFence } from "./gpu-fence.ts";

/** What all tasks of a launcher share. */
export interface Machine {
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
