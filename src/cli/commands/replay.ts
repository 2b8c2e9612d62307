import { closeSync, openSync, statSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { type Command, Option } from "commander";
import { InputError } from "../../model/base/refusal.ts";
import type { QueueOrder } from "../../model/queue/spec.ts";
import { systemReason } from "../../platform/os/files.ts";
import type { Figures, Run } from "../../replay/figures.ts";
import type { Trace } from "../../replay/swf.ts";
import { roughDuration } from "../../wording/values.ts";
import { inputName, readInput } from "../input/files.ts";
import { integer } from "../input/flags.ts";
import { isTerminal, report } from "../terminal/output.ts";
import { printFields } from "../terminal/table.ts";

interface Flags {
  order: QueueOrder;
  cpus?: number;
  schedule?: string;
  plot?: string;
  json?: boolean;
}

export function register(program: Command): void {
  const orders: QueueOrder[] = ["fair", "fifo", "efficient"];
  program
    .command("replay")
    .description("run a workload trace through the scheduler on a virtual clock, without a cluster")
    .argument("<trace>", "in the Standard Workload Format, plain or gzipped; - is standard input")
    .addOption(new Option("--order <order>", "the queue's order").choices(orders).default("fair"))
    .option("--cpus <n>", "the machine's size (default: the trace's MaxProcs)", integer(1, 1_000_000))
    .option("--schedule <out.csv>", "write when each job was submitted, started and ended")
    .option("--plot <file.svg>", "draw utilisation and waits over time")
    .option("--json", "print the result as JSON")
    .action(replayTrace);
}

function writing(path: string, action: () => void): void {
  try {
    action();
  } catch (error) {
    throw new InputError(`cannot write ${path}: ${systemReason(error)}`);
  }
}

/** Checks before the replay, without emptying them, that the outputs can be written and that none is the trace. */
function checkOutputs(tracePath: string, outputs: string[]): void {
  const identity = (path: string): string => {
    const { dev, ino } = statSync(path);
    return `${dev}:${ino}`;
  };
  const taken = new Map(tracePath === "-" ? [] : [[identity(tracePath), "the trace"]]);
  for (const path of outputs) {
    writing(path, () => closeSync(openSync(path, "a")));
    const other = taken.get(identity(path));
    if (other) throw new InputError(`${path} is ${other}; choose another file`);
    taken.set(identity(path), "the other output");
  }
}

async function replayWithProgress(trace: Trace, order: QueueOrder): Promise<Run[]> {
  const { replay } = await import("../../replay/replay.ts");
  if (!isTerminal(process.stderr)) return replay(trace, order);
  const { Presets, SingleBar } = await import("cli-progress");
  const format = "{bar} {value}/{total} jobs, {eta_formatted} left";
  const bar = new SingleBar({ format, barsize: 20, clearOnComplete: true, linewrap: true }, Presets.shades_classic);
  bar.start(trace.jobs.length, 0);
  try {
    return replay(trace, order, (ended) => bar.update(ended));
  } finally {
    bar.stop();
  }
}

function describe(figures: Figures): [name: string, value: string][] {
  return [
    ["mean wait", roughDuration(figures.meanWaitSeconds * 1000)],
    ["longest wait", roughDuration(figures.maxWaitSeconds * 1000)],
    ["mean bounded slowdown", figures.meanBoundedSlowdown.toFixed(1)],
    ["utilisation", `${(figures.utilisation * 100).toFixed(1)}%`],
  ];
}

async function replayTrace(path: string, flags: Flags): Promise<void> {
  const { order, schedule, plot: plotFile } = flags;
  const { MAX_TRACE_BYTES, readTrace } = await import("../../replay/swf.ts");
  const { figuresOf, scheduleCsv } = await import("../../replay/figures.ts");
  const trace = readTrace(await readInput(path, MAX_TRACE_BYTES), inputName(path), flags.cpus);
  checkOutputs(path, [schedule ?? [], plotFile ?? []].flat());

  const runs = await replayWithProgress(trace, order);
  const figures = figuresOf(trace, runs);
  if (schedule) writing(schedule, () => writeFileSync(schedule, scheduleCsv(runs)));
  if (plotFile) {
    const { plot } = await import("../../replay/plot.ts");
    const title = `${basename(inputName(path))}: ${figures.jobs} jobs on ${trace.cpus} CPUs, order ${order}`;
    const subtitle = describe(figures).map((figure) => figure.join(" "));
    writing(plotFile, () => writeFileSync(plotFile, plot(runs, trace.cpus, title, subtitle.join(", "))));
  }
  await report(flags, { order, cpus: trace.cpus, ...figures }, () =>
    printFields([
      ["order", order],
      ["CPUs", trace.cpus],
      ["jobs", figures.jobs],
      ["dropped", figures.dropped],
      ...describe(figures),
    ]),
  );
}
