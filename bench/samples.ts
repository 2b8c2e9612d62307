export interface Contender<Sample = number> {
  name: string;
  repeats: number;
  measure(): Promise<Sample>;
}

/** Takes turns, in an order that is reversed each round, so that a drift in the machine's speed falls on all alike. */
export async function interleave<Sample>(contenders: Contender<Sample>[]): Promise<Sample[][]> {
  const entries = contenders.map((contender) => ({ contender, samples: [] as Sample[] }));
  const rounds = Math.max(...contenders.map(({ repeats }) => repeats));
  for (let round = 0; round < rounds; round++) {
    for (const { contender, samples } of round % 2 === 0 ? entries : entries.toReversed()) {
      if (round < contender.repeats) samples.push(await contender.measure());
    }
  }
  return entries.map(({ samples }) => samples);
}

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const beganMs = performance.now();
  await work();
  return (performance.now() - beganMs) / 1000;
}

export function median(samples: number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/** The least sample that `share` of them do not exceed. */
export function percentile(samples: number[], share: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil(share * samples.length) - 1] ?? Number.NaN;
}

export function figure(value: number, decimals = 0): string {
  return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

/** The median, then the least and the most. */
export function summary(samples: number[], decimals = 0): string {
  const spread = `${figure(Math.min(...samples), decimals)} to ${figure(Math.max(...samples), decimals)}`;
  return `${figure(median(samples), decimals)}${samples.length > 1 ? ` (${spread})` : ""}`;
}

export interface Race {
  /** A table, with its heading. */
  rows: string[][];
  medianOf(contender: Contender): number;
}

/** Measures all in turns, and sets each against the first. */
export async function race(unit: string, contenders: Contender[], decimals = 0): Promise<Race> {
  const samples = await interleave(contenders);
  const medians = samples.map(median);
  const rows = contenders.map(({ name, repeats }, place) => [
    name,
    summary(samples[place] ?? [], decimals),
    ((medians[place] ?? 0) / (medians[0] ?? 0)).toLocaleString("en", { maximumSignificantDigits: 3 }),
    String(repeats),
  ]);
  return {
    rows: [["", unit, `Against ${contenders[0]?.name}`, "Runs"], ...rows],
    medianOf: (contender) => medians[contenders.indexOf(contender)] ?? Number.NaN,
  };
}
