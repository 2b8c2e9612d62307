import { setTimeout as sleep } from "node:timers/promises";
import type { TestCluster } from "../../test/support/cluster.ts";
import { until } from "../../test/support/until.ts";
import type { Lab } from "../benchmark.ts";
import { BYSTANDER, Bystander, type Delays, noDelays } from "./bystander.ts";
import { type Daemon, Growth } from "./growth.ts";
import { HEAVY_USER, type LoadPlan, type Tally } from "./load.ts";
import { LoadProcess } from "./load-process.ts";
import { LOADS } from "./loads/all.ts";

export interface Timing {
  warmUpRounds: number;
  idleMs: number;
  loadMs: number;
  /** Of the loads' preparations. */
  share: number;
}

export interface Trial {
  name: string;
  idle: Delays;
  loaded: Delays;
  grownMib: Record<Daemon, number>;
  /** What the bystander lost, and why the trial was given up if it was. */
  faults: string[];
  tally: Tally;
}

const NODE = { cpus: 64 };
const ALLOWANCE = { nodes: 1, nodeTimeMs: 10 * 365 * 86_400_000 };
const PREPARATION_MS = 60_000;

/** How long after its time a load, and the bystander's last round, may take to end. */
const OVERRUN_MS = 20_000;

function within<T>(ms: number, what: string, work: Promise<T>): Promise<T> {
  const late = sleep(ms, undefined, { ref: false }).then(() => {
    throw new Error(`${what} did not end within ${ms / 1000} s`);
  });
  return Promise.race([work, late]);
}

async function pidsOf(cluster: TestCluster): Promise<Record<Daemon, number>> {
  const agent = cluster.agent("n1");
  const launcher = await until(() => agent.launcherPid());
  return { server: cluster.server.pid as number, agent: agent.pid as number, launcher };
}

async function planFor(cluster: TestCluster, name: string, share: number): Promise<LoadPlan> {
  const { token } = await cluster.addUser(HEAVY_USER, { admin: LOADS[name]?.admin ?? false, allowance: ALLOWANCE });
  return { name, url: cluster.server.url, token, dataDir: cluster.server.dataDir, share };
}

/** On a new cluster, so that a load neither pays for the one before nor reuses the memory which that has freed. */
export async function runTrial(lab: Lab, name: string, timing: Timing): Promise<Trial> {
  const load = new LoadProcess();
  lab.defer(() => load.kill());
  const cluster = await lab.cluster({ agents: { n1: NODE } });
  const plan = await planFor(cluster, name, timing.share);
  // The SDK's own patience, not that of the tests.
  const bystander = new Bystander(cluster.client({ token: (await cluster.addUser(BYSTANDER)).token, patience: {} }));
  lab.defer(() => bystander.leave());
  const [idle, loaded] = [noDelays(), noDelays()];
  await Promise.all([bystander.arrive(timing.warmUpRounds), load.started]);
  await bystander.timeDuring(sleep(timing.idleMs), idle);

  const growth = new Growth(await pidsOf(cluster));
  const measure = async (): Promise<void> => {
    await bystander.timeDuring(load.perform({ type: "run", forMs: timing.loadMs }), loaded);
    await bystander.checkLongTask();
  };
  const faults: string[] = [];
  try {
    await Promise.race([growth.failure, within(PREPARATION_MS, "preparing", load.perform({ type: "prepare", plan }))]);
    await Promise.race([growth.failure, within(timing.loadMs + OVERRUN_MS, "the load", measure())]);
    if (Object.keys(load.tally).length === 0) faults.push("the load did nothing");
  } catch (error) {
    faults.push((error as Error).message);
  }
  growth.stop();
  bystander.leave();
  load.kill();
  await lab.clear();
  return { name, idle, loaded, grownMib: growth.mib, faults: [...faults, ...bystander.losses], tally: load.tally };
}
