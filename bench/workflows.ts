import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Call, Template } from "../src/model/workflow/spec.ts";
import type { TestCluster } from "../test/support/cluster.ts";
import { type Benchmark, type Lab, verify, verifyHistory } from "./benchmark.ts";
import { figure, interleave, median, secondsFor, summary } from "./samples.ts";

const PROGRAM = "/bin/true";
const SLOTS = 16;
const MOST_AGAINST_SHELL = 10;
const MOST_AGAINST_SMALL_GRAPH = 1.5;

/** Short names keep the largest graph within the limit on a specification. */
const nameOf = (step: number): string => step.toString(36);

/** Each step for which `need` gives another waits for that one. */
function graphOf(size: number, need: (step: number) => number): Template {
  const call = (step: number): Call => ({
    name: nameOf(step),
    template: "t",
    ...(need(step) >= 0 && { depends: nameOf(need(step)) }),
  });
  return { graph: Array.from({ length: size }, (_, step) => call(step)) };
}

const chainOf = (size: number): Template => graphOf(size, (step) => step - 1);

function startCluster(lab: Lab): Promise<TestCluster> {
  return lab.cluster({ agents: { n1: { cpus: SLOTS } } });
}

/** From the submission until the client hears of the end. */
function secondsOf({ admin }: TestCluster, main: Template): Promise<number> {
  const workflow = { entry: { template: "main" }, templates: { main, t: { run: { command: [PROGRAM] } } } };
  return secondsFor(async () => {
    const { counts, reason } = await admin.wait((await admin.submit({ workflow })).job.id);
    verify(counts.succeeded === main.graph?.length, `only ${counts.succeeded} steps succeeded: ${reason}`);
  });
}

function secondsOfShell(size: number): Promise<number> {
  const loop = `i=0; while [ $i -lt ${size} ]; do ${PROGRAM}; i=$((i + 1)); done`;
  return secondsFor(() => promisify(execFile)("sh", ["-ec", loop]));
}

export const chain: Benchmark = async (lab, quick) => {
  const [size, repeats] = quick ? [5, 1] : [200, 7];
  const cluster = await startCluster(lab);
  await secondsOf(cluster, chainOf(size));
  const [berth = [], shell = []] = await interleave([
    { name: "Berth", repeats, measure: () => secondsOf(cluster, chainOf(size)) },
    { name: "A shell loop", repeats, measure: () => secondsOfShell(size) },
  ]);
  verify((await verifyHistory(cluster)) === size * (repeats + 1), "the history does not have each step once");
  const value = median(berth) / median(shell);
  return {
    title: `A chain of ${size} steps`,
    rows: [
      ["", "Seconds"],
      ["Berth, from the SDK's submission to the end", summary(berth, 3)],
      ["A shell loop", summary(shell, 3)],
    ],
    notes: [`Runs of each: ${repeats}, after one that warms the server up. Each step runs ${PROGRAM}.`],
    targets: [{ what: "The chain against the loop, in time", value, bound: "at most", limit: MOST_AGAINST_SHELL }],
  };
};

/** On a new cluster, so that no run pays for the history of another. */
async function msPerStep(lab: Lab, size: number): Promise<number> {
  const cluster = await startCluster(lab);
  await secondsOf(cluster, chainOf(Math.min(size, 200)));
  const seconds = await secondsOf(
    cluster,
    graphOf(size, (step) => step - size / 2),
  );
  await verifyHistory(cluster);
  await lab.clear();
  return (1000 * seconds) / size;
}

export const graphs: Benchmark = async (lab, quick) => {
  const sizes = quick ? [4, 10] : [10_000, 100_000];
  const repeats = quick ? [1, 1] : [2, 1];
  const costs = await interleave(
    sizes.map((size, at) => ({ name: figure(size), repeats: repeats[at] ?? 1, measure: () => msPerStep(lab, size) })),
  );
  const [small = [], large = []] = costs;
  const value = median(large) / median(small);
  return {
    title: "Large graphs",
    rows: [["Steps", "ms for each step"], ...sizes.map((size, at) => [figure(size), summary(costs[at] ?? [], 2)])],
    notes: [`Runs: ${repeats.join(" and ")}. Each step of a graph's second half needs one of its first half.`],
    targets: [
      {
        what: "The large graph against the small, for each step",
        value,
        bound: "at most",
        limit: MOST_AGAINST_SMALL_GRAPH,
      },
    ],
  };
};
