import { gunzipSync } from "node:zlib";
import { Source } from "../formats/syntax/source.ts";
import { LIMITS } from "../model/base/limits.ts";
import { formatSize } from "../model/base/quantities.ts";
import { InputError } from "../model/base/refusal.ts";
import { decodeVerbatim } from "../text/decode.ts";

/** The Standard Workload Format of the Parallel Workloads Archive. Its times are seconds from the trace's start. */

export interface TraceJob {
  number: number;
  user: number;
  cpus: number;
  submitMs: number;
  /** Cut to the limit. */
  runMs: number;
  limitMs: number | null;
}

export interface Trace {
  cpus: number;
  /** In order of submission. */
  jobs: TraceJob[];
  dropped: number;
}

export const MAX_TRACE_BYTES = 500 * 1024 * 1024;
const MAX_CPUS = 1_000_000;

const FIELDS = [
  ...["job number", "submit time", "wait", "run time", "processors used", "CPU time", "memory used"],
  ...["processors requested", "time requested", "memory requested", "status", "user", "group", "program"],
  ...["queue", "partition", "preceding job", "think time"],
];
const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

function unpack(bytes: Uint8Array, fileName: string): Uint8Array {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_TRACE_BYTES });
  } catch (error) {
    const problem =
      error instanceof RangeError
        ? `it unpacks to more than ${formatSize(MAX_TRACE_BYTES)}; replay a part of it`
        : `it is damaged (${(error as Error).message}); fetch it again`;
    throw new InputError(`${fileName} cannot be unpacked: ${problem}`);
  }
}

/** A job as its line has it, with -1 or 0 for what is not known. */
function readJob(text: string, fail: (message: string) => never): TraceJob {
  const words = text.split(/\s+/, FIELDS.length);
  if (words.length < FIELDS.length) {
    fail(`a job has ${FIELDS.length} numbers with spaces between them, but this line has ${words.length}`);
  }
  const failAt = (n: number, problem: string): never =>
    fail(`field ${n} (${FIELDS[n - 1]}) is ${JSON.stringify(words[n - 1]?.slice(0, 40))}, which is ${problem}`);
  const values = words.map((word, n) =>
    NUMBER.test(word) ? Number(word) : failAt(n + 1, "not a number; write -1 for unknown"),
  );
  const whole = (n: number): number =>
    Number.isSafeInteger(values[n - 1]) ? (values[n - 1] as number) : failAt(n, "not a whole number");
  const ms = (n: number): number => {
    const value = Math.round((values[n - 1] as number) * 1000);
    return value > LIMITS.durationMs ? failAt(n, "more than 100 years") : value;
  };
  return {
    number: whole(1),
    submitMs: ms(2),
    runMs: ms(4),
    cpus: whole(8) > 0 ? whole(8) : whole(5),
    limitMs: ms(9) > 0 ? ms(9) : null,
    user: whole(12),
  };
}

/** The archive's usual rules for which jobs to replay, and for how long. */
function applyRules(all: TraceJob[], cpus: number): Trace {
  const hasLimits = all.some((job) => job.limitMs !== null);
  const jobs = all
    .filter((job) => job.cpus > 0 && job.cpus <= cpus && job.runMs > 0 && job.submitMs >= 0)
    .filter((job) => job.limitMs !== null || !hasLimits)
    .map((job) => ({ ...job, runMs: Math.min(job.runMs, job.limitMs ?? Infinity) }))
    .sort((a, b) => a.submitMs - b.submitMs);
  return { cpus, jobs, dropped: all.length - jobs.length };
}

/** Reads a trace, plain or gzipped. `cpus` replaces the machine's size in its header. */
export function readTrace(bytes: Uint8Array, fileName: string, cpus?: number): Trace {
  const source: Source = new Source(fileName);
  const sizes = new Map<string, number>();
  const all: TraceJob[] = [];
  // Only numbers are read, and the archive's older traces have comments in Latin-1.
  const lines = decodeVerbatim(unpack(bytes, fileName), fileName).split(/\r\n?|\n/);
  for (const [n, line] of lines.entries()) {
    const text = line.trim();
    const [, header, size] = /^;\s*(MaxProcs|MaxNodes)\s*:\s*([1-9]\d*)(?:\s|$)/i.exec(text) ?? [];
    if (header) sizes.set(header.toLowerCase(), Number(size));
    if (text !== "" && !text.startsWith(";")) all.push(readJob(text, (message) => source.fail(n + 1, message)));
  }
  if (all.length === 0) source.fail(1, "the trace has no jobs");
  const machine = cpus ?? sizes.get("maxprocs") ?? sizes.get("maxnodes");
  if (!machine) source.fail(1, 'the header does not give the machine\'s size; add "; MaxProcs: N", or pass --cpus N');
  if (machine > MAX_CPUS) source.fail(1, `a machine of ${machine} processors is beyond the limit of ${MAX_CPUS}`);
  const trace = applyRules(all, machine);
  if (trace.jobs.length > 0) return trace;
  return source.fail(1, `none of its ${all.length} jobs has a run time and fits ${machine} processors`);
}
