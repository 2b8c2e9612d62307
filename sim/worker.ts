import { parentPort } from "node:worker_threads";
import { runSeed } from "./run/seed.ts";
import { SCENARIOS, type ScenarioName } from "./scenarios/all.ts";

export type Assignment = { seed: number; traced: boolean; length: number } | { scenario: ScenarioName };

parentPort?.on("message", async (assignment: Assignment) => {
  const running =
    "seed" in assignment
      ? runSeed(assignment.seed, assignment.traced, assignment.length)
      : SCENARIOS[assignment.scenario].run();
  parentPort?.postMessage(await running);
});
