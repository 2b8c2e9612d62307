import { type Benchmark, berth, type Lab, residentMib, verify } from "./benchmark.ts";
import { figure, interleave, median, secondsFor, summary } from "./samples.ts";

const SIZES = [10, 1_000_000];

/** What "about the same" is taken to mean. */
const MOST_RATIO = 1.25;

interface Cost {
  commandMs: number;
  requestMs: number;
  residentMib: number;
}

/** On a new server without nodes, so that no task starts and nothing of an earlier run is in its memory. */
async function costOf(lab: Lab, tasks: number): Promise<Cost> {
  const cluster = await lab.cluster({});
  const array = `1-${tasks}`;
  await cluster.admin.submit({ command: ["true"] });
  const commandMs = 1000 * (await secondsFor(() => berth(cluster, "submit", "--array", array, "--", "true")));
  const requestMs = 1000 * (await secondsFor(() => cluster.admin.submit({ command: ["true"], array })));
  const cost = { commandMs, requestMs, residentMib: residentMib(cluster) };
  const stored = (await cluster.admin.jobs()).filter(({ counts }) => counts.pending === tasks);
  verify(stored.length === 2, `the arrays of ${tasks} tasks were not stored`);
  await lab.clear();
  return cost;
}

export const arrays: Benchmark = async (lab, quick) => {
  const repeats = quick ? 1 : 5;
  const [small = [], large = []] = await interleave(
    SIZES.map((tasks) => ({ name: figure(tasks), repeats, measure: () => costOf(lab, tasks) })),
  );
  const compare = (what: string, key: keyof Cost): { row: string[]; ratio: number } => {
    const [few = [], many = []] = [small, large].map((costs) => costs.map((cost) => cost[key]));
    const ratio = median(many) / median(few);
    return { row: [what, summary(few, 1), summary(many, 1), figure(ratio, 2)], ratio };
  };
  const command = compare("berth submit, ms", "commandMs");
  const request = compare("The SDK's request alone, ms", "requestMs");
  const memory = compare("The server's resident memory, MiB", "residentMib");
  return {
    title: "Submitting an array",
    rows: [["", ...SIZES.map((tasks) => `${figure(tasks)} tasks`), "Ratio"], command.row, request.row, memory.row],
    notes: [`Runs of each: ${repeats}.`],
    targets: [
      { what: "A million tasks against ten, in time", value: command.ratio, bound: "at most", limit: MOST_RATIO },
      { what: "A million tasks against ten, in memory", value: memory.ratio, bound: "at most", limit: MOST_RATIO },
    ],
  };
};
