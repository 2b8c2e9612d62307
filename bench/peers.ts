import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import type { Sandbox } from "../test/support/sandbox.ts";
import type { TestSlurm } from "../test/support/slurm.ts";
import { until } from "../test/support/until.ts";
import { verify } from "./benchmark.ts";
import { type Contender, figure, secondsFor } from "./samples.ts";

/** Another program that runs many commands, a few at a time. */
export interface Peer {
  name: string;
  program: string;
  install: string;
  /** The seconds that it takes to run `true` so many times. */
  run(sandbox: Sandbox, tasks: number, slots: number): Promise<number>;
}

export interface Heat {
  tasks: number;
  slots: number;
  repeats: number;
}

/** Rejects unless the script exits with 0. */
async function shell(sandbox: Sandbox, script: string, env: Record<string, string> = {}): Promise<string> {
  const options = { cwd: sandbox.dir, env: { ...sandbox.env, ...env } };
  return (await promisify(execFile)("sh", ["-ec", script], options)).stdout;
}

/** Measures a peer's tasks a second. */
export function rateOf(peer: Peer, sandbox: Sandbox, { tasks, slots, repeats }: Heat): Contender {
  return { name: peer.name, repeats, measure: async () => tasks / (await peer.run(sandbox, tasks, slots)) };
}

/** Measures the milliseconds that Node takes to start and end. */
export function bareNode(sandbox: Sandbox, repeats: number): Contender {
  const run = async (): Promise<void> =>
    verify((await sandbox.spawn(process.execPath, ["-e", "0"]).done).code === 0, "node -e 0 failed");
  return { name: "node -e 0", repeats, measure: async () => 1000 * (await secondsFor(run)) };
}

export const XARGS: Peer = {
  name: "xargs",
  program: "xargs",
  install: "apt-get install findutils",
  run: (sandbox, tasks, slots) => secondsFor(() => shell(sandbox, `seq ${tasks} | xargs -P${slots} -n1 true`)),
};

export const PARALLEL: Peer = {
  name: "GNU parallel",
  program: "parallel",
  install: "apt-get install parallel",
  async run(sandbox, tasks, slots): Promise<number> {
    const seconds = await secondsFor(() => shell(sandbox, `seq ${tasks} | parallel -j${slots} --joblog joblog true`));
    const logged = readFileSync(sandbox.path("joblog"), "utf8").trimEnd().split("\n").length - 1;
    verify(logged === tasks, `GNU parallel logged ${logged} of ${tasks} jobs`);
    return seconds;
  },
};

/** It has no arrays, so each job is a call. It keeps a process for each waiting job, and lists only the last 1,000. */
export const SPOOLER: Peer = {
  name: "task-spooler",
  program: "tsp",
  install: "apt-get install task-spooler",
  async run(sandbox, tasks, slots): Promise<number> {
    const env = { TS_SOCKET: sandbox.path("tsp.socket"), TS_SLOTS: String(slots) };
    const tsp = (script: string): Promise<string> => shell(sandbox, script, env);
    const drained = async (): Promise<boolean> => !/^\d+ +(queued|running)/m.test(await tsp("tsp -l"));
    await tsp("tsp -l > /dev/null 2>&1");
    try {
      const seconds = await secondsFor(async () => {
        await tsp(`for task in $(seq ${tasks}); do tsp -n true; done > /dev/null 2>&1`);
        await until(drained, { what: "task-spooler to finish" });
      });
      const finished = [...(await tsp("tsp -l")).matchAll(/^(\d+) +finished +\S+ +(\S+)/gm)];
      const whole = finished.some(([, id]) => Number(id) === tasks - 1) && finished.every(([, , code]) => code === "0");
      verify(whole, `task-spooler did not finish ${tasks} jobs`);
      return seconds;
    } finally {
      await tsp("tsp -K");
    }
  },
};

export function slurmShell({ sandbox, env }: TestSlurm, script: string): Promise<string> {
  return shell(sandbox, script, env);
}

/** `sbatch --wait` would add seconds of its own, as it asks ever less often. */
export async function untilSlurmIsIdle(slurm: TestSlurm): Promise<void> {
  await until(async () => (await slurmShell(slurm, "squeue -h -o %i")) === "", { what: "Slurm to finish" });
}

/** Measures Slurm's tasks a second, on one array. */
export function slurmRate(slurm: TestSlurm, { tasks, repeats }: Heat): Contender {
  const measure = async (): Promise<number> => {
    const beganMs = performance.now();
    const id = Number(await slurmShell(slurm, `sbatch --parsable --array=1-${tasks} -o /dev/null --wrap true`));
    await untilSlurmIsIdle(slurm);
    const seconds = (performance.now() - beganMs) / 1000;
    const completed = Number(await slurmShell(slurm, `squeue -h -r -t completed -j ${id} -o %i | wc -l`));
    verify(completed === tasks, `Slurm completed ${completed} of ${figure(tasks)} tasks`);
    return tasks / seconds;
  };
  return { name: "Slurm", repeats, measure };
}
