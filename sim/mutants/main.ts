import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import type { Failure } from "../run/script.ts";
import { ROOT, Simulator } from "../simulator.ts";
import type { Mutant, Patch } from "./mutant.ts";
import { MUTANTS } from "./mutants.ts";

/** The tests show that these seeds are clean without a mutant. */
const MOST_SEEDS = 200;

/** Each has a copy of the source. */
const MOST_THREADS = 8;

function apply(root: string, { file, find, put }: Patch): void {
  const pieces = readFileSync(join(root, file), "utf8").split(find);
  if (pieces.length !== 2)
    throw new Error(`its patch no longer applies: ${file} has "${find}" ${pieces.length - 1} times`);
  writeFileSync(join(root, file), pieces.join(put));
}

/** Leaves the copy under `root` as it was, for the next mutant. */
async function buildWith(root: string, patches: Patch[]): Promise<Simulator> {
  const originals = patches.map(({ file }) => ({ file, text: readFileSync(join(root, file)) }));
  try {
    for (const patch of patches) apply(root, patch);
    return await Simulator.build(root);
  } finally {
    for (const { file, text } of originals) writeFileSync(join(root, file), text);
  }
}

/** Says where the mutant was caught, or throws. */
async function findFailure(root: string, { caughtBy, scenario, patches }: Mutant): Promise<string> {
  const simulator = await buildWith(root, patches);
  const others = new Set<string>();
  try {
    for (let seed = 1; seed <= (scenario ? 1 : MOST_SEEDS); seed++) {
      const failure: Failure | null = scenario
        ? await simulator.scenario(scenario)
        : (await simulator.seed(seed)).failure;
      if (failure?.property === caughtBy)
        return `${caughtBy} in ${scenario ?? `seed ${seed}`}: ${failure.message.slice(0, 120)}`;
      if (failure) others.add(failure.property);
    }
  } finally {
    await simulator.close();
  }
  throw new Error(
    `the check of ${caughtBy} never saw it${others.size > 0 ? `, only ${[...others].join(" and ")}` : ""}`,
  );
}

const wanted = MUTANTS.filter(({ fault }) => fault.includes(process.argv[2] ?? ""));
const queue = wanted.values();
let caught = 0;

async function work(): Promise<void> {
  const root = mkdtempSync(join(tmpdir(), "berth-mutant-"));
  process.once("exit", () => rmSync(root, { recursive: true, force: true }));
  for (const directory of ["src", "sim"]) cpSync(join(ROOT, directory), join(root, directory), { recursive: true });
  for (const mutant of queue) {
    try {
      console.log(`caught  ${mutant.fault}\n        ${await findFailure(root, mutant)}`);
      caught++;
    } catch (error) {
      console.log(`FAILED  ${mutant.fault}\n        ${(error as Error).message}`);
    }
  }
}

await Promise.all(Array.from({ length: Math.min(MOST_THREADS, availableParallelism()) }, work));
console.log(`\n${caught} of ${wanted.length} mutants were caught.`);
process.exitCode = caught > 0 && caught === wanted.length ? 0 : 1;
