import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { Command } from "commander";
import { getBorderCharacters, table } from "table";
import { arrays } from "./arrays.ts";
import { type Benchmark, Lab, type Report, type Target } from "./benchmark.ts";
import { bystander, LOAD_NAMES } from "./bystander/main.ts";
import { failover } from "./failover.ts";
import { kube } from "./kube.ts";
import { latency } from "./latency.ts";
import { page } from "./page.ts";
import { placement } from "./placement.ts";
import { narrow, postgres, throughput } from "./rates.ts";
import { figure } from "./samples.ts";
import { scale } from "./scale.ts";
import { submissions } from "./submissions.ts";
import { chain, graphs } from "./workflows.ts";

const BENCHMARKS: Record<string, Benchmark> = {
  throughput,
  narrow,
  latency,
  submissions,
  arrays,
  postgres,
  scale,
  failover,
  chain,
  graphs,
  page,
  placement,
  kube,
  bystander,
};

function isMet({ value, bound, limit }: Target): boolean {
  return bound === "at least" ? value >= limit : value <= limit;
}

/** As Markdown, ready for docs/contributing/performance.md. */
function print({ title, rows, notes, targets }: Report, quick: boolean): void {
  const layout = { border: getBorderCharacters("ramac"), drawHorizontalLine: (line: number): boolean => line === 1 };
  console.log(`\n## ${title}\n\n${table(rows, layout)}`);
  for (const note of notes) console.log(note);
  for (const target of quick ? [] : targets) {
    const { what, value, bound, limit } = target;
    console.log(
      `${what}: ${figure(value, 2)}. The target of ${bound} ${limit} is ${isMet(target) ? "met" : "MISSED"}.`,
    );
  }
}

function requireAmong(given: string[], choices: string[]): void {
  const unknown = given.find((name) => !choices.includes(name));
  if (unknown) program.error(`error: '${unknown}' is not one of ${choices.join(", ")}`);
}

const program = new Command("npm run bench --")
  .description("Measure Berth beside its references; exit 1 if a target is missed")
  .argument("[names...]", "the benchmarks, or bystander and some of its loads (default: all)")
  .option("--quick", "only check that the benchmarks work", false)
  .addHelpText("after", `\nBenchmarks: ${Object.keys(BENCHMARKS).join(", ")}\nLoads: ${LOAD_NAMES.join(", ")}`)
  .parse();
const { quick } = program.opts<{ quick: boolean }>();
const [names, loads] = program.args[0] === "bystander" ? [["bystander"], program.args.slice(1)] : [program.args, []];
requireAmong(names, Object.keys(BENCHMARKS));
requireAmong(loads, LOAD_NAMES);
const chosen = Object.entries(BENCHMARKS).filter(([name]) => names.length === 0 || names.includes(name));

const lab = new Lab();
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => void lab.clear().finally(() => process.exit(130)));

const machine = `${availableParallelism()} × ${cpus()[0]?.model}, ${figure(totalmem() / 2 ** 30)} GiB`;
console.log(`${machine}, Node ${process.version}, load ${figure(loadavg()[0] ?? 0, 1)} at the start.`);
console.log(quick ? "A quick run: its figures mean nothing." : "Figures are medians, with the least and the most.");
for (const [name, benchmark] of chosen) {
  const beganMs = performance.now();
  try {
    for (const report of [await benchmark(lab, quick, loads)].flat()) {
      print(report, quick);
      if (!quick && !report.targets.every(isMet)) process.exitCode = 1;
    }
    console.error(`\n${name} took ${figure((performance.now() - beganMs) / 1000)} s.`);
  } catch (error) {
    console.error(`\n${name} failed: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  } finally {
    await lab.clear();
  }
}
