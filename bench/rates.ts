import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestCluster } from "../test/support/cluster.ts";
import { findProgram } from "../test/support/programs.ts";
import { Sandbox } from "../test/support/sandbox.ts";
import { type Benchmark, berth, type Lab, verify, verifyHistory } from "./benchmark.ts";
import { PARALLEL, type Peer, SPOOLER, XARGS } from "./peers.ts";
import { type Contender, figure, interleave, median, secondsFor, summary } from "./samples.ts";

const SLOTS = 16;
const WARM_UP_TASKS = 200;

function taskCount(quick: boolean): number {
  return quick ? 300 : 10_000;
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

  static async start(lab: Lab, name: string, repeats: number, tasks: number, database?: string): Promise<Runner> {
    const runner = new Runner(name, repeats, await lab.cluster({ database, agents: { n1: { cpus: SLOTS } } }), tasks);
    await runner.run(WARM_UP_TASKS);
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

/** Each contender's tasks a second, as a share of the first's. */
async function race(contenders: Contender[]): Promise<{ rows: string[][]; ratios: number[] }> {
  const rates = await interleave(contenders);
  const ratios = rates.map((samples) => median(samples) / median(rates[0] ?? []));
  const rows = contenders.map(({ name, repeats }, place) => [
    name,
    summary(rates[place] ?? []),
    figure(ratios[place] ?? 0, 2),
    String(repeats),
  ]);
  return { rows: [["", "Tasks a second", `Against ${contenders[0]?.name}`, "Runs"], ...rows], ratios };
}

export const throughput: Benchmark = async (lab, quick) => {
  const [tasks, repeats] = [taskCount(quick), quick ? 2 : 5];
  const sandbox = new Sandbox();
  lab.defer(() => sandbox.destroy());
  const enter = (peer: Peer, times: number): Contender => ({
    name: peer.name,
    repeats: times,
    measure: async () => tasks / (await peer.run(sandbox, tasks, SLOTS)),
  });
  const missing = [PARALLEL, SPOOLER].filter(({ program }) => !findProgram(program));
  const slow = [PARALLEL, SPOOLER].filter((peer) => !missing.includes(peer)).map((peer) => enter(peer, 1));
  verify(findProgram(XARGS.program) !== undefined, `xargs is missing. Install it with: ${XARGS.install}`);
  const runner = await Runner.start(lab, "Berth", repeats, tasks);
  const { rows, ratios } = await race([enter(XARGS, repeats), runner, ...slow]);
  await runner.verifyRecorded();
  return {
    title: `${figure(tasks)} runs of true, ${SLOTS} at a time`,
    rows,
    notes: [
      `Berth ran on SQLite, with the ${runner.launcher} launcher.`,
      ...missing.map(({ name, install }) => `${name} is missing. Install it with: ${install}`),
    ],
    targets: [{ what: "Berth's rate against xargs", value: ratios[1] ?? 0, bound: "at least", limit: 0.5 }],
  };
};

export const postgres: Benchmark = async (lab, quick) => {
  const [tasks, repeats] = [taskCount(quick), quick ? 2 : 3];
  const database = await (await lab.postgres()).createDatabase();
  const onSqlite = await Runner.start(lab, "SQLite", repeats, tasks);
  const onPostgres = await Runner.start(lab, "PostgreSQL", repeats, tasks, database);
  const { rows, ratios } = await race([onSqlite, onPostgres]);
  await Promise.all([onSqlite.verifyRecorded(), onPostgres.verifyRecorded()]);
  return {
    title: `${figure(tasks)} runs of true, ${SLOTS} at a time, on each store`,
    rows,
    notes: [`PostgreSQL ran on this machine too. The launcher was ${onPostgres.launcher}.`],
    targets: [{ what: "PostgreSQL's rate against SQLite's", value: ratios[1] ?? 0, bound: "at least", limit: 0.7 }],
  };
};
