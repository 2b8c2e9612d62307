import type { Report } from "../benchmark.ts";
import { figure, percentile } from "../samples.ts";
import { ACTS, type Act } from "./bystander.ts";
import { DAEMONS } from "./growth.ts";
import type { Tally } from "./load.ts";
import type { Trial } from "./trial.ts";

const MOST_AGAINST_IDLE = 5;
const MOST_GROWTH_MIB = 256;
const MOST_OUTCOMES_SHOWN = 6;

const capitalised = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

function listed(tally: Tally): string {
  const entries = Object.entries(tally).slice(0, MOST_OUTCOMES_SHOWN);
  return entries.map(([outcome, count]) => `${outcome}: ${figure(count)}`).join("; ");
}

/** What the load got, and what went wrong. */
export function story({ name, tally, faults }: Trial): string {
  const counted: Tally = {};
  for (const fault of faults) {
    const kind = fault.replace(/(job|attempt|task) \d+/g, "$1 N");
    counted[kind] = (counted[kind] ?? 0) + 1;
  }
  return `- \`${name}\`: ${listed(tally) || "no answer"}.${faults.length > 0 ? ` FAULTS: ${listed(counted)}.` : ""}`;
}

/** Each trial has too few idle samples for a 99th percentile, so those of all trials are taken together. */
export function reportOf(trials: Trial[]): Report {
  const idleSamples = (act: Act): number[] => trials.flatMap(({ idle }) => idle[act]);
  const idleMs = (act: Act): number => percentile(idleSamples(act), 0.99);
  // An act that never ended is slower than any.
  const ratiosOf = ({ loaded }: Trial): number[] =>
    ACTS.map((act) => (loaded[act].length > 0 ? percentile(loaded[act], 0.99) / idleMs(act) : Infinity));
  const rowOf = (trial: Trial): string[] => [
    `\`${trial.name}\``,
    figure(trial.loaded.logs.length),
    figure(trial.faults.length),
    ...ratiosOf(trial).map((ratio) => figure(ratio, 1)),
    figure(Math.max(0, ...Object.values(trial.loaded).flat())),
    ...DAEMONS.map((daemon) => figure(trial.grownMib[daemon])),
  ];
  const idle = ACTS.map((act) => `${act} ${figure(idleMs(act), 1)} ms`).join(", ");
  const faults = trials.flatMap((trial) => trial.faults).length;
  const ratio = Math.max(...trials.flatMap(ratiosOf));
  const grownMib = Math.max(...trials.flatMap((trial) => Object.values(trial.grownMib)));
  return {
    title: "A bystander beside one user's load",
    rows: [
      ["Load", "Rounds", "Faults", ...ACTS.map(capitalised), "Slowest, ms", ...DAEMONS.map(capitalised)],
      ...trials.map(rowOf),
    ],
    notes: [
      "An act's column has its 99th percentile against the idle one, and a daemon's has its growth in MiB.",
      `The idle 99th percentiles, of ${figure(idleSamples("logs").length)} rounds: ${idle}.\n`,
      ...trials.map(story),
      "",
    ],
    targets: [
      { what: "Faults", value: faults, bound: "at most", limit: 0 },
      {
        what: "The worst 99th percentile against the idle one",
        value: ratio,
        bound: "at most",
        limit: MOST_AGAINST_IDLE,
      },
      { what: "The most that a daemon grew, in MiB", value: grownMib, bound: "at most", limit: MOST_GROWTH_MIB },
    ],
  };
}
