import { SITUATIONS, type Situation } from "./engine/situations.ts";
import type { Failure } from "./run/script.ts";
import type { Outcome } from "./run/seed.ts";
import { SCENARIO_NAMES, SCENARIOS } from "./scenarios/all.ts";
import type { Simulator } from "./simulator.ts";

export interface Scope {
  from: number;
  seeds: number;
  minutes: number;
  workers: number;
  /** It stops early once so many seeds have failed. */
  mostFailures: number;
}

export interface Campaign {
  seeds: number;
  failed: Outcome[];
  medianInputs: number;
  medianHeartbeats: number;
  simulatedMs: number;
  /** In how many seeds each situation arose. */
  reached: Map<Situation, number>;
  /** By no seed, nor by the scenario that is then run for it. */
  neverReached: Situation[];
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;
}

export function describeFailure(title: string, { property, message, timeline }: Failure): string {
  return [`${title} breaks ${property}: ${message}`, ...timeline].join("\n");
}

/** Runs consecutive seeds until there have been enough, or time is up. */
export async function runCampaign(
  simulator: Simulator,
  scope: Scope,
  seen?: (outcome: Outcome) => void,
): Promise<Campaign> {
  const untilMs = performance.now() + scope.minutes * 60_000;
  const reached = new Map(SITUATIONS.map((situation) => [situation, 0]));
  const failed: Outcome[] = [];
  const inputs: number[] = [];
  const heartbeats: number[] = [];
  let simulatedMs = 0;
  let seeds = 0;
  const work = async (): Promise<void> => {
    while (seeds < scope.seeds && failed.length < scope.mostFailures && performance.now() < untilMs) {
      const outcome = await simulator.seed(scope.from + seeds++);
      // Only a traced run keeps its timeline.
      if (outcome.failure) outcome.failure = (await simulator.seed(outcome.seed, true)).failure ?? outcome.failure;
      for (const situation of Object.keys(outcome.counts) as Situation[])
        reached.set(situation, (reached.get(situation) ?? 0) + 1);
      inputs.push(outcome.inputs);
      heartbeats.push(outcome.heartbeats);
      simulatedMs += outcome.simulatedMs;
      if (outcome.failure) failed.push(outcome);
      seen?.(outcome);
    }
  };
  await Promise.all(Array.from({ length: scope.workers }, work));
  const neverReached: Situation[] = [];
  for (const situation of SITUATIONS.filter((each) => reached.get(each) === 0)) {
    const scenario = SCENARIO_NAMES.find((name) => SCENARIOS[name].outcomes.includes(situation));
    if (!scenario || (await simulator.scenario(scenario))) neverReached.push(situation);
  }
  return {
    seeds,
    failed,
    medianInputs: median(inputs),
    medianHeartbeats: median(heartbeats),
    simulatedMs,
    reached,
    neverReached,
  };
}
