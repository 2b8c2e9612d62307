import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { until } from "./until.ts";

/** One run of one task, by its own account. */
export interface Run {
  job: number;
  index: number;
  attempt: number;
  node: string;
  cpus: number;
  gpus: string[];
  pid: number;
  startMs: number;
  /** Null while it runs, and for good if a signal ended it. */
  endMs: number | null;
  /** Places in the file. Appends are atomic, so these order all starts and ends exactly. */
  startLine: number;
  endLine: number | null;
}

/**
 * `$0` is the evidence file. `exit` is wrapped because an EXIT trap would also run on SIGTERM. `wait_for` pauses by
 * reading from a silent pipe, since dozens of tasks that each fork `sleep` would load the machine.
 */
const PRELUDE = `
record() {
  echo "$1 $EPOCHREALTIME $BERTH_JOB_ID $BERTH_TASK_INDEX $BERTH_ATTEMPT_ID $BERTH_NODE $BERTH_CPUS $$" \\
    "$CUDA_VISIBLE_DEVICES" >> "$0"
}
exit() { local code=\${1:-$?}; record end; builtin exit $code; }
open() { : > "$0.$1"; }
wait_for() { until [ -e "$0.$1" ]; do read -rt 0.05 || :; done <> <(:); }
gone() { for pid; do if grep -qs '^State:.[^Z]' /proc/$pid/status; then return 1; fi; done; }
record start`;

/** A file in which tasks record their own starts and ends, so that a check need not take Berth's word. */
export class Evidence {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
    appendFileSync(path, "");
  }

  /**
   * A command that records its start, runs the bash `script`, and records its end unless a signal kills it.
   * The script may `wait_for GATE`, `open GATE`, and test that processes are `gone PID…`.
   */
  command(script = ""): string[] {
    return ["bash", "-c", `${PRELUDE}\n${script}\nexit`, this.path];
  }

  /** A command that runs until `open(gate)`. */
  held(gate = "gate"): string[] {
    return this.command(`wait_for ${gate}`);
  }

  open(gate = "gate"): void {
    writeFileSync(`${this.path}.${gate}`, "");
  }

  /** Waits until a task has opened that gate. */
  async opened(gate: string): Promise<void> {
    await until(() => existsSync(`${this.path}.${gate}`), { what: `a task to open ${gate}` });
  }

  /** In order of start. An attempt that started twice appears twice. */
  runs(job?: number): Run[] {
    const runs: Run[] = [];
    const byProcess = new Map<string, Run>();
    for (const [line, text] of readFileSync(this.path, "utf8").split("\n").slice(0, -1).entries()) {
      const [kind, time = "", jobId, index, attempt, node = "", cpus, pid, gpus = ""] = text.split(" ");
      const atMs = Number(time.replace(",", ".")) * 1000;
      const key = `${attempt} ${pid}`;
      if (kind === "end") {
        Object.assign(byProcess.get(key) ?? {}, { endMs: atMs, endLine: line });
        continue;
      }
      const run: Run = {
        job: Number(jobId),
        index: Number(index),
        attempt: Number(attempt),
        node,
        cpus: Number(cpus),
        gpus: gpus.split(",").filter(Boolean),
        pid: Number(pid),
        startMs: atMs,
        endMs: null,
        startLine: line,
        endLine: null,
      };
      byProcess.set(key, run);
      runs.push(run);
    }
    return job === undefined ? runs : runs.filter((run) => run.job === job);
  }

  /** Waits until a job has had `count` starts, and returns its runs. */
  started(job: number, count = 1): Promise<[Run, ...Run[]]> {
    const enough = (runs: Run[]): false | [Run, ...Run[]] => runs.length >= count && (runs as [Run, ...Run[]]);
    return until(() => enough(this.runs(job)), { what: `${count} starts of job ${job}` });
  }
}

/** The most that `runs` held at one moment: CPUs, unless `amount` says otherwise. One with no end holds on. */
export function peak(runs: Run[], amount: (run: Run) => number = (run) => run.cpus): number {
  const steps = runs.flatMap((run) => [
    { line: run.startLine, change: amount(run) },
    { line: run.endLine ?? Number.MAX_SAFE_INTEGER, change: -amount(run) },
  ]);
  let held = 0;
  let most = 0;
  for (const { change } of steps.sort((a, b) => a.line - b.line)) {
    held += change;
    most = Math.max(most, held);
  }
  return most;
}
