import { sha256 } from "../../src/platform/hash.ts";
import { randomPlan } from "../engine/plan.ts";
import { Random } from "../engine/random.ts";
import type { Counts } from "../engine/situations.ts";
import { injectFaults } from "../faults/cluster.ts";
import { injectKubeFaults } from "../faults/kube.ts";
import { keepAccess } from "../workload/access.ts";
import { keepFleets } from "../workload/fleets.ts";
import { keepPods } from "../workload/pods.ts";
import { People } from "../workload/requests.ts";
import { keepResults } from "../workload/results.ts";
import { keepSecrets } from "../workload/secrets.ts";
import { keepServices } from "../workload/services.ts";
import { keepUsers } from "../workload/users.ts";
import type { Claim } from "../world/check.ts";
import { Violation, World } from "../world/world.ts";
import { finish } from "./final-checks.ts";

/** People ask for things and faults strike until the leaders have had enough inputs, or for this long. */
const BUSY_MS = 60_000;

/** Rates are chosen for a run of about so many inputs. In fewer than the least, little happens besides nodes joining. */
const USUAL_INPUTS = 1000;
const FEWEST_INPUTS = 50;

/** Some runs end early. The checks at the end are the strictest, and these meet them for a fraction of the cost. */
function isShort(seed: number): boolean {
  return seed % 9 >= 5;
}

/** All who act on the cluster in a seeded run. Each keeps at it until faults end. */
const ACTORS = [
  keepFleets,
  keepSecrets,
  (world: World): void => new People(world).start(),
  keepServices,
  keepResults,
  keepAccess,
  keepUsers,
  keepPods,
  injectFaults,
  injectKubeFaults,
];

export interface Failure {
  claim: Claim;
  message: string;
  timeline: string[];
}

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

/** Plays a story in a world, ends it as every run ends, and says what went wrong, if anything did. */
export async function play(world: World, story: () => Promise<unknown>): Promise<Failure | null> {
  try {
    await story();
    await finish(world);
    return null;
  } catch (error) {
    const { claim, message } = error instanceof Violation ? error : new Violation("bug", `${(error as Error).stack}`);
    return { claim, message, timeline: world.timeline.excerpt(message) };
  }
}

export async function runSeed(seed: number, traced: boolean, length: number): Promise<Outcome> {
  const random = new Random(seed);
  const world = new World(randomPlan(random), random);
  world.timeline.kept = traced;
  const failure = await play(world, async () => {
    const inputs = isShort(seed)
      ? Math.max(Math.min(length, FEWEST_INPUTS), length * (0.05 + random.next() / 4))
      : length;
    world.rarity = Math.max(0.3, Math.min(1, length / USUAL_INPUTS));
    world.faultsEndAtMs = BUSY_MS;
    for (const begin of ACTORS) begin(world);
    await world.run(BUSY_MS, () => world.inputs >= inputs);
    world.faultsEndAtMs = world.agenda.nowMs;
  });
  const { inputs, heartbeats, counts, agenda, timeline } = world;
  const trace = traced ? { lines: timeline.lines(), digest: sha256(timeline.verbatim()) } : null;
  return { seed, inputs, heartbeats, simulatedMs: agenda.nowMs, counts, failure, trace };
}
