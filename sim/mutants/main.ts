import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Failure } from "../run.ts";
import { ROOT, Simulator } from "../simulator.ts";
import { MUTANTS, type Mutant, type Patch } from "./mutants.ts";

/** The tests show that these seeds are clean without a mutant. */
const MOST_SEEDS = 200;

function apply(root: string, { file, find, put }: Patch): void {
  const pieces = readFileSync(join(root, file), "utf8").split(find);
  if (pieces.length !== 2)
    throw new Error(`its patch no longer applies: ${file} has "${find}" ${pieces.length - 1} times`);
  writeFileSync(join(root, file), pieces.join(put));
}

async function buildWith(patches: Patch[]): Promise<Simulator> {
  const root = mkdtempSync(join(tmpdir(), "berth-mutant-"));
  try {
    for (const directory of ["src", "sim"]) cpSync(join(ROOT, directory), join(root, directory), { recursive: true });
    for (const patch of patches) apply(root, patch);
    return await Simulator.build(root);
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}

/** Says where the mutant was caught, or throws. */
async function hunt({ caughtBy, scenario, patches }: Mutant): Promise<string> {
  const simulator = await buildWith(patches);
  const others = new Set<string>();
  try {
    for (let seed = 1; seed <= (scenario ? 1 : MOST_SEEDS); seed++) {
      const failure: Failure | null = scenario
        ? await simulator.scenario(scenario)
        : (await simulator.seed(seed)).failure;
      if (failure?.claim === caughtBy)
        return `${caughtBy} in ${scenario ?? `seed ${seed}`}: ${failure.message.slice(0, 120)}`;
      if (failure) others.add(failure.claim);
    }
  } finally {
    await simulator.close();
  }
  throw new Error(
    `the check of ${caughtBy} never saw it${others.size > 0 ? `, only ${[...others].join(" and ")}` : ""}`,
  );
}

let caught = 0;
for (const mutant of MUTANTS) {
  try {
    console.log(`caught  ${mutant.fault}\n        ${await hunt(mutant)}`);
    caught++;
  } catch (error) {
    console.log(`FAILED  ${mutant.fault}\n        ${(error as Error).message}`);
  }
}
console.log(`\n${caught} of ${MUTANTS.length} mutants were caught.`);
process.exitCode = caught === MUTANTS.length ? 0 : 1;
