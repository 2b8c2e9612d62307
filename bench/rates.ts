import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestCluster } from "../test/support/cluster.ts";
import { findProgram } from "../test/support/programs.ts";
import { type Benchmark, berth, type Lab, NO_SLURM, type Target, verify, verifyHistory } from "./benchmark.ts";
import { type Heat, PARALLEL, rateOf, SPOOLER, slurmRate, XARGS } from "./peers.ts";
import { type Contender, figure, race, secondsFor } from "./samples.ts";

const SLOTS = 16;
const WARM_UP_TASKS = 200;

function heatOf(slots: number, quick: boolean): Heat {
  return quick ? { tasks: 100, slots, repeats: 1 } : { tasks: 10_000, slots, repeats: 3 };
}

function titleOf({ tasks, slots }: Heat): string {
  return `${figure(tasks)} runs of true, ${slots} at a time`;
}

/** A server and one agent, timed from outside: from the start of `berth run` until it exits. */
class Runner implements Contender {
  private submitted = 0;

  constructor(
    readonly name: string,
    readonly repeats: number,
    private readonly cluster: TestCluster,
    private readonly tasks: number,
  ) {}

  static async start(lab: Lab, name: string, { tasks, slots, repeats }: Heat, database?: string): Promise<Runner> {
    const runner = new Runner(name, repeats, await lab.cluster({ database, agents: { n1: { cpus: slots } } }), tasks);
    await runner.run(Math.min(tasks, WARM_UP_TASKS));
    return runner;
  }

  get launcher(): string {
    const log = readFileSync(join(this.cluster.agent("n1").dataDir, "launcher.log"), "utf8");
    return /"spawner":"(\w+)"/.exec(log)?.[1] ?? "unknown";
  }

  async measure(): Promise<number> {
    return this.tasks / (await secondsFor(() => this.run(this.tasks)));
  }

  /** Kills the server first, so that only what it had stored can answer. */
  async verifyRecorded(): Promise<void> {
    await this.cluster.server.restart();
    const jobs = await this.cluster.admin.jobs();
    const succeeded = jobs.reduce((total, { counts }) => total + counts.succeeded, 0);
    const attempts = await verifyHistory(this.cluster);
    const whole = succeeded === this.submitted && attempts === this.submitted;
    verify(whole, `${this.name} stored ${succeeded} successes and ${attempts} attempts for ${this.submitted} tasks`);
  }

  private async run(tasks: number): Promise<void> {
    await berth(this.cluster, "run", "--array", `1-${tasks}`, "--", "true");
    this.submitted += tasks;
  }
}

export const throughput: Benchmark = async (lab, quick) => {
  const heat = heatOf(SLOTS, quick);
  // Rates as low as these are steady long before 10,000 tasks.
  const some = { ...heat, tasks: quick ? 20 : 1000 };
  const few = { ...some, tasks: quick ? 4 : 96 };
  const sandbox = lab.sandbox();
  const missing = [PARALLEL, SPOOLER].filter(({ program }) => !findProgram(program));
  const slow = [PARALLEL, SPOOLER].filter((peer) => !missing.includes(peer)).map((peer) => rateOf(peer, sandbox, some));
  const cluster = await lab.slurm(SLOTS);
  const slurm = cluster ? [slurmRate(cluster, few)] : [];
  const [xargs, runner] = [rateOf(XARGS, sandbox, heat), await Runner.start(lab, "Berth", heat)];
  const { rows, medianOf } = await race("Tasks a second", [xargs, runner, ...slow, ...slurm]);
  await runner.verifyRecorded();
  const against = (peer: Contender, limit: number): Target => ({
    what: `Berth's rate against ${peer.name}`,
    value: medianOf(runner) / medianOf(peer),
    bound: "at least",
    limit,
  });
  return {
    title: titleOf(heat),
    rows,
    notes: [
      `Berth ran on SQLite, with the ${runner.launcher} launcher.`,
      `A run of GNU parallel or task-spooler has ${figure(some.tasks)} tasks, and one of Slurm ${few.tasks}.`,
      ...missing.map(({ name, install }) => `${name} is missing. Install it with: ${install}`),
      ...(cluster ? [] : [NO_SLURM]),
    ],
    targets: [against(xargs, 0.75), ...slow.map((peer) => against(peer, 1)), ...slurm.map((peer) => against(peer, 50))],
  };
};

export const narrow: Benchmark = async (lab, quick) => {
  const heat = heatOf(2, quick);
  const [xargs, runner] = [rateOf(XARGS, lab.sandbox(), heat), await Runner.start(lab, "Berth", heat)];
  const { rows, medianOf } = await race("Tasks a second", [xargs, runner]);
  await runner.verifyRecorded();
  const value = medianOf(runner) / medianOf(xargs);
  return {
    title: titleOf(heat),
    rows,
    notes: [],
    targets: [{ what: "Berth's rate against xargs", value, bound: "at least", limit: 0.5 }],
  };
};

export const postgres: Benchmark = async (lab, quick) => {
  const heat = { ...heatOf(SLOTS, quick), ...(!quick && { tasks: 5000 }) };
  const database = await (await lab.postgres()).createDatabase();
  const onSqlite = await Runner.start(lab, "SQLite", heat);
  const onPostgres = await Runner.start(lab, "PostgreSQL", heat, database);
  const { rows, medianOf } = await race("Tasks a second", [onSqlite, onPostgres]);
  await Promise.all([onSqlite.verifyRecorded(), onPostgres.verifyRecorded()]);
  const value = medianOf(onPostgres) / medianOf(onSqlite);
  return {
    title: `${titleOf(heat)}, on each store`,
    rows,
    notes: [`PostgreSQL ran on this machine too. The launcher was ${onPostgres.launcher}.`],
    targets: [{ what: "PostgreSQL's rate against SQLite's", value, bound: "at least", limit: 0.7 }],
  };
};
