import { sha256 } from "../src/platform/hash.ts";
import type { Claim } from "./checks/check.ts";
import { finish } from "./ending.ts";
import { injectFaults } from "./faults.ts";
import { randomPlan } from "./plan.ts";
import { Random } from "./random.ts";
import type { Counts } from "./situations.ts";
import { People } from "./workload/people.ts";
import { Violation, World } from "./world/world.ts";

/** How long people ask for things and faults strike, in simulated time. */
const BUSY_MS = 20_000;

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

export async function runSeed(seed: number, traced: boolean): Promise<Outcome> {
  const random = new Random(seed);
  const world = new World(randomPlan(random), random);
  const failure = await play(world, () => {
    world.faultsEndAtMs = BUSY_MS;
    new People(world).start();
    injectFaults(world);
    return world.run(BUSY_MS);
  });
  const { inputs, heartbeats, counts, agenda, timeline } = world;
  const trace = traced ? { lines: timeline.lines(), digest: sha256(timeline.verbatim()) } : null;
  return { seed, inputs, heartbeats, simulatedMs: agenda.nowMs, counts, failure, trace };
}
