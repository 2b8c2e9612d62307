import type { Benchmark } from "../benchmark.ts";
import { LOADS } from "./loads/all.ts";
import { reportOf, story } from "./report.ts";
import { runTrial, type Timing, type Trial } from "./trial.ts";

export const LOAD_NAMES = Object.keys(LOADS);

const QUICK: Timing = { warmUpRounds: 4, idleMs: 500, loadMs: 3_000, share: 0.1 };

/** The idle time is shared out among the trials, so that few of them still give enough samples. */
function fullTiming(trials: number): Timing {
  return { warmUpRounds: 100, idleMs: Math.max(2_000, 30_000 / trials), loadMs: 12_000, share: 1 };
}

export const bystander: Benchmark = async (lab, quick, named) => {
  const loads = named.length > 0 ? named : LOAD_NAMES;
  const trials: Trial[] = [];
  for (const name of loads) {
    const trial = await runTrial(lab, name, quick ? QUICK : fullTiming(loads.length));
    console.error(story(trial));
    trials.push(trial);
  }
  return reportOf(trials);
};
