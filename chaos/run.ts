import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../sim/engine/random.ts";
import type { TestCluster } from "../test/support/cluster.ts";
import { until } from "../test/support/until.ts";
import type { Observations } from "./checks.ts";
import { FAULTS } from "./faults.ts";
import { type Acknowledgements, addUsers, runLoad } from "./load.ts";
import type { Testbed } from "./testbed.ts";

const SETTLING_MS = 120_000;

export interface ChaosOptions {
  /** Each fault is injected at least once, however short this is. */
  durationMs: number;
  seed: number;
  log(line: string): void;
}

export interface ChaosOutcome extends Observations {
  /** How often each fault was injected. */
  faults: Map<string, number>;
}

async function workGoesOn({ evidence }: TestCluster, after: string): Promise<void> {
  const { size } = statSync(evidence.path);
  await until(() => statSync(evidence.path).size > size, { what: `work to go on after "${after}"` });
}

/** Injects the faults in rounds, each in a new order. Half come before the cluster has recovered from the one before. */
async function injectFaults(
  testbed: Testbed,
  { durationMs, seed, log }: ChaosOptions,
  stop: AbortSignal,
): Promise<Map<string, number>> {
  const random = new Random(seed);
  const counts = new Map<string, number>();
  const beganMs = performance.now();
  const isOver = (): boolean => counts.size === Object.keys(FAULTS).length && performance.now() - beganMs > durationMs;
  await workGoesOn(testbed.cluster, "the start");
  for (;;) {
    for (const [name, fault] of random.shuffled(Object.entries(FAULTS))) {
      if (stop.aborted || isOver()) return counts;
      const victim = await fault(testbed, random);
      counts.set(name, (counts.get(name) ?? 0) + 1);
      log(`${((performance.now() - beganMs) / 1000).toFixed(1).padStart(6)} s  ${name} (${victim})`);
      const ended = [...testbed.cluster.servers, ...testbed.cluster.agents].find(({ running }) => !running);
      if (ended) throw new Error(`${ended.name} ended by itself`);
      if (random.chance(0.5)) continue;
      await workGoesOn(testbed.cluster, name);
      await sleep(random.int(0, 2000));
    }
  }
}

async function gather({ admin, evidence }: TestCluster, promised: Acknowledgements): Promise<Observations> {
  const isIdle = async (): Promise<boolean> => {
    const [nodes, queues] = [await admin.nodes(), await admin.queues()];
    const unused = [...nodes, ...queues].every(({ used }) => Object.values(used).every((amount) => amount === 0));
    return unused && queues.every(({ jobs }) => jobs === 0) && nodes.every(({ state }) => state === "ready");
  };
  await until(isIdle, { what: "every node to be ready, and all use to return to zero" });
  const jobs: Observations["jobs"] = [];
  for await (const { id } of admin.allJobs()) jobs.push(await admin.job(id));
  return { promised, jobs, audit: await admin.audit(), runs: evidence.runs() };
}

/** Throws if a client is given an error, or if the cluster does not recover by itself. */
export async function runChaos(testbed: Testbed, options: ChaosOptions): Promise<ChaosOutcome> {
  await testbed.start();
  const { cluster } = testbed;
  const stop = new AbortController();
  const end = (): void => stop.abort();
  let timer: NodeJS.Timeout | undefined;
  const stuck = new Promise<never>((_, reject) => {
    const giveUp = (): void => reject(new Error(`some jobs had not ended ${SETTLING_MS} ms after the last fault`));
    stop.signal.addEventListener("abort", () => {
      timer = setTimeout(giveUp, SETTLING_MS);
    });
  });
  const load = runLoad(cluster, await addUsers(cluster), options.seed, stop.signal).finally(end);
  const faults = injectFaults(testbed, options, stop.signal).finally(end);
  try {
    const [promised, counts] = await Promise.all([Promise.race([load, stuck]), faults]);
    return { ...(await gather(cluster, promised)), faults: counts };
  } finally {
    // A fault that is under way would start its victim again after the cluster had been taken down.
    await faults.catch(() => undefined);
    clearTimeout(timer);
  }
}
