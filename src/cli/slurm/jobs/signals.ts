import { readdirSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import type { Berth } from "../../../client/berth.ts";
import { fail } from "../../../model/base/refusal.ts";
import { errorCode } from "../../../platform/errors.ts";
import type { SlurmJob } from "./slurm-job.ts";

/** The API has no request for signals. A helper process is started in the attempt, and sends it with the owner's rights. */

/** The tasks that `srun` started; the script's own process; or those and all that the script started itself. */
export type Recipients = "steps" | "batch" | "full";

const SIGNAL_HELPER = ["/bin/sh", "-c", 'exec "$BERTH_COMMAND" slurm signal "$@"', "berth"];

export function parseSignal(text: string): NodeJS.Signals {
  const wanted = text.toUpperCase().replace(/^(SIG)?/, "SIG");
  const [name] =
    Object.entries(constants.signals).find(([known, number]) => known === wanted || `${number}` === text) ?? [];
  return (name as NodeJS.Signals | undefined) ?? fail(`Unknown job signal: ${text}`);
}

export async function sendSignal(
  berth: Berth,
  slurmJob: SlurmJob,
  signal: NodeJS.Signals,
  to: Recipients,
): Promise<void> {
  if (slurmJob.state !== "RUNNING" || slurmJob.job.kind !== "batch")
    fail(`job ${slurmJob.id} has no running script to signal`);
  const tasks = to === "batch" ? slurmJob.tasks.slice(0, 1) : slurmJob.tasks;
  await Promise.all(
    tasks.map(async ({ index }, rank) => {
      const helper = await berth.exec(slurmJob.job.id, {
        task: index,
        command: [...SIGNAL_HELPER, signal, rank > 0 ? "steps" : to],
      });
      helper.stdout.resume();
      helper.stderr.pipe(process.stderr, { end: false });
      const { exitCode } = await helper.exited;
      // Once the signal has ended the script, the helper is killed with it.
      if (exitCode > 0 && exitCode < 128) fail(`job ${slurmJob.id} could not be signalled on ${helper.place.node}`);
    }),
  );
}

interface SessionLeader {
  pid: number;
  startTicks: number;
  isStep: boolean;
}

/** A process that this one's launcher started for this one's attempt. */
function asSessionLeader(pid: number): SessionLeader | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat
      .slice(stat.lastIndexOf(")") + 2)
      .split(" ")
      .map(Number);
    if (pid === process.pid || fields[1] !== process.ppid || fields[3] !== pid) return undefined;
    const variables = `\0${readFileSync(`/proc/${pid}/environ`, "latin1")}`;
    if (!variables.includes(`\0BERTH_ATTEMPT_ID=${process.env.BERTH_ATTEMPT_ID}\0`)) return undefined;
    return { pid, startTicks: fields[19] as number, isStep: variables.includes("\0SLURM_STEP_ID=") };
  } catch {
    // It has ended, or is another account's.
    return undefined;
  }
}

/** What the helper process does on the node. */
export function deliverSignal([name = "", to]: string[]): void {
  const signal = parseSignal(name);
  const leaders = readdirSync("/proc").flatMap(
    (entry) => (/^\d+$/.test(entry) && asSessionLeader(Number(entry))) || [],
  );
  const [script] = leaders.filter(({ isStep }) => !isStep).sort((a, b) => a.startTicks - b.startTicks);
  const pids = to === "batch" ? [] : leaders.filter(({ isStep }) => isStep).map(({ pid }) => -pid);
  if (script && to !== "steps") pids.push(to === "full" ? -script.pid : script.pid);
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch (error) {
      if (errorCode(error) !== "ESRCH") throw error;
    }
  }
}
