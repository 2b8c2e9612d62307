import { sha256 } from "../../src/platform/hash.ts";
import { randomPlan } from "../engine/plan.ts";
import { Random } from "../engine/random.ts";
import type { Counts } from "../engine/situations.ts";
import { injectFaults } from "../faults/cluster.ts";
import { injectKubeFaults } from "../faults/kube.ts";
import { driveAccess } from "../workload/access.ts";
import { driveFleets } from "../workload/fleets.ts";
import { drivePods } from "../workload/pods.ts";
import { RequestGenerator } from "../workload/requests.ts";
import { driveResults } from "../workload/results.ts";
import { driveSecrets } from "../workload/secrets.ts";
import { driveServices } from "../workload/services.ts";
import { driveUsers } from "../workload/users.ts";
import { World } from "../world/world.ts";
import { type Failure, runScript } from "./script.ts";

/** The workload and the faults go on until the leaders have had enough inputs, or at most for this long. */
const BUSY_MS = 60_000;

/** The rates of faults are chosen for a run of about so many inputs. */
const USUAL_INPUTS = 1000;

/** Two seeds in five stop after so many. The final checks are the strictest, and short runs reach them cheaply. */
const SHORT_INPUTS = 100;

/** Each acts on the cluster until faults end. */
const GENERATORS = [
  driveFleets,
  driveSecrets,
  (world: World): void => new RequestGenerator(world).start(),
  driveServices,
  driveResults,
  driveAccess,
  driveUsers,
  drivePods,
  injectFaults,
  injectKubeFaults,
];

export interface Outcome {
  seed: number;
  inputs: number;
  heartbeats: number;
  simulatedMs: number;
  counts: Counts;
  failure: Failure | null;
  /** Only for a traced run: all that happened, and the hash of that and of every record that was committed. */
  trace: { lines: string[]; digest: string } | null;
}

export async function runSeed(seed: number, traced: boolean, length: number): Promise<Outcome> {
  const random = new Random(seed);
  const world = new World(randomPlan(random), random);
  world.timeline.kept = traced;
  const failure = await runScript(world, async () => {
    const inputs = seed % 5 >= 3 ? Math.min(length, SHORT_INPUTS) : length;
    world.gapScale = Math.max(0.3, Math.min(1, length / USUAL_INPUTS));
    world.faultsEndAtMs = BUSY_MS;
    for (const begin of GENERATORS) begin(world);
    await world.run(BUSY_MS, () => world.inputs >= inputs);
    world.faultsEndAtMs = world.clock.nowMs;
  });
  const { inputs, heartbeats, counts, clock, timeline } = world;
  const trace = traced ? { lines: timeline.lines(), digest: sha256(timeline.verbatim()) } : null;
  return { seed, inputs, heartbeats, simulatedMs: clock.nowMs, counts, failure, trace };
}
