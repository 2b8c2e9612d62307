import type { FairLimiter } from "../../../platform/fair-limiter.ts";
import type { Containers } from "../containers/containers.ts";
import type { Depot } from "../files/depot.ts";
import type { ValueRoom } from "../files/value-room.ts";
import type { OutputTurns } from "../output/turns.ts";
import type { Switchboard } from "../sessions/switchboard.ts";
import type { Accounts } from "./accounts.ts";
import type { Cgroups } from "./cgroups.ts";
import type { GpuFence } from "./gpu-fence.ts";
import type { Scratch } from "./scratch.ts";
import type { Spawner } from "./spawner.ts";

/** What all tasks of a launcher share. */
export interface Machine {
  spawner: Spawner;
  accounts: Accounts;
  scratch: Scratch;
  cgroups: Cgroups | undefined;
  gpuFence: GpuFence | undefined;
  containers: Containers;
  depot: Depot;
  switchboard: Switchboard;
  /** The processes that move tasks' files, and the further processes that clients start. */
  porters: FairLimiter;
  guests: FairLimiter;
  values: ValueRoom;
  outputTurns: OutputTurns;
  /** Programs that were found a moment ago, by job, directory, name and PATH. */
  programs: Map<string, string>;
}
