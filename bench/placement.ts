import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";
import { type Benchmark, type Lab, verify } from "./benchmark.ts";
import type { Tally } from "./full-cluster.ts";
import { rateOf, XARGS } from "./peers.ts";
import { type Contender, figure, interleave, median, summary } from "./samples.ts";

const MINUTE_MS = 60_000;
const MOST_RATIO = 1.5;

interface Size extends Contender {
  tallies: Tally[];
}

/** On a thread of its own, so that the small cluster does not pay for the large one's heap. Both live the same span. */
async function sizeOf(lab: Lab, entry: string, scale: number, minutes: number, repeats: number): Promise<Size> {
  const worker = new Worker(entry, { workerData: scale, execArgv: [] });
  lab.defer(() => worker.terminate());
  const run = async (forMs: number): Promise<Tally> => {
    worker.postMessage(forMs);
    return (await once(worker, "message"))[0];
  };
  await run(3 * minutes * MINUTE_MS);
  const tallies: Tally[] = [];
  return {
    name: `${figure(5000 * scale)} nodes, ${figure(100_000 * scale)} jobs`,
    repeats,
    tallies,
    async measure(): Promise<number> {
      const tally = await run(minutes * MINUTE_MS);
      verify(
        tally.waiting === 100_000 * scale && tally.use > 0.85,
        `the cluster is not full: ${JSON.stringify(tally)}`,
      );
      tallies.push(tally);
      return (1000 * tally.ms) / tally.placements;
    },
  };
}

function rowOf({ name, tallies }: Size, costs: number[]): string[] {
  const total = (key: keyof Tally): number => tallies.reduce((sum, tally) => sum + tally[key], 0);
  const counts = (["placements", "passes", "fruitless"] as const).map((key) => figure(total(key)));
  return [name, summary(costs), ...counts, `${figure((100 * total("use")) / tallies.length)}%`];
}

export const placement: Benchmark = async (lab, quick) => {
  const [scale, minutes, repeats] = quick ? [0.1, 5, 1] : [1, 8, 7];
  const sandbox = lab.sandbox();
  const entry = fileURLToPath(new URL("../node_modules/.cache/placement-worker.mjs", import.meta.url));
  const source = fileURLToPath(new URL("placement-worker.ts", import.meta.url));
  await build({
    entryPoints: [source],
    outfile: entry,
    bundle: true,
    format: "esm",
    platform: "node",
    packages: "external",
  });
  const sizes = [
    await sizeOf(lab, entry, quick ? scale : scale / 10, minutes, repeats),
    await sizeOf(lab, entry, scale, minutes, repeats),
  ];
  const xargs = rateOf(XARGS, sandbox, { tasks: quick ? 100 : 2000, slots: 16, repeats: Math.min(3, repeats) });
  const [small = [], large = [], rates = []] = await interleave([...sizes, xargs]);
  const rate = 1e6 / median(large);
  return {
    title: "The cost of a placement on a full cluster",
    rows: [
      ["", "µs a placement", "Placements", "Passes", "Fruitless", "CPUs booked"],
      ...sizes.map((size, at) => rowOf(size, at === 0 ? small : large)),
    ],
    notes: [`The larger makes ${figure(rate)} placements a second; xargs starts ${summary(rates)} processes.`],
    targets: [
      {
        what: "The larger against the smaller, in cost",
        value: median(large) / median(small),
        bound: "at most",
        limit: MOST_RATIO,
      },
      { what: "Its rate against that of xargs", value: rate / median(rates), bound: "at least", limit: 1 },
    ],
  };
};
