import type { Trace, TraceJob } from "./swf.ts";

/** When a job ran in a replay. */
export interface Run {
  job: TraceJob;
  startMs: number;
  endMs: number;
}

export interface Figures {
  jobs: number;
  dropped: number;
  meanWaitSeconds: number;
  maxWaitSeconds: number;
  meanBoundedSlowdown: number;
  /** The share of the machine that was in use, from the first submission to the last end. */
  utilisation: number;
}

/** Shorter runs count as this long, so that they do not swamp the mean slowdown. */
const SLOWDOWN_BOUND_MS = 10_000;

export function waitMs({ job, startMs }: Run): number {
  return startMs - job.submitMs;
}

/** From the first submission to the last end. */
export function spanOf(runs: readonly Run[]): { fromMs: number; toMs: number } {
  return {
    fromMs: runs.reduce((first, run) => Math.min(first, run.job.submitMs), Infinity),
    toMs: runs.reduce((last, run) => Math.max(last, run.endMs), 0),
  };
}

export function figuresOf(trace: Trace, runs: readonly Run[]): Figures {
  const sum = (term: (run: Run) => number): number => runs.reduce((total, run) => total + term(run), 0);
  const slowdown = ({ job, endMs }: Run): number =>
    Math.max(1, (endMs - job.submitMs) / Math.max(job.runMs, SLOWDOWN_BOUND_MS));
  const { fromMs, toMs } = spanOf(runs);
  return {
    jobs: runs.length,
    dropped: trace.dropped,
    meanWaitSeconds: sum(waitMs) / runs.length / 1000,
    maxWaitSeconds: runs.reduce((longest, run) => Math.max(longest, waitMs(run)), 0) / 1000,
    meanBoundedSlowdown: sum(slowdown) / runs.length,
    utilisation: sum(({ job }) => job.cpus * job.runMs) / (trace.cpus * (toMs - fromMs)),
  };
}

/** In the trace's own job numbers and seconds. */
export function scheduleCsv(runs: readonly Run[]): string {
  const rows = runs.map(({ job, startMs, endMs }) => [
    job.number,
    job.submitMs / 1000,
    startMs / 1000,
    endMs / 1000,
    job.cpus,
  ]);
  return `job,submit,start,end,cpus\n${rows.join("\n")}\n`;
}
