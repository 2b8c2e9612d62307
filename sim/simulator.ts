import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";
import { COMPILATION } from "../scripts/bundle.ts";
import type { Failure } from "./run/script.ts";
import type { Outcome } from "./run/seed.ts";
import type { ScenarioName } from "./scenarios/all.ts";
import type { Assignment } from "./worker.ts";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

export const DEFAULT_LENGTH = 1000;

/** A run makes much short-lived garbage, which a large nursery collects several times more cheaply. */
const NURSERY_MB = 96;

/** No function is hot enough to repay eager optimising, and helper threads only add to the CPU that a run takes. */
const ENGINE_FLAGS = [
  "--interrupt-budget=400000",
  "--max-inlined-bytecode-size-cumulative=200",
  "--no-parallel-scavenge",
];

/** The simulator as one bundle, which runs much faster than its sources do under a loader, on threads of its own. */
export class Simulator {
  /** How many inputs a seed of full length has before its faults stop. */
  length = DEFAULT_LENGTH;
  private readonly workers: Worker[] = [];
  private readonly idle: Worker[] = [];

  private constructor(private readonly directory: string) {}

  /** Bundles the `sim` and `src` directories under `root`, into a place from which packages can be found. */
  static async build(root = ROOT): Promise<Simulator> {
    ENGINE_FLAGS.forEach(setFlagsFromString);
    const cache = join(ROOT, "node_modules/.cache");
    mkdirSync(cache, { recursive: true });
    const simulator = new Simulator(mkdtempSync(join(cache, "sim-")));
    try {
      await build({
        ...COMPILATION,
        entryPoints: [join(root, "sim/worker.ts")],
        outfile: simulator.entry,
        tsconfig: join(ROOT, "tsconfig.json"),
        logLevel: "silent",
      });
    } catch (error) {
      await simulator.close();
      throw error;
    }
    return simulator;
  }

  /** Calls that overlap run on different threads. */
  seed(seed: number, traced = false): Promise<Outcome> {
    return this.assign({ seed, traced, length: this.length }, `seed ${seed}`);
  }

  scenario(scenario: ScenarioName): Promise<Failure | null> {
    return this.assign({ scenario }, scenario);
  }

  async close(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.terminate()));
    rmSync(this.directory, { recursive: true, force: true });
  }

  private get entry(): string {
    return join(this.directory, "worker.mjs");
  }

  private async assign<T>(assignment: Assignment, title: string): Promise<T> {
    const worker =
      this.idle.pop() ??
      new Worker(this.entry, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: NURSERY_MB } });
    if (!this.workers.includes(worker)) this.workers.push(worker);
    worker.postMessage(assignment);
    const [answer] = await once(worker, "message").catch((cause: unknown) => {
      throw new Error(`${title} brought the simulator down`, { cause });
    });
    this.idle.push(worker);
    return answer;
  }
}
